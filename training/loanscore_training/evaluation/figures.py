"""The test rows, scored as the service would score them, and the figures that come of it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from loanscore.arrays import Array, Bools, Floats
from loanscore.deciding.screen import Policy, Screen
from loanscore.errors import UnusableData
from loanscore.statistics import Estimate, auc, ks
from loanscore.tables.sheet import Sheet
from loanscore_training.audit.audit import Audit
from loanscore_training.audit.findings import DroppedRows
from loanscore_training.data.book import Book


@dataclass(frozen=True)
class TestRows:
    sheet: Sheet
    X: Floats
    y: Array
    referred: Bools
    dropped: list[DroppedRows]


def screened_test_rows(book: Book, audited: Audit) -> TestRows:
    """An unreadable cell counts as a gap, as it does in the training rows."""
    schema, X = audited.schema, audited.schema.parse_sheet(book.test_sheet).X
    kept = np.ones(len(X), dtype=bool)
    for segment in audited.segments:
        kept &= ~segment.holds(X[:, schema.names.index(segment.column)])
    X, y = X[kept], book.test_y[kept]
    if (rarer := min(y.sum(), len(y) - y.sum())) < 1:
        raise UnusableData(
            f"The {len(y):,} test rows hold {y.sum()} defaults and {len(y) - y.sum()} good loans, "
            f"and at least {rarer + 1} of each is needed. Give other rows with --test."
        )
    referred = Screen(schema, Policy()).apply(X)[:, -1] > 0
    why = "They are test rows of the kind that gives its outcome away, so they prove nothing."
    dropped = [DroppedRows(int((~kept).sum()), why)] * (not kept.all())
    return TestRows(book.test_sheet.take(np.flatnonzero(kept)), X, y, referred, dropped)


def classification(y: Array, declined: Bools) -> dict[str, Any]:
    tn, fp, fn, tp = np.bincount(2 * y + declined, minlength=4).tolist()
    return {
        "accuracy": (tp + tn) / len(y),
        "precision": tp / max(tp + fp, 1),
        "recall": tp / max(tp + fn, 1),
        "f1": 2 * tp / max(2 * tp + fp + fn, 1),
        "confusion": {"tn": tn, "fp": fp, "fn": fn, "tp": tp},
    }


def figures(y: Array, probability: Floats, cutoff: float) -> dict[str, Any]:
    area, squares = auc(y, probability), (probability - y) ** 2
    brier = Estimate(float(squares.mean()), float(squares.std() / len(y) ** 0.5))
    return {
        "cutoff": cutoff,
        **classification(y, probability >= cutoff),
        "auc": area.value,
        "auc_interval": np.clip(area.interval, 0, 1).tolist(),
        "gini": 2 * area.value - 1,
        "ks": ks(y, probability)[0],
        "brier": brier.value,
        "brier_interval": np.clip(brier.interval, 0, 1).tolist(),
        "mean_probability": float(probability.mean()),
    }
