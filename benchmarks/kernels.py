"""Scoring and explaining on one core, beside the same models in other libraries.

It runs in an environment of its own, which has the peers: `python -m benchmarks kernels`.
"""

import os
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import onnxruntime
import shap
from onnxmltools import convert_lightgbm
from onnxmltools.convert.common.data_types import FloatTensorType
from skl2onnx import to_onnx
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_limits

from benchmarks.setting import Workload, report, seconds, workload
from loanscore.arrays import Floats
from loanscore.registry.loading import load_from_registry
from loanscore.scoring.model import Model

TABLES = ("hmeq", "taiwan", "loan_default")
Predict = Callable[[Floats], Any]


def main() -> None:
    work = {table: workload(table) for table in TABLES}
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    models = {table: load_from_registry(made.models).version.models for table, made in work.items()}
    with threadpool_limits(1):
        for title, headings, measure, names in (
            (
                "Scoring, in \u00b5s a row",
                ("Rows", "loanscore", "Library", "onnxruntime"),
                _scoring,
                ("forest", "boosted", "knn", "wfvann", "hybrid"),
            ),
            (
                "Explaining one application, in ms",
                ("Reference rows", "loanscore", "shap"),
                _explaining,
                ("forest", "boosted", "knn", "hybrid"),
            ),
        ):
            rows = (
                [name, table, *row]
                for name in names
                for table in TABLES
                for row in measure(name, models[table][name], work[table])
            )
            report(title, ("Model", "Table", *headings, "Ratio"), rows)


def _stock(name: str, work: Workload) -> Predict:
    """The model in its own library, with scikit-learn's KNN in place of ours."""
    if name == "boosted":
        return lambda X: work.libraries[name].predict(X, raw_score=True, num_threads=1)
    model = work.libraries[name][-1]
    if name == "forest":
        return lambda X: model.predict_proba(X)[:, 1]
    ours = model.knn_ if name == "hybrid" else model
    stretch = ours.indexes_[0].stretch
    knn = KNeighborsClassifier(ours.n_neighbors).fit(ours.X_ * stretch, ours.y_)
    if name == "hybrid":
        return lambda X: (knn.predict_proba(X) + model.forest_.predict_proba(X))[:, 1] / 2
    return lambda X: knn.predict_proba(X * stretch)[:, 1]


def _onnx(name: str, work: Workload, X: Floats) -> Predict | None:
    if name == "forest":
        graph = to_onnx(
            work.libraries[name][-1], X[:1].astype(np.float32), options={"zipmap": False}
        )
    elif name == "boosted":
        inputs = [("X", FloatTensorType([None, X.shape[1]]))]
        graph = convert_lightgbm(work.libraries[name], initial_types=inputs, zipmap=False)
    else:
        return None
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
    return lambda X: session.run(["probabilities"], {"X": X.astype(np.float32)})


def _scoring(name: str, model: Model, work: Workload) -> Iterator[list[object]]:
    X = model.encoding.apply(work.X)
    contenders = [model.scorer.raw, _stock(name, work), _onnx(name, work, X)]
    assert np.median(np.abs(model.scorer.raw(X[:200]) - contenders[1](X[:200]))) < 1e-9
    many = X[np.random.default_rng(0).integers(len(X), size=100_000 if contenders[2] else 20_000)]
    # One row at a time, but a different one each time, so that no walk is already in the cache.
    for size, calls in ((1, list(many[:200, None])), (len(many), [many])):
        # The contenders take turns, since a shared machine's speed wanders.
        turns = [
            [1e6 * _each(predict, calls) / size if predict else 0.0 for predict in contenders]
            for _ in range(3 if size == 1 and contenders[2] else 1)
        ]
        times = np.median(turns, axis=0).tolist()
        yield [
            f"{size:,}",
            *(time or "" for time in times),
            min(filter(None, times[1:])) / times[0],
        ]


def _each(work: Predict, calls: list[Floats]) -> float:
    return seconds(lambda: [work(X) for X in calls]) / len(calls)


def _explaining(name: str, model: Model, work: Workload) -> Iterator[list[object]]:
    reference, X = model.encoding.apply(np.array(model.reference)), model.encoding.apply(work.X[:5])
    masker = shap.maskers.Independent(reference, max_samples=len(reference))
    if name in ("knn", "hybrid"):
        theirs = shap.ExactExplainer(_stock(name, work), masker)
    else:
        trees = work.libraries[name] if name == "boosted" else work.libraries[name][-1]
        try:
            explainer = shap.TreeExplainer(trees, masker, feature_perturbation="interventional")
            explainer.shap_values(X[:1], check_additivity=False)
        except Exception as error:
            yield [len(reference), "", f"fails ({type(error).__name__})", ""]
            return

        def theirs(X: Floats) -> Any:
            return explainer.shap_values(X, check_additivity=False)

    theirs(X[:1])
    ours, peer = (
        1e3 * _each(explain, list(X[:, None]))
        for explain in (model.scorer.explainer(reference), theirs)
    )
    yield [len(reference), ours, peer, peer / ours]


if __name__ == "__main__":
    main()
