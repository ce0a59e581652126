"""Whether approved loans that are old enough to judge default as their models said they would.

Every version with such loans is judged, since under monthly retraining none is the live one's.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import sqlalchemy as sa
from scipy import special

from app.decisions.entries import DAY
from app.decisions.tables import outcomes
from app.monitoring.periods import period_start
from loanscore.arrays import Floats
from loanscore.baseline import Baseline
from loanscore.errors import LoanscoreError
from loanscore.schema.dates import iso_date
from loanscore.statistics import auc, auc_of_counts, jeffreys

FALSE_ALARMS = 0.001
MATERIAL = 1.25
"""With enough loans any error is significant. An alarm needs this many times the predicted rate."""
MATERIAL_IN_BAND = 1.5
MATERIAL_AUC = 0.05
BAND = 20
WINDOW_DAYS = 365
_LEAST_DEFAULTS = 10


def performance(
    connection: sa.Connection, baseline: Callable[[str], Baseline], period: str, mature_at: int
) -> dict[str, Any]:
    column = outcomes.c
    judged = column.approved & column.decided_at.between(mature_at - WINDOW_DAYS * DAY, mature_at)
    keys = (column.version, column.model, column.day, column.score)
    sums = (
        sa.func.count(),
        *map(sa.func.sum, (column.defaulted, column.probability, column.cutoff)),
    )
    groups: dict[tuple[str, str], list[Any]] = {}
    for version, model, *figures in connection.execute(
        sa.select(*keys, *sums).where(judged).group_by(*keys)
    ):
        groups.setdefault((version, model), []).append(figures)
    young = sa.select(sa.func.count()).where(column.approved, column.decided_at > mature_at)
    models = [
        {"version": version, "model": model}
        | _rates(rows := np.array(groups[version, model], dtype=float), period)
        | _ranking(rows, baseline, version, model)
        for version, model in sorted(groups)
    ]
    return {"too_young": connection.scalar(young), "models": models}


def _rates(rows: Floats, period: str) -> dict[str, Any]:
    """`rows`: day, score, loans, defaults, and the sums of their probabilities and cutoffs."""
    starts = np.array([period_start(int(day), period) for day in rows[:, 0]])
    bands = rows[:, 1] // BAND * BAND
    tests = len(set(bands)) + 3
    return {
        **_tested(rows, MATERIAL, tests),
        "bands": [
            {
                "scores": [int(low), int(low) + BAND - 1],
                **_tested(rows[bands == low], MATERIAL_IN_BAND, tests),
            }
            for low in np.unique(bands)
        ],
        "periods": [
            {"start": iso_date(start), **_tested(rows[starts == start], MATERIAL, tests)}
            for start in np.unique(starts)
        ],
    }


def _tested(rows: Floats, material: float, tests: int) -> dict[str, Any]:
    loans, defaults, predicted = rows[:, 2:5].sum(axis=0).tolist()
    p_value = jeffreys(predicted / loans, defaults, loans)
    return {
        "loans": int(loans),
        "defaults": int(defaults),
        "observed_rate": defaults / loans,
        "predicted_rate": predicted / loans,
        "jeffreys_p": p_value,
        "alarm": p_value < FALSE_ALARMS / tests and defaults >= max(material * predicted, 5),
    }


def _ranking(
    rows: Floats, baseline: Callable[[str], Baseline], version: str, model: str
) -> dict[str, Any]:
    """The live AUC, beside that of the test rows which the same cutoff would have approved."""
    ranking: dict[str, Any] = {"auc": None, "test_auc": None, "auc_p": None, "auc_alarm": False}
    which = np.unique(-rows[:, 1], return_inverse=True)[1]
    bad, good = np.bincount(which, rows[:, 3]), np.bincount(which, rows[:, 2] - rows[:, 3])
    if not bad.any() or not good.any():
        return ranking
    live = auc_of_counts(bad, good)
    ranking["auc"] = live.value
    try:
        test = baseline(version)
    except LoanscoreError:
        return ranking
    approved = (test.probabilities[model] < rows[:, 5].sum() / rows[:, 2].sum()) & ~test.referred
    if len(set(test.outcomes[approved])) == 2:
        tested = auc(test.outcomes[approved], test.probabilities[model][approved])
        drop = tested.value - live.value
        p_value = float(special.ndtr(-drop / max(math.hypot(live.error, tested.error), 1e-9)))
        enough = min(bad.sum(), test.outcomes[approved].sum()) >= _LEAST_DEFAULTS
        alarm = bool(enough and p_value < FALSE_ALARMS and drop >= MATERIAL_AUC)
        ranking |= {"test_auc": tested.value, "auc_p": p_value, "auc_alarm": alarm}
    return ranking


def performance_alarms(models: list[dict[str, Any]]) -> list[dict[str, Any]]:
    alarms = []
    for entry in models:
        subject = f"{entry['version']} {entry['model']}"
        places = [
            ("in all", entry),
            *((f"in the period from {part['start']}", part) for part in entry["periods"][:-3:-1]),
            *(
                ("with scores from {} to {}".format(*part["scores"]), part)
                for part in entry["bands"]
            ),
        ]
        for where, part in [place for place in places if place[1]["alarm"]][:1]:
            detail = (
                f"Of {part['loans']:,} loans {where}, {part['observed_rate']:.1%} "
                "defaulted, against "
                f"{part['predicted_rate']:.1%} predicted."
            )
            alarms.append({"kind": "default_rate", "subject": subject, "detail": detail})
        if entry["auc_alarm"]:
            detail = (
                f"The AUC is {entry['auc']:.3f}, against {entry['test_auc']:.3f} on like test rows."
            )
            alarms.append({"kind": "ranking", "subject": subject, "detail": detail})
    return alarms
