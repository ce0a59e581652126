"""The outcomes of earlier releases are counted whole, on SQLite and on PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa

from loanscore.horizon import USUAL_DAYS
from loanscore_app.log.database import Database
from loanscore_app.log.ids import DAY, new_stem
from loanscore_app.log.loans.maturity import maturity_at
from loanscore_app.log.loans.older_outcomes import take_in_older_outcomes
from loanscore_app.log.loans.reading import outcomes_of
from loanscore_app.log.loans.store import delete_loans
from loanscore_app.log.migrating import upgrade
from loanscore_app.log.tables import loan_totals, loans, outcomes
from loanscore_app.monitoring.loan_sums import WINDOW_DAYS
from loanscore_app.monitoring.mature_loans import matured, too_young

NOW = 20_000 * DAY + DAY // 2


def reported(count, seed):
    random = np.random.default_rng(seed)
    at = NOW - random.choice([-3, 0, 0, 1, 400], count) * DAY + random.integers(-9, 9, count)
    return pd.DataFrame(
        {
            "decision_id": [f"{new_stem(time)}000-0" for time in at.tolist()],
            "version": "v",
            "model": random.choice(["boosted", "knn"], count),
            "day": at // DAY,
            "score": random.integers(500, 520, count),
            "defaulted": random.integers(0, 2, count),
            "probability": random.random(count),
            "cutoff": random.choice([0.2, 0.3], count),
            "approved": random.random(count) < 0.8,
            "decided_at": at,
            "observed_at": 0,
        }
    )


def store(database, frame):
    """Write outcomes as a replica of an earlier release does."""
    with database.writing() as connection:
        rows = frame.sort_values("decision_id").to_dict("records")
        connection.execute(database.upsert(outcomes), rows)
    take_in_older_outcomes(database)


def assert_totals(database, frame):
    approved = frame[frame.approved].assign(loans=1)
    old = approved[(approved.decided_at <= NOW) & (approved.day >= NOW // DAY - WINDOW_DAYS)]
    with database.reading() as connection:
        maturity = maturity_at(connection, 30, NOW + 30 * DAY)
        assert too_young(connection, maturity) == (approved.decided_at > NOW).sum()
        found = matured(connection, maturity)
    reported = dict(zip(frame.decision_id, frame.defaulted, strict=True))
    assert outcomes_of(database, list(reported), USUAL_DAYS) == reported
    assert [own.model for own in found] == ["boosted", "knn"]
    for own in found:
        for key, sums in (("day", own.by_day), ("score", own.by_score)):
            groups = old[old.model == own.model].groupby(key)
            expected = groups[["loans", "defaulted", "probability", "cutoff"]].sum().reset_index()
            np.testing.assert_allclose(np.column_stack(sums)[sums.key.argsort()], expected)


def test_totals_follow_concurrent_reports_corrections_and_deletions(new_log):
    frame = reported(1200, 0)
    with closing(Database(new_log())) as database:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(store, [database] * 4, [frame[at::4] for at in range(4)]))
        assert_totals(database, frame)
        frame.loc[::3, "defaulted"] ^= 1
        store(database, frame[:600])
        store(database, frame[::3])
        assert_totals(database, frame)
        with database.removing() as connection:
            delete_loans(database, connection, loans.c.probability < 0.7)
        assert_totals(database, frame[frame.probability >= 0.7])
        with database.removing() as connection:
            delete_loans(database, connection, sa.true())
            assert not connection.execute(loan_totals.select()).all()


@pytest.mark.parametrize("revision", ["1", "5", "8"])
def test_the_outcomes_of_a_log_at_an_earlier_revision_are_counted(new_log, revision):
    url, frame = new_log(), reported(600, 1)
    engine = sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    with engine.begin() as connection:
        upgrade(connection, revision)
        connection.execute(outcomes.insert(), frame.to_dict("records"))
    engine.dispose()
    with closing(Database(url)) as database:
        assert_totals(database, frame)
