"""A lender whose clock the test moves, with a real registry and a real log."""

from contextlib import closing, contextmanager

from prometheus_client.parser import text_string_to_metric_families

from loanscore.registry.promotion import promote, rollback
from loanscore.registry.registry import Registry
from loanscore.tables.typed import from_frame
from loanscore.values.notation import Notation
from loanscore_app.log.database import Database
from loanscore_app.log.ids import DAY, now
from loanscore_app.log.outcomes import store_outcomes
from loanscore_app.log.pending import DecisionRequest
from loanscore_app.log.writer import Writer
from loanscore_app.monitoring.exposition import ProductFigures, exposition
from loanscore_app.monitoring.overview import overview
from loanscore_app.served_models import ServedModels
from loanscore_app.settings import ServiceSettings
from loanscore_training.data.simulation import TARGET


class Lender:
    """Sends simulated weeks through the log, and reads the alarms."""

    def __init__(self, models, database):
        self.database, self.writer, self.at = database, Writer(database), now()
        self.registry = Registry(models)
        self.served = ServedModels(self.registry, None)
        self.settings = ServiceSettings(horizon_days=7)
        self.served.refresh()

    def send(self, table, *, days_later=0):
        """Decide the applications, and return the ids of the decisions."""
        self.at += days_later * DAY
        live, sheet = self.served.live, from_frame(table)
        decisions = live.decide(live.schema.parse(sheet))
        (answers,) = self.writer.write_batch(DecisionRequest(live, "test"), [decisions], at=self.at)
        return answers["decision_id"].to_pylist()

    def week(self, table):
        """Decide the applications a week later, report their outcomes, and read the alarms."""
        ids = self.send(table, days_later=7)
        outcomes = [
            {"decision_id": id, "defaulted": bad}
            for id, bad in zip(ids, table[TARGET], strict=True)
        ]
        store_outcomes(self.database, outcomes, Notation())
        return {alarm["kind"]: alarm["subject"] for alarm in self.overview()["alarms"]}

    def promote(self, version=None, **choices):
        promote(self.registry, version, **choices)
        self.served.refresh()

    def roll_back(self):
        rollback(self.registry)
        self.served.refresh()

    def overview(self):
        return overview(self.database, self.served, self.settings, self.at)

    def alarms(self, kind="input_drift"):
        """The alarms of one kind, by subject."""
        return {one["subject"]: one for one in self.overview()["alarms"] if one["kind"] == kind}

    def input_psis(self):
        """The PSIs that a scraper gets, by input."""
        text = exposition([ProductFigures("", [], self.overview())]).decode()
        return {
            sample.labels["input"]: sample.value
            for family in text_string_to_metric_families(text)
            for sample in family.samples
            if sample.name == "loanscore_input_psi"
        }


@contextmanager
def lending(models, folder, url=None):
    with closing(Database(url or f"sqlite:///{folder}/log.sqlite")) as database:
        lender = Lender(models, database)
        yield lender
        lender.writer.close()
