"""Train the demo's version on a simulated book, and put it live under the demo's strategy."""

import json
from pathlib import Path

import numpy as np

from loanscore.errors import InvalidSetting
from loanscore.registry.catalogue import catalogue
from loanscore.registry.history import Author
from loanscore.registry.promotion import promote
from loanscore.registry.registry import Registry
from loanscore.version.settings import Business, FieldSettings, ListSettings
from loanscore.version.version import Version
from loanscore.version.wording import Wording
from loanscore_app.demo.history import ADDRESSEE, STRATEGY_FILE, fill_log
from loanscore_app.demo.tape import HORIZON_MONTHS, months_until_an_end
from loanscore_training.data import simulation
from loanscore_training.data.simulated_lists import EARLIER_LOANS, earlier_loans
from loanscore_training.data.sources import Sources, read_sources
from loanscore_training.fitting.search import Progress
from loanscore_training.pipeline import train
from loanscore_training.settings import Settings

_TRAINING_LOANS = 4000
_MONTHS = "months_on_book"
_NOTICE_FILE = Path(__file__).with_name("notice.toml")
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
    months=_MONTHS,
    horizon=HORIZON_MONTHS,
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
    strategy_file.write_bytes(STRATEGY_FILE.read_bytes())
    promote(registry, version.name, strategy_file=strategy_file, author=Author(why="the demo"))
    with registry.config_file.open("ab") as config:
        config.write(b"\n" + _NOTICE_FILE.read_bytes())
    example = version.schema.example() | {EARLIER_LOANS: _EXAMPLES_EARLIER_LOANS} | ADDRESSEE
    (folder / "application.json").write_text(json.dumps(example, indent=2))

    progress("Simulating a year and a half of applications and loans")
    fill_log(registry, version)
    return version


def _simulated_sources(folder: Path) -> Sources:
    """Write the loans and their borrowers' earlier loans, and read them as a lender's would be."""
    loans_file = folder / "simulated-loans.csv"
    list_file = folder / "simulated-earlier-loans.csv"
    loans = simulation.simulate(_TRAINING_LOANS).table
    loans[_MONTHS] = months_until_an_end(
        loans[simulation.TARGET].to_numpy(), np.random.default_rng(0)
    )
    loans.to_csv(loans_file, index=False)
    earlier_loans(loans).to_csv(list_file, index=False)
    return read_sources(_SETTINGS, loans_file, lists={EARLIER_LOANS: list_file})
