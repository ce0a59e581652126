"""The live strategy, tried on the log's latest applications."""

from itertools import islice

import sqlalchemy as sa

from loanscore.deciding.decider import Decider
from loanscore.offline.backtest import Backtest, backtest
from loanscore.values.dates import iso_date
from loanscore_app.log.database import Database
from loanscore_app.log.ids import DAY, now
from loanscore_app.log.lookup import between
from loanscore_app.log.past import past_in_log
from loanscore_app.log.tables import tallies

MOST_DECISIONS = 50_000


def recent_backtest(database: Database, live: Decider, other: Decider, since: int) -> Backtest:
    """With 0 for `since`, it begins as far back as MOST_DECISIONS allows."""
    since = since or _first_day(database) * DAY
    found = (one for one in between(database, since, now() + 1) if "trial" not in one.record)
    past = past_in_log(database, islice(found, MOST_DECISIONS), live, other)
    result = backtest(live, other, past)
    which = f"The first {MOST_DECISIONS:,}" if next(found, None) else "All"
    result["notes"].insert(
        0, f"{which} live applications in the log since {iso_date(since // DAY)}."
    )
    return result


def _first_day(database: Database) -> int:
    decided = sa.func.sum(tallies.c.approve + tallies.c.decline + tallies.c.refer)
    query = sa.select(tallies.c.day, decided).group_by(tallies.c.day)
    with database.reading() as connection:
        days = connection.execute(query.order_by(tallies.c.day.desc())).all()
    first, total = 0, 0
    for day, count in days:
        if (total := total + count) > MOST_DECISIONS and first:
            break
        first = day
    return first
