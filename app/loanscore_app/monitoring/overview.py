"""All that `/monitoring` shows, from which the Prometheus series are made too."""

from collections import Counter
from typing import Any

import sqlalchemy as sa

from loanscore.deciding.screen import DECISIONS
from loanscore_app.log.database import Database
from loanscore_app.log.entries import DAY
from loanscore_app.log.tables import tallies
from loanscore_app.monitoring.drift import drift_alarms, drift_by_period, shares
from loanscore_app.monitoring.performance import performance, performance_alarms
from loanscore_app.monitoring.shadow import shadow_summary
from loanscore_app.service.served_models import Lineup
from loanscore_app.settings import ServiceSettings


def overview(
    database: Database, lineup: Lineup, settings: ServiceSettings, at: int
) -> dict[str, Any]:
    live, shadow = lineup.live, lineup.shadow
    mature_at = at - int(settings.horizon_days * DAY)
    with database.reading() as connection:
        totals = connection.execute(
            sa.select(*(sa.func.sum(tallies.c[n]) for n in DECISIONS))
        ).one()
        periods = drift_by_period(connection, live, settings.period, at // DAY)
        judged = performance(connection, lineup.baseline, settings.period, mature_at)
        shadowed = shadow_summary(connection, live, shadow) if shadow else None
    alarms = drift_alarms(periods) + performance_alarms(judged["models"])
    if lineup.fault:
        alarms.append({"kind": "registry", "subject": "registry", "detail": lineup.fault})
    return {
        "version": live.version.name,
        "model": live.name,
        "cutoff": live.cutoff,
        "alarms": alarms,
        **shares(Counter({name: int(n or 0) for name, n in zip(DECISIONS, totals, strict=True)})),
        "period": settings.period,
        "drift": periods,
        "outcomes": {"horizon_days": settings.horizon_days, **judged},
        "shadow": shadowed,
    }
