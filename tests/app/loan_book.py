"""A lender that makes loans month after month, under a clock that the test moves."""

import shutil
from contextlib import contextmanager

import pandas as pd

from loanscore.deciding.decisions import as_records
from loanscore.registry.promotion import promote
from loanscore.registry.registry import Registry
from loanscore.tables.typed import from_frame
from loanscore.tape.settings import TapeSettings
from loanscore.values.notation import Notation
from loanscore_app.log.loans.loading import load_tape
from loanscore_app.log.loans.reading import loans_of
from loanscore_app.log.outcomes import store_outcomes
from loanscore_app.log.pending import DecisionRequest
from loanscore_app.log.reviews import Reviewer, Ruling, rule_on
from loanscore_app.settings import ServiceSettings
from tests.app.monitoring.lender import lending

STRATEGY = """
cutoff = 0.6
amount = "amount"
rules = [
    { code = "R1", when = "home == 'family'", then = "refer", text = "No home of their own" },
    { code = "R2", when = "utilisation > 90", then = "decline", text = "Cards nearly full" },
]
grades = [
    { name = "A", below = 0.1, rate = 0.07, limit = 25000 },
    { name = "B", rate = 0.15, limit = 20000 },
]
limit_text = "Too much credit"
offer = { least = 1000, step = 100 }
"""
SAFE = {"income": 90_000, "amount": 5000, "utilisation": 5.0, "home": "own"}


def lending_registry(small_registry, folder):
    """A copy of the small registry, under a strategy with rules, grades and offers."""
    models = shutil.copytree(small_registry, folder / "models")
    (file := models / "strategy.toml").write_text(STRATEGY)
    promote(Registry(models), None, strategy_file=file)
    return models


def noon_of(day):
    return int(pd.Timestamp(f"{day} 12:00").timestamp() * 1000)


class LoanBook:
    def __init__(self, lender):
        self.lender, self.database = lender, lender.database
        lender.settings = ServiceSettings()

    def decide(self, day, applications, hours_early=0):
        """The answers to a frame of applications, which are decided on that day."""
        lender, live = self.lender, self.lender.served.live
        lender.at = noon_of(day) - hours_early * 3_600_000
        decisions = live.decide(live.schema.parse(from_frame(applications)))
        request = DecisionRequest(live, "test")
        (answers,) = lender.writer.write_batch(request, [decisions], at=lender.at)
        return as_records(answers)

    def apply(self, day, name, **changes):
        """The id of one decision, which is an approval unless the changes make it otherwise."""
        (answer,) = self.decide(day, pd.DataFrame([SAFE | {"id": name} | changes]))
        return answer["decision_id"]

    def rule(self, decision_id, who="uw", **terms):
        ruling = Ruling(decision="approve", why="Seen", **terms)
        rule_on(self.database, decision_id, ruling, Reviewer(who), "")

    def load(self, rows, **settings):
        block = from_frame(rows) if isinstance(rows, pd.DataFrame) else rows
        decider_of = self.lender.served.decider_of
        return load_tape(self.database, [block], TapeSettings(**settings), decider_of=decider_of)

    def report(self, rows):
        decider_of = self.lender.served.decider_of
        return store_outcomes(self.database, rows, Notation(), decider_of=decider_of)

    def loans(self, *decision_ids):
        """Each decision's loan, or None."""
        with self.database.reading() as connection:
            found = loans_of(self.database, connection, decision_ids)
        return [found.get(decision_id) for decision_id in decision_ids]

    def rows_of(self, table):
        with self.database.reading() as connection:
            return connection.execute(table.select().order_by(*table.primary_key)).all()

    def overview(self, day=None, **settings):
        self.lender.at = noon_of(day) if day else self.lender.at
        self.lender.settings = ServiceSettings(**settings)
        return self.lender.overview()


@contextmanager
def loan_book(models, url):
    with lending(models, None, url) as lender:
        yield LoanBook(lender)
