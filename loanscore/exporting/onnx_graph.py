"""An ONNX graph, in operators that runtimes have had since 2022."""

from collections.abc import Iterator, Mapping
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from loanscore.errors import InvalidSetting
from loanscore.exporting.unpacked import Among, Node, Split, Unpacked, codebook, leaves_of
from loanscore.schema.fields import CategoryField, DateField, NumberField
from loanscore.scoring.calibration import MARGIN, MOST_LOG_ODDS
from loanscore.values.dates import DAYS_IN_MONTH

_ML_DOMAIN = "ai.onnx.ml"
_OPERATOR_SETS = {"": 15, _ML_DOMAIN: 3}
_FILE_FORMAT = 8
_OUTPUTS = {"probability": TensorProto.DOUBLE, "score": TensorProto.INT64}
_BETWEEN_0_AND_1 = 0.5


class _Graph:
    """A graph that is being built. It gives each new tensor a name that no input has."""

    def __init__(self, input_names: set[str]) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        all_names = (f"t{number}" for number in count())
        self._free_names = (name for name in all_names if name not in input_names)

    def add(self, operator: str, *inputs: object, output: str = "", **attributes: Any) -> str:
        """Add an operator, and return the name of its output.

        An input that is text is the name of a tensor. Any other input is a constant.
        """
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        output = output or next(self._free_names)
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, value: object) -> str:
        name = next(self._free_names)
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name


class _Features(NamedTuple):
    """The matrix that the trees read.

    It has a column for each number. It also has a column for each set of categories that a tree
    tests, which is 0 for the set's members and 1 for the rest.
    """

    tensor: str
    places: dict[int | Among, int]
    """The place in the matrix of each number, by its position in the schema, and of each set."""


class _TreeNode(NamedTuple):
    """A node of a tree, as TreeEnsembleRegressor lists it. The defaults are those of a leaf."""

    tree: int
    number: int
    mode: str = "LEAF"
    feature: int = 0
    threshold: float = 0.0
    gap_passes: bool = False
    if_passed: int = 0
    if_failed: int = 0
    leaf_value: float | None = None


def as_onnx(model: Unpacked) -> bytes:
    inputs = {
        field.name: TensorProto.STRING if isinstance(field, CategoryField) else TensorProto.DOUBLE
        for field in model.inputs
    }
    if "probability" in inputs:
        raise InvalidSetting("An input is named probability, as ONNX's output is. Rename it.")
    outputs = {name: kind for name, kind in _OUTPUTS.items() if name not in inputs}

    graph = _Graph(set(inputs))
    features = _features(graph, model)
    total = _sum_of_trees(graph, model, features)
    log_odds = _log_odds(graph, model, total)
    _add_probability(graph, log_odds)
    if "score" in outputs:
        _add_score(graph, model, log_odds)

    whole_graph = helper.make_graph(
        nodes=graph.nodes,
        name=model.title,
        inputs=_declared(inputs),
        outputs=_declared(outputs),
        initializer=graph.constants,
    )
    operator_sets = [
        helper.make_opsetid(domain, version) for domain, version in _OPERATOR_SETS.items()
    ]
    file = helper.make_model(
        whole_graph, opset_imports=operator_sets, ir_version=_FILE_FORMAT, producer_name="loanscore"
    )
    return bytes(file.SerializeToString())


def _declared(kinds: Mapping[str, int]) -> list[ValueInfoProto]:
    """Declare each tensor as one column, of any number of rows."""
    return [helper.make_tensor_value_info(name, kind, ["N", 1]) for name, kind in kinds.items()]


def _features(graph: _Graph, model: Unpacked) -> _Features:
    blocks = []
    held: list[int | Among] = []
    all_sets = [test for test in model.tests if isinstance(test, Among)]
    for column in model.columns:
        field = model.fields[column]
        if isinstance(field, CategoryField):
            sets = [test for test in all_sets if test.column == column]
            blocks.append(_outside_each_set(graph, field, sets))
            held += sets
        elif isinstance(field, DateField):
            days_before_loan = graph.add("Sub", model.loan_date, field.name)
            blocks.append(graph.add("Div", days_before_loan, DAYS_IN_MONTH))
            held.append(column)
        else:
            blocks.append(_with_codes_moved(graph, field))
            held.append(column)
    places = {feature: place for place, feature in enumerate(held)}
    return _Features(graph.add("Concat", *blocks, axis=1), places)


def _with_codes_moved(graph: _Graph, field: NumberField) -> str:
    value = field.name
    for number, code in field.reading.moved:
        is_that_number = graph.add("Equal", field.name, float(number))
        value = graph.add("Where", is_that_number, float(code), value)
    return value


def _outside_each_set(graph: _Graph, field: CategoryField, sets: list[Among]) -> str:
    """A column for each set, which is 1 where a row's category is not in the set."""
    codes_and_a_gap = range(field.levels + 1)
    row_of_code = [[code not in among.codes for among in sets] for code in codes_and_a_gap]
    return graph.add("Gather", np.array(row_of_code, np.float64), _category_code(graph, field))


def _category_code(graph: _Graph, field: CategoryField) -> str:
    book = codebook(field)
    # ONNX folds no case without a locale, so each spelling is listed in all of the usual cases.
    codes = {
        cased: code
        for spelling, code in book.codes.items()
        for cased in (spelling, spelling.upper(), spelling.title(), spelling.capitalize())
    }
    codes |= {label: code for code, label in enumerate(field.categories)}
    flattened = graph.add("Reshape", field.name, np.array([-1], np.int64))
    return graph.add(
        "LabelEncoder",
        flattened,
        domain=_ML_DOMAIN,
        keys_strings=list(codes),
        values_int64s=list(codes.values()),
        default_int64=book.unknown,
    )


def _sum_of_trees(graph: _Graph, model: Unpacked, features: _Features) -> str:
    nodes: list[_TreeNode] = []
    for tree, root in enumerate(model.trees):
        nodes += _depth_first(root, features, tree=tree)
    leaves = [node for node in nodes if node.leaf_value is not None]
    thresholds = np.array([node.threshold for node in nodes], np.float64)
    leaf_values = np.array([leaf.leaf_value for leaf in leaves], np.float64)
    total = graph.add(
        "TreeEnsembleRegressor",
        features.tensor,
        domain=_ML_DOMAIN,
        n_targets=1,
        nodes_treeids=[node.tree for node in nodes],
        nodes_nodeids=[node.number for node in nodes],
        nodes_modes=[node.mode for node in nodes],
        nodes_featureids=[node.feature for node in nodes],
        nodes_values_as_tensor=numpy_helper.from_array(thresholds),
        nodes_truenodeids=[node.if_passed for node in nodes],
        nodes_falsenodeids=[node.if_failed for node in nodes],
        nodes_missing_value_tracks_true=[int(node.gap_passes) for node in nodes],
        target_treeids=[leaf.tree for leaf in leaves],
        target_nodeids=[leaf.number for leaf in leaves],
        target_ids=[0] * len(leaves),
        target_weights_as_tensor=numpy_helper.from_array(leaf_values),
    )
    return graph.add("Cast", total, to=TensorProto.DOUBLE)


def _depth_first(root: Node, features: _Features, *, tree: int) -> Iterator[_TreeNode]:
    """Number a tree's nodes: a split, then all of its side that passes, then the other side."""
    waiting = [root]
    number = 0
    while waiting:
        node = waiting.pop()
        if isinstance(node, Split):
            yield _branch(node, features, tree=tree, number=number)
            waiting += [node.failed, node.passed]
        else:
            yield _TreeNode(tree, number, leaf_value=node)
        number += 1


def _branch(split: Split, features: _Features, *, tree: int, number: int) -> _TreeNode:
    test = split.test
    if isinstance(test, Among):
        feature = features.places[test]
        threshold = _BETWEEN_0_AND_1
        gap_passes = False
    else:
        feature = features.places[test.column]
        threshold = test.value
        gap_passes = test.gap_passes
    nodes_that_passed = 2 * leaves_of(split.passed) - 1
    return _TreeNode(
        tree=tree,
        number=number,
        mode="BRANCH_LEQ",
        feature=feature,
        threshold=threshold,
        gap_passes=gap_passes,
        if_passed=number + 1,
        if_failed=number + 1 + nodes_that_passed,
    )


def _log_odds(graph: _Graph, model: Unpacked, total: str) -> str:
    """Apply the model's calibration to the sum of the trees."""
    curve = model.decider.model.calibration
    sloped = graph.add("Mul", total, float(curve.slope))
    log_odds = graph.add("Add", sloped, float(curve.intercept))
    if curve.low or curve.high:
        share = graph.add("Add", total, MARGIN)
        rest = graph.add("Sub", 1 + MARGIN, total)
        for part, weight in ((share, curve.low), (rest, -curve.high)):
            weighted_log = graph.add("Mul", graph.add("Log", part), float(weight))
            log_odds = graph.add("Add", log_odds, weighted_log)
    return log_odds


def _add_probability(graph: _Graph, log_odds: str) -> None:
    capped = graph.add("Min", log_odds, MOST_LOG_ODDS)
    bounded = graph.add("Max", capped, -MOST_LOG_ODDS)
    odds_of_repaying = graph.add("Exp", graph.add("Neg", bounded))
    graph.add("Div", 1.0, graph.add("Add", odds_of_repaying, 1.0), output="probability")


def _add_score(graph: _Graph, model: Unpacked, log_odds: str) -> None:
    scale = model.decider.version.scale
    scaled = graph.add("Mul", log_odds, scale.factor)
    points = graph.add("Add", scaled, scale.points(0.0))
    graph.add("Cast", graph.add("Round", points), to=TensorProto.INT64, output="score")
