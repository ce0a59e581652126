"""An ONNX graph, in operators that runtimes have had since 2022."""

from collections import defaultdict
from itertools import count
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from loanscore.errors import InvalidSetting
from loanscore.exporting.unpacked import Among, Node, Split, Unpacked, codebook, leaves_of
from loanscore.schema.fields import CategoryField, DateField, NumberField
from loanscore.scoring.calibration import MARGIN, MOST_LOG_ODDS
from loanscore.values.dates import DAYS_IN_MONTH

_ML = "ai.onnx.ml"
_OUTPUTS = {"probability": TensorProto.DOUBLE, "score": TensorProto.INT64}


class _Graph:
    def __init__(self, taken: set[str]) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._names = (name for n in count() if (name := f"t{n}") not in taken)

    def add(self, operator: str, *inputs: object, output: str = "", **attributes: Any) -> str:
        """An input that is not the name of a tensor is a constant. Returns the output's name."""
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        output = output or next(self._names)
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, value: object) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), name := next(self._names)))
        return name


def as_onnx(model: Unpacked) -> bytes:
    kinds = {
        field.name: TensorProto.STRING if isinstance(field, CategoryField) else TensorProto.DOUBLE
        for field in model.inputs
    }
    if "probability" in kinds:
        raise InvalidSetting("An input is named probability, as ONNX's output is. Rename it.")
    outputs = {name: kind for name, kind in _OUTPUTS.items() if name not in kinds}
    graph = _Graph({*kinds})
    odds = _log_odds(graph, model, _sum_of_trees(graph, model))
    negated = graph.add(
        "Neg", graph.add("Max", graph.add("Min", odds, MOST_LOG_ODDS), -MOST_LOG_ODDS)
    )
    graph.add("Div", 1.0, graph.add("Add", graph.add("Exp", negated), 1.0), output="probability")
    if "score" in outputs:
        scale = model.decider.version.scale
        points = graph.add("Add", graph.add("Mul", odds, scale.factor), scale.points(0.0))
        graph.add("Cast", graph.add("Round", points), to=TensorProto.INT64, output="score")
    sent, given = (
        [helper.make_tensor_value_info(name, kind, ["N", 1]) for name, kind in tensors.items()]
        for tensors in (kinds, outputs)
    )
    name = f"{model.decider.name} of version {model.decider.version.name}"
    whole = helper.make_model(
        helper.make_graph(graph.nodes, name, sent, given, graph.constants),
        opset_imports=[helper.make_opsetid("", 15), helper.make_opsetid(_ML, 3)],
        ir_version=8,
        producer_name="loanscore",
    )
    return bytes(whole.SerializeToString())


def _features(graph: _Graph, model: Unpacked) -> tuple[str, dict[int | Among, int]]:
    """A column for each number, and for each set of categories one that is 0 for its members."""
    blocks, places = [], dict[int | Among, int]()
    for column in model.columns:
        field = model.fields[column]
        if isinstance(field, CategoryField):
            sets = [
                test for test in model.tests if isinstance(test, Among) and test.column == column
            ]
            outside = [[code not in one.codes for one in sets] for code in range(field.levels + 1)]
            blocks.append(graph.add("Gather", np.array(outside, np.float64), _code(graph, field)))
            places |= {test: len(places) + at for at, test in enumerate(sets)}
            continue
        value = field.name
        if isinstance(field, DateField):
            value = graph.add("Div", graph.add("Sub", model.loan_date, value), DAYS_IN_MONTH)
        moved = field.reading.moved if isinstance(field, NumberField) else ()
        for number, code in moved:
            value = graph.add(
                "Where", graph.add("Equal", field.name, float(number)), float(code), value
            )
        blocks.append(value)
        places[column] = len(places)
    return graph.add("Concat", *blocks, axis=1), places


def _code(graph: _Graph, field: CategoryField) -> str:
    """ONNX folds no case without a locale, so the usual cases are listed."""
    book = codebook(field)
    codes = {
        cased: code
        for text, code in book.codes.items()
        for cased in (text, text.upper(), text.title(), text.capitalize())
    }
    codes |= {label: code for code, label in enumerate(field.categories)}
    return graph.add(
        "LabelEncoder",
        graph.add("Reshape", field.name, np.array([-1], np.int64)),
        domain=_ML,
        keys_strings=list(codes),
        values_int64s=list(codes.values()),
        default_int64=book.unknown,
    )


def _sum_of_trees(graph: _Graph, model: Unpacked) -> str:
    features, places = _features(graph, model)
    lists: dict[str, list[Any]] = defaultdict(list)

    def note(prefix: str, **values: object) -> None:
        for name, value in values.items():
            lists[f"{prefix}_{name}"].append(value)

    def add(node: Node, tree: int, at: int) -> None:
        """Nodes are numbered depth first, and a tree of n leaves has 2n - 1."""
        mode, feature, value, gap, passed, failed = "LEAF", 0, 0.0, False, 0, 0
        if isinstance(node, Split):
            test, mode, passed = node.test, "BRANCH_LEQ", at + 1
            failed = at + 2 * leaves_of(node.passed)
            if isinstance(test, Among):
                feature, value = places[test], 0.5
            else:
                feature, value, gap = places[test.column], test.value, test.gap_passes
        note("nodes", treeids=tree, nodeids=at, modes=mode, featureids=feature, values=value)
        note("nodes", truenodeids=passed, falsenodeids=failed, missing_value_tracks_true=int(gap))
        if isinstance(node, Split):
            add(node.passed, tree, passed)
            add(node.failed, tree, failed)
        else:
            note("target", treeids=tree, nodeids=at, ids=0, weights=node)

    for tree, root in enumerate(model.trees):
        add(root, tree, 0)
    doubles = {
        f"{name}_as_tensor": numpy_helper.from_array(np.array(lists.pop(name), np.float64))
        for name in ("nodes_values", "target_weights")
    }
    attributes: dict[str, Any] = {**lists, **doubles}
    total = graph.add("TreeEnsembleRegressor", features, domain=_ML, n_targets=1, **attributes)
    return graph.add("Cast", total, to=TensorProto.DOUBLE)


def _log_odds(graph: _Graph, model: Unpacked, total: str) -> str:
    curve = model.decider.model.calibration
    odds = graph.add("Add", graph.add("Mul", total, float(curve.slope)), float(curve.intercept))
    if curve.low or curve.high:
        for weight, share in (
            (curve.low, graph.add("Add", total, MARGIN)),
            (-curve.high, graph.add("Sub", 1 + MARGIN, total)),
        ):
            odds = graph.add("Add", odds, graph.add("Mul", graph.add("Log", share), float(weight)))
    return odds
