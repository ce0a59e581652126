"""Pradipta et al. (2025), tables 3 and 4: accuracy in percent, at k = 5, over 3 x 10 folds."""

import warnings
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


def reproduce_radius_paper(folder: Path, progress: Progress) -> dict[str, list[dict[str, Any]]]:
    """Runs whichever of the paper's tables lie under `folder`, each with its label in `class`."""
    files = {path.name.split(".csv")[0]: path for path in sorted(folder.rglob("*.csv*"))}
    if not files.keys() & {*_TABLE_3, *_TABLE_4}:
        raise UnusableData(
            f"{folder} holds none of the paper's tables, such as alon.csv or pima.csv."
        )
    results: dict[str, list[dict[str, Any]]] = {"table_3": [], "table_4": []}
    with warnings.catch_warnings():
        # Some classes have fewer rows than there are folds, and some no safe row.
        warnings.filterwarnings("ignore", "The least populated class")
        warnings.simplefilter("ignore", NoSafeRowWarning)
        for key, published, methods, run in (
            ("table_3", _TABLE_3, CLASSIFIERS, _classifiers),
            ("table_4", _TABLE_4, RESAMPLERS, _resamplers),
        ):
            for name in [name for name in published if name in files]:
                progress(f"Cross-validating {name}")
                paper = dict(zip(methods, published[name], strict=True))
                results[key].append(
                    {"table": name, "paper": paper, "ours": run(*_read(files[name]))}
                )
    return results


def _read(path: Path) -> tuple[Floats, Array]:
    table = read_table(path, ReadOptions(expected=("class",))).table
    label = find_column("class", table.column_names, path.name)
    columns = [_as_numbers(Column(cells)) for cells in table.drop_columns(label).columns]
    return np.column_stack(columns), _as_numbers(Column(table[label])).astype(str)


def _as_numbers(column: Column) -> Floats:
    if column.plain is not None:
        return column.plain
    return np.unique(np.array(column.cells.to_pylist(), str), return_inverse=True)[1].astype(float)


def _classifiers(X: Floats, y: Array) -> dict[str, float]:
    return {name: _accuracy(X, y, kind, None, scale=False) for name, kind in CLASSIFIERS.items()}


def _resamplers(X: Floats, y: Array) -> dict[str, float]:
    ours = {
        name: _accuracy(X, y, WFVANNClassifier, kind, scale=True)
        for name, kind in RESAMPLERS.items()
    }
    grown = _resampled(RadiusSMOTE, StandardScaler().fit_transform(X), y)
    return ours | {
        "r-smote before the split": _accuracy(*grown, WFVANNClassifier, None, scale=False),
        "none": _accuracy(X, y, WFVANNClassifier, None, scale=True),
    }


def _resampled(resampler: Any, X: Floats, y: Array) -> tuple[Floats, Array]:
    fewest = np.unique(y, return_counts=True)[1].min()
    k = 5 if resampler is RadiusSMOTE else min(5, fewest - 1)
    grown: tuple[Floats, Array] = resampler(k_neighbors=int(k), random_state=0).fit_resample(X, y)
    return grown


def _accuracy(X: Floats, y: Array, classifier: Any, resampler: Any, *, scale: bool) -> float:
    def fold(fit: Array, held: Array) -> float:
        scaler = StandardScaler(with_mean=scale, with_std=scale).fit(X[fit])
        rows = scaler.transform(X[fit]), y[fit]
        model = classifier(5).fit(*(_resampled(resampler, *rows) if resampler else rows))
        return float(model.score(scaler.transform(X[held]), y[held]))

    splits = RepeatedStratifiedKFold(n_splits=10, n_repeats=3, random_state=0).split(X, y)
    return 100 * float(np.mean(in_parallel(fold, splits)))
