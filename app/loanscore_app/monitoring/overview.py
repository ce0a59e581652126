"""All that `/monitoring` shows, from which the Prometheus series are made too."""

from collections import Counter

import sqlalchemy as sa

from loanscore.deciding.strategy import DECISIONS
from loanscore_app.log.database import Database
from loanscore_app.log.entries import DAY
from loanscore_app.log.tables import tallies
from loanscore_app.monitoring.drift import (
    input_alarms,
    period_drift,
    periods_of,
    score_alarms,
    shares,
)
from loanscore_app.monitoring.estimates import estimate
from loanscore_app.monitoring.figures import (
    Alarm,
    DecisionCounts,
    Estimate,
    Outcomes,
    PeriodDrift,
    Rulings,
    ShadowSummary,
)
from loanscore_app.monitoring.mature_loans import too_young
from loanscore_app.monitoring.performance import performance, performance_alarms
from loanscore_app.monitoring.rulings import rulings
from loanscore_app.monitoring.shadow import shadow_summary
from loanscore_app.service.served_models import ServedModels
from loanscore_app.settings import ServiceSettings


class Overview(DecisionCounts):
    version: str
    model: str
    cutoff: float
    strategy: str
    alarms: list[Alarm]
    period: str
    drift: list[PeriodDrift]
    estimate: Estimate | None
    outcomes: Outcomes
    reviews: list[Rulings]
    shadow: ShadowSummary | None


def overview(
    database: Database, served: ServedModels, settings: ServiceSettings, at: int
) -> Overview:
    live, shadow = served.live, served.shadow
    horizon = settings.horizon(live.version.summary.horizon_days)
    mature_at = at - int(horizon * DAY)
    with database.reading() as connection:
        totals = connection.execute(
            sa.select(*(sa.func.sum(tallies.c[n]) for n in DECISIONS))
        ).one()
        periods = periods_of(connection, live.version.name, live.name, settings.period, at // DAY)
        alarms = input_alarms(connection, live, served.version, settings.period, at // DAY)
        judged = performance(connection, served.baseline, settings.period, mature_at)
        young = too_young(connection, mature_at)
        reviewed = rulings(connection, mature_at)
        shadowed = shadow_summary(connection, live, shadow) if shadow else None
    alarms += score_alarms(live, periods) + performance_alarms(judged)
    for subject, fault in (("registry", served.fault), ("files", served.damage)):
        if fault:
            alarms.append(
                {
                    "kind": "registry",
                    "subject": subject,
                    "version": live.version.name,
                    "detail": fault,
                }
            )
    return {
        "version": live.version.name,
        "model": live.name,
        "cutoff": live.strategy.cutoff,
        "strategy": live.strategy.id,
        "alarms": alarms,
        **shares(Counter({name: int(n or 0) for name, n in zip(DECISIONS, totals, strict=True)})),
        "period": settings.period,
        "drift": [period_drift(live, period) for period in periods],
        "estimate": estimate(periods),
        "outcomes": {"horizon_days": horizon, "too_young": young, "models": judged},
        "reviews": reviewed,
        "shadow": shadowed,
    }
