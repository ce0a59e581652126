"""All that `/monitoring` shows, from which the Prometheus series are made too."""

import sqlalchemy as sa
from typing_extensions import TypedDict

from loanscore.errors import LoanscoreError
from loanscore.registry import protected_inputs
from loanscore.registry.registry import Registry
from loanscore.strategy.strategy import DECISIONS
from loanscore.version.version import Version
from loanscore_app.log.database import Database, own
from loanscore_app.log.ids import DAY
from loanscore_app.log.loans.maturity import maturity_at
from loanscore_app.log.loans.older_outcomes import take_in_older_outcomes
from loanscore_app.log.superseded_totals import Superseded, superseded_counts
from loanscore_app.log.tables import tallies
from loanscore_app.monitoring.arms import ComparedTest, compared_tests
from loanscore_app.monitoring.book import Book, book_of_loans, tape_alarms
from loanscore_app.monitoring.drift import DriftCheck, decision_counts
from loanscore_app.monitoring.early_arrears import early_arrears_alarms
from loanscore_app.monitoring.estimates import estimate
from loanscore_app.monitoring.figures import (
    Alarm,
    AllRulings,
    DecisionCounts,
    Estimate,
    Outcomes,
    PeriodDrift,
    ShadowSummary,
)
from loanscore_app.monitoring.mature_loans import too_young
from loanscore_app.monitoring.performance import performance, performance_alarms
from loanscore_app.monitoring.rulings import rulings
from loanscore_app.monitoring.shadow import Pairing, shadow_summary
from loanscore_app.monitoring.windows import periods_of, recent_traffic
from loanscore_app.served_models import ServedModels
from loanscore_app.settings import ServiceSettings


class _AnyBook(TypedDict, total=False):
    book: Book
    """It is there once a tape or an outcome has told the log of a loan."""


class Overview(DecisionCounts, AllRulings, _AnyBook):
    version: str
    model: str
    cutoff: float
    strategy: str
    alarms: list[Alarm]
    period: str
    drift: list[PeriodDrift]
    """The live version's periods, oldest first."""
    latest_drift: PeriodDrift | None
    """The latest decisions that can be judged, whichever version made them."""
    estimate: Estimate | None
    outcomes: Outcomes
    shadow: ShadowSummary | None
    tests: list[ComparedTest]
    """Tests on live traffic, the latest first."""


def overview(
    database: Database, served: ServedModels, settings: ServiceSettings, at: int
) -> Overview:
    """Read the log's totals, and judge them as they stand at the time `at`."""
    live = served.live
    shadow = served.shadow
    version = live.version.name
    horizon_days = settings.horizon(live.version.summary.horizon_days)

    take_in_older_outcomes(database)
    with database.reading() as connection:
        maturity = maturity_at(connection, horizon_days, at)
        superseded = superseded_counts(connection)
        all_decisions = _all_decisions(connection, superseded)
        traffic = recent_traffic(connection, settings.period, at // DAY, superseded)
        outcomes: Outcomes = {
            "horizon_days": horizon_days,
            "too_young": too_young(connection, maturity),
            "models": performance(connection, served.baseline, settings.period, maturity),
        }
        reviews = rulings(connection, maturity)
        tests = compared_tests(connection, served.tests, maturity, superseded)
        book = book_of_loans(connection, maturity)
        has_a_tape = bool(maturity.age_of_vintage)
        about_the_tape = tape_alarms(connection, served) if has_a_tape else []
        shadow_figures = None
        if shadow:
            pairing = Pairing(served.registry.product, live, shadow)
            shadow_figures = shadow_summary(connection, pairing)

    drift = DriftCheck(traffic, served.yardstick)
    yardstick = served.yardstick(version)
    alarms = [
        *drift.alarms(yardstick),
        *performance_alarms(outcomes["models"]),
        *early_arrears_alarms(book["early_arrears"] if book else [], version),
        *about_the_tape,
        *_registry_alarms(served, version),
        *_protected_input_alarms(served.registry, live.version),
    ]
    any_book: _AnyBook = {"book": book} if book else {}
    return {
        "version": version,
        "model": live.name,
        "cutoff": live.strategy.cutoff,
        "strategy": live.strategy.id,
        "alarms": alarms,
        **all_decisions,
        "period": settings.period,
        "drift": drift.periods(yardstick),
        "latest_drift": drift.latest(),
        "estimate": estimate(periods_of(traffic, version, live.name)),
        "outcomes": outcomes,
        **reviews,
        "shadow": shadow_figures,
        "tests": tests,
        **any_book,
    }


def _all_decisions(connection: sa.Connection, superseded: list[Superseded]) -> DecisionCounts:
    """Count every live decision in the log, whichever version made it."""
    sums = [sa.func.sum(tallies.c[decision]) for decision in DECISIONS]
    totals = connection.execute(sa.select(*sums).where(own(connection, tallies))).one()
    return decision_counts([int(total or 0) for total in totals], superseded)


def _registry_alarms(served: ServedModels, version: str) -> list[Alarm]:
    faults = {"registry": served.fault, "files": served.damage}
    return [
        Alarm(kind="registry", subject=subject, version=version, detail=fault)
        for subject, fault in faults.items()
        if fault
    ]


def _protected_input_alarms(registry: Registry, live: Version) -> list[Alarm]:
    try:
        found = protected_inputs.recorded(registry)
    except (LoanscoreError, OSError) as error:
        return [Alarm(kind="registry", subject="protected", version=live.name, detail=str(error))]
    return [
        Alarm(kind="protected_input", subject=name, version=live.name, detail=detail)
        for name, detail in protected_inputs.alarms(found, live.summary).items()
    ]
