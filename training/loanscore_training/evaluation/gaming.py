"""Whether a declined applicant could win approval by hiding a figure, or by worsening one."""

from collections.abc import Iterator

import numpy as np

from loanscore.arrays import Array, Bools, Floats
from loanscore.schema.fields import Field, NumberField
from loanscore.strategy.steps import decide_by_risk
from loanscore.strategy.strategy import APPROVE, DECLINE
from loanscore.version.figures import Gaming
from loanscore.words.loading import vocabulary_of
from loanscore_training.audit.directions import debt_sign
from loanscore_training.data.field_profiles import ordinary
from loanscore_training.fitting.run import Run

_MOST_DECLINES = 1000
_MORE_DEBT = (1.25, 2.0)
"""These multiples of an applicant's own debt are tried, to reach beyond the ordinary values."""


def gaming(run: Run) -> Gaming:
    """Change one input at a time in the champion's declined test rows, and count the approvals."""
    test = run.test.loans
    is_declined = ~run.tested.referred & (_decisions(run, test.X) == DECLINE)
    shuffled = np.random.default_rng(0).permutation(np.flatnonzero(is_declined))
    declines = test.take(shuffled[:_MOST_DECLINES])

    def approved_with(column: int, values: Floats | float) -> Bools:
        changed = declines.X.copy()
        changed[:, column] = values
        return np.asarray(_decisions(run, changed) == APPROVE)

    settings = run.book.settings
    vocabulary = vocabulary_of(settings)
    wins_by_emptying = np.zeros(len(declines), bool)
    wins_by_worsening = np.zeros(len(declines), bool)
    for column, field in enumerate(run.audit.schema.fields):
        # Nobody can empty or set an input that comes from a list, apart from the rest of it.
        if field.name in run.audit.from_lists:
            continue
        wins_by_emptying |= approved_with(column, np.nan)
        sign_of_debt = debt_sign(field, settings, vocabulary)
        for values in _worse_values(field, declines.X[:, column], sign_of_debt):
            wins_by_worsening |= approved_with(column, values)
    return Gaming(
        declines=len(declines),
        by_emptying=declines.mean(wins_by_emptying),
        by_worsening=declines.mean(wins_by_worsening),
    )


def _decisions(run: Run, X: Floats) -> Array:
    assessed = run.assessor.assess(X, try_gaps_below=run.strategy.approves_below)
    return decide_by_risk(run.strategy, assessed.probability, assessed.unjudged, assessed.worst)


def _worse_values(field: Field, own: Floats, sign_of_debt: int) -> Iterator[Floats]:
    """Versions of an input's values `own`, in each of which no applicant is better off.

    `sign_of_debt` is the sign with which the input writes a debt, or 0 if it is no debt. More debt
    is worse, whatever direction the model was given.
    """
    worse_direction = sign_of_debt or field.direction
    if not worse_direction:
        return
    is_ordinary = ordinary(field, own)
    probes = np.array(field.referral.probes)
    for probe in probes[ordinary(field, probes)]:
        probe_is_worse = worse_direction * (probe - own) > 0
        yield np.where(is_ordinary & probe_is_worse, probe, own)
    if sign_of_debt and isinstance(field, NumberField):
        is_in_debt = is_ordinary & (sign_of_debt * own > 0)
        for multiple in _MORE_DEBT:
            yield np.where(is_in_debt, multiple * own, own)
