"""A sum of trees, as PMML's MiningModel."""

from collections.abc import Mapping
from typing import NamedTuple
from xml.etree.ElementTree import Element

from loanscore.exporting.pmml.elements import Term, apply, comparison, internal, is_among, tag
from loanscore.exporting.pmml.fields import TOTAL, derived_inputs, mining_schema, outputs
from loanscore.exporting.unpacked import Among, Node, Split, Test, Unpacked
from loanscore.scoring.calibration import MARGIN

_ALWAYS = tag("True")


class _FirstBranch(NamedTuple):
    """The side of a split that is written first. The other side takes all the rest.

    No comparison holds for a missing number, so the first side is the one that a gap does not take.
    """

    predicate: Element
    passes: bool
    """Whether this is the side of the values that pass the test."""


def mining_model(model: Unpacked) -> Element:
    first_branches = {test: _first_branch(test) for test in model.tests}
    segments = [_segment(root, first_branches) for root in model.trees]
    return tag(
        "MiningModel",
        mining_schema(model),
        outputs(model, _log_odds(model)),
        tag("LocalTransformations", *derived_inputs(model)),
        tag("Segmentation", *segments, multipleModelMethod="sum"),
        functionName="regression",
    )


def _first_branch(test: Test) -> _FirstBranch:
    field = internal(test.column)
    if isinstance(test, Among):
        return _FirstBranch(is_among(field, test.listed_codes), passes=True)
    if test.gap_passes:
        return _FirstBranch(comparison(field, "greaterThan", test.value), passes=False)
    return _FirstBranch(comparison(field, "lessOrEqual", test.value), passes=True)


def _segment(root: Node, first_branches: Mapping[Test, _FirstBranch]) -> Element:
    """One tree, with a list of the fields that it tests."""
    tested_columns: set[int] = set()

    def written(node: Node, predicate: Element) -> Element:
        if not isinstance(node, Split):
            return tag("Node", predicate, score=node)
        tested_columns.add(node.test.column)
        branch = first_branches[node.test]
        first = node.passed if branch.passes else node.failed
        second = node.failed if branch.passes else node.passed
        return tag("Node", predicate, written(first, branch.predicate), written(second, _ALWAYS))

    top = written(root, _ALWAYS)
    fields = [tag("MiningField", name=internal(column)) for column in sorted(tested_columns)]
    tree = tag("TreeModel", tag("MiningSchema", *fields), top, functionName="regression")
    return tag("Segment", _ALWAYS, tree)


def _log_odds(model: Unpacked) -> Element:
    """The model's calibration, applied to the sum of the trees."""
    curve = model.decider.model.calibration
    terms: list[Term] = [curve.intercept, apply("*", curve.slope, TOTAL)]
    if curve.low or curve.high:
        log_of_share = apply("ln", apply("+", TOTAL, MARGIN))
        log_of_rest = apply("ln", apply("-", 1 + MARGIN, TOTAL))
        terms.append(apply("*", curve.low, log_of_share))
        terms.append(apply("*", -curve.high, log_of_rest))
    return apply("sum", *terms)
