"""The default rate and AUC that recent approvals will show, long before their outcomes are in.

An approval with a probability of 0.1 counts as a tenth of a default and nine tenths of a good loan.
The method is known as confidence-based performance estimation.
"""

import numpy as np

from loanscore.statistics import auc_of_counts
from loanscore.values.dates import iso_date
from loanscore_app.log.tallies import RISK_LEVELS
from loanscore_app.monitoring.figures import Estimate
from loanscore_app.monitoring.windows import Window

_RECENT_PERIODS = 4
_ASSUMPTION = (
    "This assumes that the model's probabilities still hold. It sees a change in who applies, but "
    "not a change in how such applicants repay."
)


def estimate(periods: list[Window]) -> Estimate | None:
    """Estimate from the latest of one model's periods. It is None if they had no approvals."""
    recent = periods[-_RECENT_PERIODS:]
    if not recent:
        return None
    sums_by_risk = [period.counted.sums[-RISK_LEVELS:] for period in recent]
    approvals, expected_defaults = np.sum(sums_by_risk, axis=0).T
    if not approvals.any():
        return None
    expected_good_loans = approvals - expected_defaults
    return {
        "since": iso_date(recent[0].first),
        "approvals": int(approvals.sum()),
        "default_rate": float(expected_defaults.sum() / approvals.sum()),
        "auc": auc_of_counts(expected_defaults, expected_good_loans).value,
        "assumption": _ASSUMPTION,
    }
