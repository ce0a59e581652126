"""Tables 3 and 4 of the radius paper, by Pradipta et al. (2025).

Each figure is an accuracy in percent, with five neighbours, over ten folds repeated three times.
"""

import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from imblearn.over_sampling import SMOTE, BorderlineSMOTE
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.preprocessing import StandardScaler

from loanscore.arrays import Array, Floats
from loanscore.errors import UnusableData
from loanscore.estimators import KNNClassifier, LMKNNClassifier, RadiusSMOTE, WFVANNClassifier
from loanscore.estimators.radius_smote import NoSafeRowWarning
from loanscore.names import find_column
from loanscore.tables.cells import Column
from loanscore.tables.reading import read_table
from loanscore.tables.sheet import ReadOptions
from loanscore_training.fitting.search import Progress
from loanscore_training.parallel import in_parallel

CLASSIFIERS = {"knn": KNNClassifier, "lmknn": LMKNNClassifier, "wfvann": WFVANNClassifier}
RESAMPLERS = {"smote": SMOTE, "borderline": BorderlineSMOTE, "r-smote": RadiusSMOTE}

_NEIGHBOURS = 5
_FOLDS = 10
_REPEATS = 3
_SEED = 0
_LABEL = "class"

_TABLE_3 = {
    "alon": (63, 89, 78),
    "borovecki": (56, 56, 89),
    "chowdary": (94, 97, 100),
    "christensen": (100, 97, 100),
    "golub": (86, 95, 100),
    "gordon": (85, 100, 96),
    "gravier": (73, 98, 75),
    "khan": (84, 100, 100),
}
"""For each data set, the published accuracy of each of CLASSIFIERS."""
_TABLE_4 = {
    "ecoli-0-1-3-7_vs_2-6": (97.1, 99.1, 98.6),
    "glass1": (79.1, 88.3, 74.2),
    "newthyroid": (97.5, 99.5, 99.5),
    "wine": (95.4, 95.4, 100),
    "yeast-1-4-5-8_vs_7": (89.2, 92.1, 96.1),
    "breast": (74.3, 76.2, 87.2),
    "haberman": (71.2, 65.1, 78.3),
    "pima": (79.2, 75.6, 87.3),
    "bupa": (67.3, 64.3, 83.2),
    "paw02a": (76.2, 74.6, 77.2),
}
"""For each data set, the published accuracy of WFVANN after each of RESAMPLERS."""


@dataclass(frozen=True, kw_only=True)
class _PaperTable:
    methods: Iterable[str]
    """The names of the table's columns."""
    published: Mapping[str, tuple[float, ...]]
    measure: Callable[[Floats, Array], dict[str, float]]
    """It works out our own row of the table, from one data set's inputs and labels."""


def reproduce_radius_paper(folder: Path, progress: Progress) -> dict[str, list[dict[str, Any]]]:
    """Run those of the paper's data sets that lie under `folder`. Their labels are in `class`."""
    files = {path.name.split(".csv")[0]: path for path in sorted(folder.rglob("*.csv*"))}
    if files.keys().isdisjoint([*_TABLE_3, *_TABLE_4]):
        raise UnusableData(
            f"{folder} holds none of the paper's tables, such as alon.csv or pima.csv."
        )
    table_3 = _PaperTable(methods=CLASSIFIERS, published=_TABLE_3, measure=_compare_classifiers)
    table_4 = _PaperTable(methods=RESAMPLERS, published=_TABLE_4, measure=_compare_resamplers)
    with warnings.catch_warnings():
        # Some classes have fewer rows than there are folds, and some have no safe row.
        warnings.filterwarnings("ignore", category=UserWarning, module="sklearn.model_selection")
        warnings.simplefilter("ignore", NoSafeRowWarning)
        return {
            "table_3": _reproduce(table_3, files, progress),
            "table_4": _reproduce(table_4, files, progress),
        }


def _reproduce(
    table: _PaperTable, files: Mapping[str, Path], progress: Progress
) -> list[dict[str, Any]]:
    rows = []
    for name, accuracies in table.published.items():
        if name not in files:
            continue
        progress(f"Cross-validating {name}")
        X, y = _read(files[name])
        paper = dict(zip(table.methods, accuracies, strict=True))
        rows.append({"table": name, "paper": paper, "ours": table.measure(X, y)})
    return rows


def _read(path: Path) -> tuple[Floats, Array]:
    """A data set's inputs and its labels."""
    table = read_table(path, ReadOptions(expected=(_LABEL,))).table
    label = find_column(_LABEL, table.column_names, path.name)
    inputs = [_as_numbers(Column(cells)) for cells in table.drop_columns(label).columns]
    labels = _as_numbers(Column(table[label])).astype(str)
    return np.column_stack(inputs), labels


def _as_numbers(column: Column) -> Floats:
    """A column's numbers. If it holds text, each text's place in alphabetical order."""
    if column.plain is not None:
        return column.plain
    texts = np.array(column.cells.to_pylist(), str)
    _, places = np.unique(texts, return_inverse=True)
    return places.astype(float)


def _compare_classifiers(X: Floats, y: Array) -> dict[str, float]:
    return {
        name: _accuracy(X, y, classifier, scale=False) for name, classifier in CLASSIFIERS.items()
    }


def _compare_resamplers(X: Floats, y: Array) -> dict[str, float]:
    accuracies = {
        name: _accuracy(X, y, WFVANNClassifier, resampler=resampler, scale=True)
        for name, resampler in RESAMPLERS.items()
    }
    # Resampling before the split leaks held-out rows into training. This shows by how much.
    grown_X, grown_y = _resampled(RadiusSMOTE, StandardScaler().fit_transform(X), y)
    accuracies["r-smote before the split"] = _accuracy(
        grown_X, grown_y, WFVANNClassifier, scale=False
    )
    accuracies["none"] = _accuracy(X, y, WFVANNClassifier, scale=True)
    return accuracies


def _resampled(resampler: Any, X: Floats, y: Array) -> tuple[Floats, Array]:
    neighbours = _NEIGHBOURS
    if resampler is not RadiusSMOTE:
        # The other resamplers look for neighbours within a row's own class.
        _, class_sizes = np.unique(y, return_counts=True)
        neighbours = min(neighbours, int(class_sizes.min()) - 1)
    grown_X, grown_y = resampler(k_neighbors=neighbours, random_state=_SEED).fit_resample(X, y)
    return grown_X, grown_y


def _accuracy(X: Floats, y: Array, classifier: Any, *, resampler: Any = None, scale: bool) -> float:
    """The cross-validated accuracy, in percent. Each fold is scaled and resampled by itself."""

    def accuracy_in_fold(fit_rows: Array, held_out_rows: Array) -> float:
        scaler = StandardScaler(with_mean=scale, with_std=scale).fit(X[fit_rows])
        fit_X = scaler.transform(X[fit_rows])
        fit_y = y[fit_rows]
        if resampler:
            fit_X, fit_y = _resampled(resampler, fit_X, fit_y)
        model = classifier(_NEIGHBOURS).fit(fit_X, fit_y)
        return float(model.score(scaler.transform(X[held_out_rows]), y[held_out_rows]))

    folds = RepeatedStratifiedKFold(n_splits=_FOLDS, n_repeats=_REPEATS, random_state=_SEED)
    accuracies = in_parallel(accuracy_in_fold, folds.split(X, y))
    return 100 * float(np.mean(accuracies))
