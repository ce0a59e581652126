"""The demo lender's past: applications, rulings, loans, a running test and an open proposal."""

import tomllib
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from loanscore.deciding.answers import Record
from loanscore.deciding.decider import Decider
from loanscore.deciding.decisions import as_records
from loanscore.messages import Interface
from loanscore.registry import proposals
from loanscore.registry.history import Author
from loanscore.registry.planning import Wish, planned
from loanscore.registry.registry import Registry
from loanscore.strategy.reading import WrittenStrategy
from loanscore.tables.typed import from_frame
from loanscore.tape.settings import TapeSettings
from loanscore.version.version import Version
from loanscore_app.demo.tape import Loan, rows_of
from loanscore_app.log.arms import RunningTest
from loanscore_app.log.database import Database
from loanscore_app.log.ids import DAY, now
from loanscore_app.log.loans.loading import load_tape
from loanscore_app.log.pending import DecisionRequest
from loanscore_app.log.reviews import Reviewer, Ruling, rule_on
from loanscore_app.log.shares import Share
from loanscore_app.log.writer import Writer
from loanscore_app.service.dividing import divided
from loanscore_app.service.proposing import backtest_on_the_log
from loanscore_app.settings import service_settings
from loanscore_training.data import simulation
from loanscore_training.data.simulated_lists import EARLIER_LOANS, carried, earlier_loans

STRATEGY_FILE = Path(__file__).with_name("strategy.toml")
ADDRESSEE = {
    "applicant_name": "Demo applicant",
    "applicant_address": "Demo applicant's street\nDemo town",
}
_CALLER = "demo"
_MANAGER = "demo-manager"
_APPROVER = "demo-approver"

_WEEKS = 78
_APPLICATIONS_A_WEEK = 150
_APPLICATIONS_A_DAY = 30
"""The last week is simulated day by day, so that its referrals have waited for different times."""
_APPLICATIONS_IN_THE_TEST = 500
_SHARE_SENT_AGAIN = 0.1
_INCOME_RISE_WHEN_SENT_AGAIN = 1.05
_TAKE_UP = 0.7

# Debts creep up in the last weeks, so that there is an alarm to look at.
_DAYS_OF_DRIFT = 35
_DEBT_RISE_A_DAY = 0.2

_UNDERWRITERS_CUTOFFS = {"demo-underwriter-1": 0.2, "demo-underwriter-2": 0.23}
_LEAST_RISK_FOR_A_SMALLER_LOAN = 0.19
_HIGHEST_RISK_OVERRIDDEN = 0.27
_APPROVAL = Ruling(decision="approve", why="Income verified from bank statements")
_DECLINE = Ruling(decision="decline", why="No payslips came", reasons=["Unable to verify income"])
_OVERRIDE = Ruling(decision="approve", why="A customer of long standing")


def fill_log(registry: Registry, version: Version) -> None:
    with closing(Database(service_settings(models=registry.root).url)) as database:
        with closing(Writer(database)) as writer:
            lender = _Lender(registry, version, database, writer)
            lender.lend_for_months()
            lender.leave_a_week_of_referrals()
            lender.start_a_test()
        lender.propose("Grade C earns well at its limit", grade_c_limit=25_000)


class _Lender:
    def __init__(
        self, registry: Registry, version: Version, database: Database, writer: Writer
    ) -> None:
        self._registry = registry
        self._version = version
        self._database = database.of(registry.product)
        self._writer = writer
        self._random = np.random.default_rng(0)
        self._live = Decider(version, strategy=registry.live().strategy)
        self._request = DecisionRequest(self._live, _CALLER, addressee_fields=tuple(ADDRESSEE))

    def lend_for_months(self) -> None:
        loans: list[Loan] = []
        for days_ago in range(7 * _WEEKS, 0, -7):
            applications = _applications(_APPLICATIONS_A_WEEK, days_ago)
            answers = self._decide(applications, days_ago)
            loans += self._loans_made(applications, answers)
        last_month = _day(0).astype("datetime64[M]") - 1
        rows = [row for loan in loans for row in rows_of(loan, last_month, self._random)]
        tape = from_frame(pd.DataFrame(rows))
        load_tape(self._database, [tape], TapeSettings(), decider_of=lambda _: self._live)

    def leave_a_week_of_referrals(self) -> None:
        """Some applicants come back on the next day with a higher income."""
        for days_ago in range(6, 0, -1):
            applications = _applications(_APPLICATIONS_A_DAY, days_ago)
            self._decide(applications, days_ago)
            again = applications.sample(frac=_SHARE_SENT_AGAIN, random_state=days_ago)
            raised_income = (again["income"] * _INCOME_RISE_WHEN_SENT_AGAIN).round(-2)
            self._decide(again.assign(income=raised_income), days_ago - 0.5)

    def start_a_test(self) -> None:
        why = "Underwriters approve most of the review band"
        proposal_id = self.propose(why, review_from=0.2, share=0.3)
        proposals.approve(self._registry, proposal_id, Author(key=_APPROVER, is_remote=True))
        test = self._registry.promotions().tests[-1]
        tested = Decider(self._version, strategy=test.deployment.strategy)
        self._request = self._request._replace(test=RunningTest(test.id, tested, test.takes))
        self._decide(_applications(_APPLICATIONS_IN_THE_TEST, days_ago=0), days_ago=0)

    def propose(
        self,
        why: str,
        *,
        review_from: float | None = None,
        grade_c_limit: float | None = None,
        share: float | None = None,
    ) -> str:
        """Propose the demo's strategy with a change, and give the proposal's id."""
        settings = tomllib.loads(STRATEGY_FILE.read_text())
        if review_from:
            settings["review_from"] = review_from
        if grade_c_limit:
            settings["grades"][-1]["limit"] = grade_c_limit
        registry, current = self._registry, self._registry.promotions()
        wish = Wish(strategy=WrittenStrategy(settings, "The demo's strategy"), share=share)
        backtester = partial(
            backtest_on_the_log,
            self._database,
            settings=service_settings(models=registry.root),
            who=_MANAGER,
        )
        author = Author(key=_MANAGER, why=why, is_remote=True)
        draft = proposals.drafted(
            registry, current, planned(registry, current, wish), author, backtester
        )
        return proposals.submit(registry, draft).proposal["id"]

    def _decide(self, applications: pd.DataFrame, days_ago: float) -> list[Record]:
        request = self._request
        sent = from_frame(applications.assign(**ADDRESSEE))
        (parsed,) = divided(request, [sent], request.addressee_fields, Interface.PYTHON)
        shares = [
            Share(one.decider, one.decider.decide(one.applications), one.arm, one.rows)
            for one in parsed
        ]
        written = self._writer.write_batch(request, [shares], at=now() - int(days_ago * DAY))
        return as_records(written[0])

    def _loans_made(self, applications: pd.DataFrame, answers: list[Record]) -> Iterator[Loan]:
        for application, answer in zip(applications.to_dict("records"), answers, strict=True):
            ruling = self._rule(answer, application["loan_amount"])
            is_approved = (ruling.decision if ruling else answer["decision"]) == "approve"
            if is_approved and self._random.random() < _TAKE_UP:
                yield Loan(
                    decision_id=answer["decision_id"],
                    booked_on=np.datetime64(application[simulation.DATE]),
                    amount=(ruling and ruling.amount) or application["loan_amount"],
                    rate=answer["rate"],
                    term=int(application["term"].removesuffix(" months")),
                    defaults=bool(application[simulation.TARGET]),
                )

    def _rule(self, answer: Record, amount: float) -> Ruling | None:
        """Have one of the underwriters rule on a referral, or override a narrow decline."""
        underwriter = str(self._random.choice(list(_UNDERWRITERS_CUTOFFS)))
        risk = answer["probability"]
        if answer["decision"] == "refer":
            ruling = _DECLINE if risk > _UNDERWRITERS_CUTOFFS[underwriter] else _APPROVAL
            if ruling is _APPROVAL and risk > _LEAST_RISK_FOR_A_SMALLER_LOAN:
                ruling = ruling.model_copy(update={"amount": round(0.8 * amount, -2)})
        elif (
            answer["decision"] == "decline"
            and not answer["rules"]
            and risk < _HIGHEST_RISK_OVERRIDDEN
        ):
            ruling = _OVERRIDE
        else:
            return None
        rule_on(self._database, answer["decision_id"], ruling, Reviewer(underwriter), request_id="")
        return ruling


def _day(days_ago: int) -> np.datetime64:
    return np.datetime64(now() // DAY - days_ago, "D")


def _applications(count: int, days_ago: int) -> pd.DataFrame:
    seed = 1 + days_ago
    applications = simulation.simulate(count, seed=seed).table
    # The simulated book lies in the past, so each applicant's dates are moved up together.
    moved_by = _day(days_ago) - applications[simulation.DATE].to_numpy().astype("datetime64[D]")
    for name in (simulation.DATE, "first_credit_line"):
        days = applications[name].to_numpy().astype("datetime64[D]")
        applications[name] = (days + moved_by).astype(str)

    records = earlier_loans(applications, seed=seed)
    # An application can tell only of what has happened by its own day.
    records = records[records["opened"] < str(_day(days_ago))]
    records = records.assign(
        repaid=records["repaid"].where(records["repaid"] < str(_day(days_ago)))
    )
    applications[EARLIER_LOANS] = pd.Series(carried(applications, records))

    debt_rise = _DEBT_RISE_A_DAY * max(0, _DAYS_OF_DRIFT - days_ago)
    applications["debt_to_income"] = (applications["debt_to_income"] + debt_rise).round(1)
    return applications
