"""Whether a declined applicant could win approval by hiding a figure, or by worsening one."""

import numpy as np

from loanscore.arrays import Bools, Floats
from loanscore.deciding.strategy import APPROVE, DECLINE
from loanscore.registry.summary import Gaming
from loanscore_training.audit.directions import ordinary
from loanscore_training.fitting.run import Run

_MOST_DECLINES = 1000


def gaming(run: Run) -> Gaming:
    """Of the champion, on the test rows."""
    X, fields = run.test.loans.X, run.audit.schema.fields
    declined = ~run.tested.referred & (run.assessor.score(X, run.strategy).decision == DECLINE)
    tried = run.test.loans.take(
        np.random.default_rng(0).permutation(np.flatnonzero(declined))[:_MOST_DECLINES]
    )
    X = tried.X

    def approved_with(at: int, values: Floats | float) -> Bools:
        changed = X.copy()
        changed[:, at] = values
        return np.asarray(run.assessor.score(changed, run.strategy).decision == APPROVE)

    emptied, worsened = np.zeros((2, len(X)), bool)
    for at, field in enumerate(fields):
        emptied |= approved_with(at, np.nan)
        for value in field.probes if field.direction else ():
            worse = ordinary(field, X[:, at]) & (field.direction * (value - X[:, at]) > 0)
            if ordinary(field, np.array([value]))[0]:
                worsened |= approved_with(at, np.where(worse, value, X[:, at]))
    return Gaming(len(X), tried.mean(emptied), tried.mean(worsened))
