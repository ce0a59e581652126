"""Whether a declined applicant could win approval by hiding a figure, or by worsening one."""

from collections.abc import Iterator

import numpy as np

from loanscore.arrays import Array, Bools, Floats
from loanscore.schema.fields import Field, NumberField
from loanscore.strategy.steps import decide_by_risk
from loanscore.strategy.strategy import APPROVE, DECLINE
from loanscore.version.summary import Gaming
from loanscore_training.audit.directions import debt_sign, ordinary
from loanscore_training.fitting.run import Run
from loanscore_training.words.vocabulary import load_vocabulary

_MOST_DECLINES = 1000
_MORE_DEBT = (1.25, 2.0)
"""Multiples of an applicant's own debt, which reach beyond the ordinary values too."""


def gaming(run: Run) -> Gaming:
    """Of the champion, on the test rows."""
    X, fields = run.test.loans.X, run.audit.schema.fields
    declined = ~run.tested.referred & (_decisions(run, X) == DECLINE)
    tried = run.test.loans.take(
        np.random.default_rng(0).permutation(np.flatnonzero(declined))[:_MOST_DECLINES]
    )
    X = tried.X

    def approved_with(at: int, values: Floats | float) -> Bools:
        changed = X.copy()
        changed[:, at] = values
        return np.asarray(_decisions(run, changed) == APPROVE)

    settings = run.book.settings
    vocabulary = load_vocabulary(settings.vocabulary)
    emptied, worsened = np.zeros((2, len(X)), bool)
    for at, field in enumerate(fields):
        emptied |= approved_with(at, np.nan)
        for values in _worse_values(field, X[:, at], debt_sign(field, settings, vocabulary)):
            worsened |= approved_with(at, values)
    return Gaming(len(X), tried.mean(emptied), tried.mean(worsened))


def _decisions(run: Run, X: Floats) -> Array:
    assessed = run.assessor.assess(X, try_gaps_below=run.strategy.approves_below)
    return decide_by_risk(run.strategy, assessed.probability, assessed.unjudged, assessed.worst)


def _worse_values(field: Field, own: Floats, debt: int) -> Iterator[Floats]:
    """Columns in which no applicant is better off. More debt is worse under any direction."""
    sign = debt or field.direction
    if not sign:
        return
    movable = ordinary(field, own)
    probes = np.array(field.referral.probes)
    for value in probes[ordinary(field, probes)]:
        yield np.where(movable & (sign * (value - own) > 0), value, own)
    if debt and isinstance(field, NumberField):
        in_debt = movable & (debt * own > 0)
        for times in _MORE_DEBT:
            yield np.where(in_debt, times * own, own)
