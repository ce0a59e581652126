"""The demo's version, and the half year of simulated traffic that fills its console."""

import json
from pathlib import Path

from loanscore.deciding.decider import Decider
from loanscore.deciding.decisions import as_records
from loanscore.errors import InvalidSetting
from loanscore.registry.catalogue import catalogue
from loanscore.registry.promotion import promote
from loanscore.registry.registry import Registry
from loanscore.tables.typed import from_frame
from loanscore.values.notation import UNKNOWN_NOTATION
from loanscore.version.settings import Business
from loanscore.version.version import Version
from loanscore.version.wording import Wording
from loanscore_app.log.database import Database
from loanscore_app.log.ids import DAY, now
from loanscore_app.log.outcomes import store_outcomes
from loanscore_app.log.pending import DecisionRequest
from loanscore_app.log.reviews import Ruling, rule_on
from loanscore_app.log.writer import Writer
from loanscore_app.settings import service_settings
from loanscore_training.data import simulation
from loanscore_training.data.sources import read_sources
from loanscore_training.fitting.search import Progress
from loanscore_training.pipeline import train
from loanscore_training.settings import Settings

HORIZON_DAYS = 60
_LOANS = 4000
_WEEKS = 24
_SETTINGS = Settings(
    target=simulation.TARGET,
    id=simulation.ID,
    date=simulation.DATE,
    business=Business(amount="loan_amount", margin=0.2, loss_given_default=0.6),
    reasons={
        "obligations": Wording(
            inputs=("debt_to_income", "card_utilisation"),
            high="Excessive obligations in relation to income",
        ),
        "bureau_score": Wording(
            low="Poor credit performance with others", special="No credit file"
        ),
        "first_credit_line": Wording(low="Limited credit experience"),
        "income": Wording(low="Income insufficient for amount of credit requested"),
    },
)
_RULINGS = (
    Ruling(decision="approve", why="Income verified from bank statements"),
    Ruling(decision="decline", why="Unable to verify income"),
)


def prepare(folder: Path, progress: Progress) -> Version | None:
    """Returns None if the folder has a demo already."""
    registry = Registry(folder)
    known = catalogue(registry)
    if not all(version.get("simulated") for version in known["versions"]):
        raise InvalidSetting(
            f"{folder} holds a real or damaged version. Give the demo another --models."
        )
    if known["live"]:
        return None
    registry.create()
    book = folder / "simulated-loans.csv"
    simulation.simulate(_LOANS).table.to_csv(book, index=False)
    trained = train(read_sources(_SETTINGS, book), _SETTINGS, simulated=True, progress=progress)
    progress("Writing the report and saving the version")
    starter = trained.save(registry).starter_strategy
    starter.write_bytes(Path(__file__).with_name("demo_strategy.toml").read_bytes())
    live = promote(registry, trained.version.name, strategy_file=starter, why="the demo").live
    (folder / "application.json").write_text(json.dumps(trained.version.schema.example(), indent=2))
    progress(f"Simulating {_WEEKS} weeks of traffic")
    _fill_log(
        Decider(trained.version, strategy=live.strategy),
        Database(service_settings(models=folder).url),
    )
    return trained.version


def _fill_log(decider: Decider, database: Database) -> None:
    writer = Writer(database)
    for weeks_ago in reversed(range(_WEEKS)):
        table = simulation.simulate(600, seed=1 + weeks_ago).table
        # Debts creep up in the last month, so that there is an alarm to look at.
        table["debt_to_income"] += max(0, 5 - weeks_ago) * 1.2
        decisions = decider.decide(decider.schema.parse(from_frame(table)))
        request = DecisionRequest(decider, "demo")
        written = writer.write_batch(request, [decisions], at=now() - 7 * DAY * weeks_ago)
        answers, lent = as_records(written[0]), set()
        # An underwriter has ruled on all but the last week's referrals.
        for answer in (a for a in answers if a["decision"] == "refer" and weeks_ago):
            ruling = _RULINGS[answer["probability"] > 0.2]
            rule_on(database, answer["decision_id"], ruling, "demo", "")
            lent.update([answer["decision_id"]] * (ruling.decision == "approve"))
        if 7 * weeks_ago >= HORIZON_DAYS:
            closed = [
                {"decision_id": answer["decision_id"], "defaulted": defaulted}
                for answer, defaulted in zip(answers, table[simulation.TARGET], strict=True)
                if answer["decision"] == "approve" or answer["decision_id"] in lent
            ]
            store_outcomes(database, closed, UNKNOWN_NOTATION)
    writer.close()
    database.close()
