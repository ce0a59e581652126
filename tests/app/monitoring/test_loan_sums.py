"""Monitoring reads the totals, and finds by their ids the few loans that it must take back."""

from contextlib import closing

import pytest
import sqlalchemy as sa

from loanscore_app.log.database import Database, driver_of
from loanscore_app.log.ids import now
from loanscore_app.log.loans.maturity import maturity_at
from loanscore_app.log.loans.totals import Breakdown
from loanscore_app.monitoring.loan_sums import sums_by


@pytest.mark.parametrize("breakdowns", [[Breakdown.ORIGIN], [Breakdown.DAY, Breakdown.SCORE]])
def test_sums_do_not_read_all_of_a_products_loans(tmp_path, breakdowns):
    statements = []

    def keep(connection, cursor, statement, values, context, many):
        statements.append((statement, values))

    database = Database(f"sqlite:///{tmp_path}/log.sqlite").of("")
    with closing(database), database.reading() as connection:
        maturity = maturity_at(connection, 0, now())
        sa.event.listen(connection, "before_cursor_execute", keep)
        sums_by(connection, maturity, *breakdowns)
        ((statement, values),) = statements
        plan = driver_of(connection).execute(f"EXPLAIN QUERY PLAN {statement}", values).fetchall()
    reads_of_loans = [step for *_, step in plan if "loans" in step.split()]
    assert reads_of_loans
    assert all("decision_id>" in step for step in reads_of_loans)
