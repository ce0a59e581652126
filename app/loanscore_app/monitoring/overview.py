"""All that `/monitoring` shows, from which the Prometheus series are made too."""

import sqlalchemy as sa

from loanscore.strategy.strategy import DECISIONS
from loanscore_app.log.database import Database
from loanscore_app.log.ids import DAY
from loanscore_app.log.tables import tallies
from loanscore_app.monitoring.drift import DriftCheck, shares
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
from loanscore_app.monitoring.windows import periods_of, recent_traffic
from loanscore_app.served_models import ServedModels
from loanscore_app.settings import ServiceSettings


class Overview(DecisionCounts):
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
        traffic = recent_traffic(connection, settings.period, at // DAY)
        judged = performance(connection, served.baseline, settings.period, mature_at)
        young = too_young(connection, mature_at)
        reviewed = rulings(connection, mature_at)
        shadowed = shadow_summary(connection, live, shadow) if shadow else None
    drift, yardstick = DriftCheck(traffic, served.yardstick), served.yardstick(live.version.name)
    alarms = drift.alarms(yardstick) + performance_alarms(judged)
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
        **shares([int(total or 0) for total in totals]),
        "period": settings.period,
        "drift": drift.periods(yardstick),
        "latest_drift": drift.latest(),
        "estimate": estimate(periods_of(traffic, live.version.name, live.name)),
        "outcomes": {"horizon_days": horizon, "too_young": young, "models": judged},
        "reviews": reviewed,
        "shadow": shadowed,
    }
