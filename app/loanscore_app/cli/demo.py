"""The demo's version, and the half year of simulated traffic that fills its console."""

import json
from pathlib import Path

import pandas as pd

from loanscore.deciding.answers import Record
from loanscore.deciding.decider import Decider
from loanscore.deciding.decisions import as_records
from loanscore.errors import InvalidSetting
from loanscore.registry.catalogue import catalogue
from loanscore.registry.history import Author
from loanscore.registry.promotion import promote
from loanscore.registry.registry import Registry
from loanscore.tables.typed import from_frame
from loanscore.values.notation import UNKNOWN_NOTATION
from loanscore.version.settings import Business, FieldSettings, ListSettings
from loanscore.version.version import Version
from loanscore.version.wording import Wording
from loanscore_app.log.database import Database
from loanscore_app.log.ids import DAY, now
from loanscore_app.log.outcomes import store_outcomes
from loanscore_app.log.pending import DecisionRequest
from loanscore_app.log.reviews import Reviewer, Ruling, rule_on
from loanscore_app.log.writer import Writer
from loanscore_app.settings import service_settings
from loanscore_training.data import simulation
from loanscore_training.data.simulated_lists import EARLIER_LOANS, carried, earlier_loans
from loanscore_training.data.sources import Sources, read_sources
from loanscore_training.fitting.search import Progress
from loanscore_training.pipeline import train
from loanscore_training.settings import Settings

HORIZON_DAYS = 60
_TRAINING_LOANS = 4000
_WEEKS = 24
_APPLICATIONS_A_WEEK = 600
_CALLER = "demo"

# Debts creep up in the last weeks, so that there is an alarm to look at.
_WEEKS_OF_DRIFT = 5
_DEBT_RISE_A_WEEK = 1.2

_UNDERWRITERS_CUTOFF = 0.2
_APPROVAL = Ruling(decision="approve", why="Income verified from bank statements")
_DECLINE = Ruling(decision="decline", why="No payslips came", reasons=["Unable to verify income"])

_STRATEGY_FILE = Path(__file__).with_name("demo_strategy.toml")
_NOTICE_FILE = Path(__file__).with_name("demo_notice.toml")
_ADDRESSEE = {
    "applicant_name": "Demo applicant",
    "applicant_address": "Demo applicant's street\nDemo town",
}
_EXAMPLES_EARLIER_LOANS = [
    {
        "kind": "personal loan",
        "amount": 2400,
        "opened": "2021-03-08",
        "due": "2021-09-04",
        "repaid": "2021-09-01",
    },
    {
        "kind": "overdraft",
        "amount": 600,
        "opened": "2022-08-02",
        "due": "2022-10-31",
        "repaid": "2022-10-31",
    },
]
_LABELS = {
    "applied_on": "Date applied",
    "loan_amount": "Amount requested",
    "term": "Length of the loan",
    "purpose": "Purpose of the loan",
    "income": "Annual income",
    "years_employed": "Years employed",
    "home": "Housing",
    "debt_to_income": "Debt-to-income ratio",
    "card_utilisation": "Percentage of credit card limits in use",
    "bureau_score": "Credit bureau score",
    "recent_inquiries": "Recent credit inquiries",
    "first_credit_line": "First credit line",
    f"{EARLIER_LOANS}.due": "Due date",
    f"{EARLIER_LOANS}.repaid": "Repayment",
}
_SETTINGS = Settings(
    target=simulation.TARGET,
    id=simulation.ID,
    date=simulation.DATE,
    business=Business(amount="loan_amount", margin=0.2, loss_given_default=0.6),
    fields={name: FieldSettings(label=label) for name, label in _LABELS.items()},
    lists={EARLIER_LOANS: ListSettings(date="opened", search=4)},
    reasons={"bureau_score": Wording(special="The credit bureau has no score for you")},
)


def prepare(folder: Path, progress: Progress) -> Version | None:
    """Train the demo's version and fill its log. Give None if the folder has a demo already."""
    registry = Registry(folder)
    known = catalogue(registry)
    if not all(version.get("simulated") for version in known["versions"]):
        raise InvalidSetting(
            f"{folder} holds a real or damaged version. Give the demo another --models."
        )
    if known["live"]:
        return None

    registry.create()
    trained = train(_simulated_sources(folder), _SETTINGS, simulated=True, progress=progress)
    version = trained.version

    progress("Writing the report and saving the version")
    strategy_file = trained.save(registry).starter_strategy
    strategy_file.write_bytes(_STRATEGY_FILE.read_bytes())
    promote(registry, version.name, strategy_file=strategy_file, author=Author(why="the demo"))
    with registry.config_file.open("ab") as config:
        config.write(b"\n" + _NOTICE_FILE.read_bytes())
    example = version.schema.example() | {EARLIER_LOANS: _EXAMPLES_EARLIER_LOANS} | _ADDRESSEE
    (folder / "application.json").write_text(json.dumps(example, indent=2))

    progress(f"Simulating {_WEEKS} weeks of traffic")
    database = Database(service_settings(models=folder).url)
    _fill_log(database, Decider(version, strategy=registry.live().strategy))
    database.close()
    return version


def _simulated_sources(folder: Path) -> Sources:
    """Write the loans and their borrowers' earlier loans, and read them as a lender's would be."""
    loans_file = folder / "simulated-loans.csv"
    list_file = folder / "simulated-earlier-loans.csv"
    loans = simulation.simulate(_TRAINING_LOANS).table
    loans.to_csv(loans_file, index=False)
    earlier_loans(loans).to_csv(list_file, index=False)
    return read_sources(_SETTINGS, loans_file, lists={EARLIER_LOANS: list_file})


def _fill_log(database: Database, decider: Decider) -> None:
    writer = Writer(database)
    request = DecisionRequest(decider, _CALLER, addressee_fields=tuple(_ADDRESSEE))
    for weeks_ago in reversed(range(_WEEKS)):
        days_ago = 7 * weeks_ago
        applications = _applications_of_week(weeks_ago)
        sent = from_frame(applications.assign(**_ADDRESSEE))
        decisions = decider.decide(decider.schema.parse(sent, request.addressee_fields))
        written = writer.write_batch(request, [decisions], at=now() - days_ago * DAY)
        answers = as_records(written[0])

        # The last week's referrals are still waiting for an underwriter.
        if weeks_ago > 0:
            _rule_on_referrals(database, answers)
        if days_ago >= HORIZON_DAYS:
            _report_outcomes(database, answers, applications)
    writer.close()


def _applications_of_week(weeks_ago: int) -> pd.DataFrame:
    seed = 1 + weeks_ago
    applications = simulation.simulate(_APPLICATIONS_A_WEEK, seed=seed).table
    records = earlier_loans(applications, seed=seed)
    applications[EARLIER_LOANS] = pd.Series(carried(applications, records))
    weeks_of_drift = max(0, _WEEKS_OF_DRIFT - weeks_ago)
    applications["debt_to_income"] += weeks_of_drift * _DEBT_RISE_A_WEEK
    return applications


def _ruling_on(referral: Record) -> Ruling:
    return _DECLINE if referral["probability"] > _UNDERWRITERS_CUTOFF else _APPROVAL


def _rule_on_referrals(database: Database, answers: list[Record]) -> None:
    for answer in answers:
        if answer["decision"] == "refer":
            rule_on(
                database,
                answer["decision_id"],
                _ruling_on(answer),
                Reviewer(_CALLER),
                request_id="",
            )


def _was_lent_to(answer: Record) -> bool:
    if answer["decision"] == "refer":
        return _ruling_on(answer) is _APPROVAL
    return bool(answer["decision"] == "approve")


def _report_outcomes(database: Database, answers: list[Record], applications: pd.DataFrame) -> None:
    outcomes = [
        {"decision_id": answer["decision_id"], "defaulted": defaulted}
        for answer, defaulted in zip(answers, applications[simulation.TARGET], strict=True)
        if _was_lent_to(answer)
    ]
    store_outcomes(database, outcomes, UNKNOWN_NOTATION)
