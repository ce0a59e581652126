"""A back-test of the live strategy on the log's latest applications."""

from itertools import islice

import sqlalchemy as sa

from loanscore.deciding.decider import Decider
from loanscore.offline.backtest import Backtest, backtest
from loanscore.values.dates import iso_date
from loanscore_app.log.database import Database, own
from loanscore_app.log.ids import DAY, now
from loanscore_app.log.lookup import between
from loanscore_app.log.past import past_in_log
from loanscore_app.log.tables import tallies
from loanscore_app.settings import ServiceSettings

MOST_DECISIONS = 50_000


def recent_backtest(
    database: Database, live: Decider, other: Decider, since: int, settings: ServiceSettings
) -> Backtest:
    """Compare two deciders on the live applications that were logged from the time `since`.

    If `since` is 0, the back-test begins as far back as MOST_DECISIONS allows.
    """
    if not since:
        since = _first_day_that_fits(database) * DAY
    logged = between(database, since, now() + 1)
    live_decisions = (decision for decision in logged if "trial" not in decision.record)
    horizon_days = settings.horizon(other.version.summary.horizon_days)
    first = islice(live_decisions, MOST_DECISIONS)
    past = past_in_log(database, first, live, other, horizon_days=horizon_days)
    result = backtest(live, other, past)

    some_are_left_out = next(live_decisions, None) is not None
    which = f"The first {MOST_DECISIONS:,}" if some_are_left_out else "All"
    note = f"{which} live applications in the log since {iso_date(since // DAY)}."
    result["notes"].insert(0, note)
    return result


def _first_day_that_fits(database: Database) -> int:
    """The earliest day since which there have been at most MOST_DECISIONS.

    The latest day is taken even if it has more than that by itself.
    """
    decisions = sa.func.sum(tallies.c.approve + tallies.c.decline + tallies.c.refer)
    query = sa.select(tallies.c.day, decisions).group_by(tallies.c.day)
    with database.reading() as connection:
        query = query.where(own(connection, tallies))
        newest_first = connection.execute(query.order_by(tallies.c.day.desc())).all()

    first_day = 0
    total = 0
    for day, count in newest_first:
        total += count
        if first_day and total > MOST_DECISIONS:
            break
        first_day = day
    return first_day
