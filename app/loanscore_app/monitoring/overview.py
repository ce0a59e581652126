"""All that `/monitoring` shows, from which the Prometheus series are made too."""

from collections import Counter

import sqlalchemy as sa

from loanscore.deciding.strategy import DECISIONS
from loanscore_app.log.database import Database
from loanscore_app.log.entries import DAY
from loanscore_app.log.tables import tallies
from loanscore_app.monitoring.drift import drift_alarms, drift_by_period, shares
from loanscore_app.monitoring.figures import (
    Alarm,
    DecisionCounts,
    Outcomes,
    PeriodDrift,
    ShadowSummary,
)
from loanscore_app.monitoring.mature_loans import too_young
from loanscore_app.monitoring.performance import performance, performance_alarms
from loanscore_app.monitoring.shadow import shadow_summary
from loanscore_app.service.served_models import ServedModels
from loanscore_app.settings import ServiceSettings


class Overview(DecisionCounts):
    version: str
    model: str
    cutoff: float
    alarms: list[Alarm]
    period: str
    drift: list[PeriodDrift]
    outcomes: Outcomes
    shadow: ShadowSummary | None


def overview(
    database: Database, served: ServedModels, settings: ServiceSettings, at: int
) -> Overview:
    live, shadow = served.live, served.shadow
    mature_at = at - int(settings.horizon_days * DAY)
    with database.reading() as connection:
        totals = connection.execute(
            sa.select(*(sa.func.sum(tallies.c[n]) for n in DECISIONS))
        ).one()
        periods = drift_by_period(connection, live, settings.period, at // DAY)
        judged = performance(connection, served.baseline, settings.period, mature_at)
        young = too_young(connection, mature_at)
        shadowed = shadow_summary(connection, live, shadow) if shadow else None
    alarms = drift_alarms(periods) + performance_alarms(judged)
    if served.fault:
        alarms.append({"kind": "registry", "subject": "registry", "detail": served.fault})
    return {
        "version": live.version.name,
        "model": live.name,
        "cutoff": live.strategy.cutoff,
        "alarms": alarms,
        **shares(Counter({name: int(n or 0) for name, n in zip(DECISIONS, totals, strict=True)})),
        "period": settings.period,
        "drift": periods,
        "outcomes": {"horizon_days": settings.horizon_days, "too_young": young, "models": judged},
        "shadow": shadowed,
    }
