"""What share of its balance a default has really lost, by the tape."""

from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from loanscore.arrays import Floats
from loanscore.tape.histories import Histories
from loanscore.tape.rows import Status
from loanscore_app.log.database import Database, own
from loanscore_app.log.loans.reading import histories_of
from loanscore_app.log.tables import loans

_MOST_LOANS = 20_000
_LOANS_AT_ONCE = 1000


class RealLosses(NamedTuple):
    share: float | None
    loans: int


def real_losses(database: Database, connection: sa.Connection) -> RealLosses:
    """It goes by the latest loans that defaulted and have since closed, whose losses are final.

    One that was repaid after all lost nothing. A write-off with no stated loss says nothing.
    """
    was_repaid = loans.c.status == int(Status.REPAID)
    query = sa.select(loans.c.decision_id, loans.c.loss).where(
        own(connection, loans),
        loans.c.state == "closed",
        loans.c.default_age.is_not(None),
        loans.c.loss.is_not(None) | was_repaid,
    )
    rows = connection.execute(query.order_by(loans.c.decision_id.desc()).limit(_MOST_LOANS)).all()
    losses = np.array([row.loss or 0.0 for row in rows])
    balances = np.zeros(len(rows))
    for start in range(0, len(rows), _LOANS_AT_ONCE):
        block = slice(start, start + _LOANS_AT_ONCE)
        decision_ids = [row.decision_id for row in rows[block]]
        balances[block] = _balances_at_default(histories_of(database, connection, decision_ids))

    counts = balances > 0
    # With no loss at all, it is likelier that the tape does not record them.
    if losses[counts].sum() <= 0:
        return RealLosses(None, 0)
    return RealLosses(float(losses[counts].sum() / balances[counts].sum()), int(counts.sum()))


def _balances_at_default(histories: Histories) -> Floats:
    """Each loan's last balance up to its default, or 0. A write-off's row often shows none."""
    months = histories.months
    counts = (months.age <= histories.default_age[months.loan]) & (months.figures.balance > 0)
    rows = np.flatnonzero(counts)
    last_rows = rows[np.diff(months.loan[rows], append=-1) != 0]
    balances = np.zeros(len(histories))
    balances[months.loan[last_rows]] = months.figures.balance[last_rows]
    return balances
