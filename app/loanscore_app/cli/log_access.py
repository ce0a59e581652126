"""How a command opens the log, reads loans from it, and records that it has done so."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from loanscore.errors import LoanscoreError, NotFound
from loanscore_app.cli.output import note
from loanscore_app.log.ids import DAY, now

if TYPE_CHECKING:
    from loanscore.deciding.decider import Decider
    from loanscore_app.log.as_lent import AsLent
    from loanscore_app.log.database import Database
    from loanscore_app.log.logged import Logged, MadeBy


def log_of(models: Path, *, migrate: bool | None = None, all_products: bool = False) -> "Database":
    """The log of the product whose registry is `models`, or else the whole log."""
    from loanscore.registry.registry import Registry
    from loanscore_app.log.database import Database
    from loanscore_app.settings import service_settings

    settings = service_settings(models=models)
    database = Database(settings.url, migrate=settings.migrate if migrate is None else migrate)
    return database if all_products else database.of(Registry(models).product)


def note_own(database: "Database", action: str, *, what: str, count: int) -> None:
    """Record what the person at this terminal did."""
    from loanscore.registry.history import login
    from loanscore_app.log.accesses import note_access

    who = os.environ.get("SUDO_USER") or login()
    note_access(database, f"{who} (command)", action, what=what, count=count)


@contextmanager
def opened(models: Path, *, all_products: bool = False) -> Iterator["Database"]:
    with closing(log_of(models, all_products=all_products)) as database:
        if not database.exists:
            raise NotFound(
                f"There is no log at {database.file}. Check --models or LOANSCORE_DATABASE_URL."
            )
        yield database


def at_terms_lent(
    database: "Database", models: Path, found: Iterator["Logged"]
) -> Iterator["AsLent"]:
    from loanscore.registry.registry import Registry
    from loanscore_app.log.as_lent import as_lent
    from loanscore_app.served_models import ServedModels

    served = ServedModels(Registry(models), None)

    def decider_of(made_by: "MadeBy") -> "Decider | None":
        try:
            return served.decider_of(made_by)
        except LoanscoreError as error:
            note(f"The loans of {made_by.version} keep the terms that were asked for. {error}")
            return None

    return as_lent(database, found, decider_of)


def horizon_days(models: Path) -> float:
    """The age from which monitoring judges a loan."""
    from loanscore.horizon import USUAL_DAYS
    from loanscore.registry.registry import Registry
    from loanscore.registry.storage import description_of
    from loanscore_app.settings import service_settings

    settings, registry = service_settings(), Registry(models)
    with suppress(LoanscoreError):
        if live := description_of(registry, registry.live()):
            return settings.horizon(live.summary.horizon_days)
    # The decisions must still be exported when the registry is lost, or is somewhere else.
    days = settings.horizon(USUAL_DAYS)
    note(f"The live version cannot be read, so the horizon is {days:g} days.")
    return days


def retained_from() -> int:
    """The time from which decisions are still within the retention period."""
    from loanscore_app.settings import service_settings

    return now() - int(service_settings().retention_days * DAY)


def spoken(since: datetime | None, until: datetime | None) -> str:
    return f"from {since or 'the first'} until {until or 'now'}"
