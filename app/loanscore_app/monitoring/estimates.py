"""The default rate and AUC that recent approvals will show, long before their outcomes are in.

Each approval counts as a default with its probability, and as a good loan with the rest. That is
confidence-based performance estimation.
"""

import numpy as np

from loanscore.statistics import auc_of_counts
from loanscore.values.dates import iso_date
from loanscore_app.log.tallies import RISK_LEVELS
from loanscore_app.monitoring.figures import Estimate
from loanscore_app.monitoring.windows import Window

_PERIODS = 4
_ASSUMPTION = (
    "This assumes that the model's probabilities still hold. It sees a change in who applies, but "
    "not a change in how such applicants repay."
)


def estimate(periods: list[Window]) -> Estimate | None:
    recent = periods[-_PERIODS:]
    if not recent:
        return None
    by_risk = [period.counted.sums[-RISK_LEVELS:] for period in recent]
    approvals, defaults = np.sum(by_risk, axis=0).T
    if not approvals.any():
        return None
    return {
        "since": iso_date(recent[0].first),
        "approvals": int(approvals.sum()),
        "default_rate": float(defaults.sum() / approvals.sum()),
        "auc": auc_of_counts(defaults, approvals - defaults).value,
        "assumption": _ASSUMPTION,
    }
