"""Whether approved loans that are old enough to judge default as their models said they would.

Every version with such loans is judged: under monthly retraining, the live one has none yet.
"""

import math
from collections.abc import Callable

import numpy as np
import sqlalchemy as sa
from scipy import special

from loanscore.arrays import Floats
from loanscore.errors import LoanscoreError
from loanscore.statistics import auc, auc_of_counts, jeffreys
from loanscore.strategy.steps import decide_by_risk
from loanscore.strategy.strategy import APPROVE, Strategy
from loanscore.values.dates import iso_date
from loanscore.version.baseline import Baseline
from loanscore_app.monitoring.figures import Alarm, DefaultRate, ModelOutcomes, Ranking
from loanscore_app.monitoring.mature_loans import Matured, matured
from loanscore_app.monitoring.periods import period_start

FALSE_ALARMS = 0.001
MATERIAL = 1.25
"""With enough loans any error is significant. An alarm needs this many times the predicted rate."""
MATERIAL_IN_BAND = 1.5
MATERIAL_AUC = 0.05
BAND = 20
_LEAST_DEFAULTS = 10


def performance(
    connection: sa.Connection, baseline: Callable[[str], Baseline], period: str, mature_at: int
) -> list[ModelOutcomes]:
    return [_judged(loans, baseline, period) for loans in matured(connection, mature_at)]


def _judged(loans: Matured, baseline: Callable[[str], Baseline], period: str) -> ModelOutcomes:
    days, rows = loans.by_day, loans.by_score
    starts = np.array([period_start(int(day), period) for day in days[:, 0]])
    bands = rows[:, 0] // BAND * BAND
    tests = len(set(bands)) + 3
    return {
        "version": loans.version,
        "model": loans.model,
        **_tested(rows, MATERIAL, tests),
        **_ranking(rows, baseline, loans.version, loans.model),
        "bands": [
            {
                "scores": [int(low), int(low) + BAND - 1],
                **_tested(rows[bands == low], MATERIAL_IN_BAND, tests),
            }
            for low in np.unique(bands)
        ],
        "periods": [
            {"start": iso_date(start), **_tested(days[starts == start], MATERIAL, tests)}
            for start in np.unique(starts)
        ],
    }


def _tested(rows: Floats, material: float, tests: int) -> DefaultRate:
    loans, defaults, predicted = rows[:, 1:4].sum(axis=0).tolist()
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
) -> Ranking:
    """The live AUC, beside that of the test rows which the same cutoff would have approved."""
    ranking: Ranking = {
        "auc": None,
        "auc_interval": None,
        "test_auc": None,
        "auc_p": None,
        "auc_alarm": False,
    }
    _, loans, bad, _, cutoffs = rows[np.argsort(-rows[:, 0])].T
    good = loans - bad
    if not bad.any() or not good.any():
        return ranking
    live = auc_of_counts(bad, good)
    ranking["auc"] = live.value
    if min(bad.sum(), good.sum()) >= _LEAST_DEFAULTS:
        ranking["auc_interval"] = np.clip(live.interval, 0, 1).tolist()
    try:
        test = baseline(version)
    except LoanscoreError:
        return ranking
    mean_cutoff = Strategy(float(cutoffs.sum() / loans.sum()))
    risk = test.probabilities[model]
    approved = decide_by_risk(mean_cutoff, risk, test.referred, worst=risk) == APPROVE
    if len(set(test.outcomes[approved])) == 2:
        weights = None if test.weights is None else test.weights[approved]
        tested = auc(test.outcomes[approved], test.probabilities[model][approved], weights)
        drop = tested.value - live.value
        p_value = float(special.ndtr(-drop / max(math.hypot(live.error, tested.error), 1e-9)))
        enough = min(bad.sum(), test.outcomes[approved].sum()) >= _LEAST_DEFAULTS
        alarm = bool(enough and p_value < FALSE_ALARMS and drop >= MATERIAL_AUC)
        ranking |= {"test_auc": tested.value, "auc_p": p_value, "auc_alarm": alarm}
    return ranking


def performance_alarms(models: list[ModelOutcomes]) -> list[Alarm]:
    alarms: list[Alarm] = []
    for entry in models:
        subject = f"{entry['version']} {entry['model']}"
        places: list[tuple[str, DefaultRate]] = [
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
                f"{part['predicted_rate']:.1%} predicted by version {entry['version']}."
            )
            alarms.append(
                {
                    "kind": "default_rate",
                    "subject": subject,
                    "version": entry["version"],
                    "detail": detail,
                }
            )
        if entry["auc_alarm"]:
            detail = (
                f"The AUC is {entry['auc']:.3f}, against {entry['test_auc']:.3f} on like test "
                "rows, "
                f"under version {entry['version']}."
            )
            alarms.append(
                {
                    "kind": "ranking",
                    "subject": subject,
                    "version": entry["version"],
                    "detail": detail,
                }
            )
    return alarms
