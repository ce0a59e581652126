"""`log`."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from loanscore.errors import NotFound
from loanscore_app.cli import options as o
from loanscore_app.cli.output import say, say_json

if TYPE_CHECKING:
    from loanscore_app.log.database import Database

commands = Typer(
    help="Export, replay, purge and erase logged decisions.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
Since = Annotated[datetime | None, Option(help="From this time, in UTC.")]
Until = Annotated[datetime | None, Option(help="Before this time, in UTC.")]


@commands.command()
def export(
    out: Annotated[Path, Option("--out", "-o", help="A .csv, .tsv, .parquet or .jsonl file.")],
    since: Since = None,
    until: Until = None,
    models: o.Models = o.DEFAULT_MODELS,
) -> None:
    """Write the decisions, with their inputs and callers, to a file."""
    from loanscore_app.log.export import export_decisions

    with _opened(models) as database:
        say(f"Wrote {export_decisions(database, out, *_span(since, until)):,} decisions to {out}.")


@commands.command()
def replay(
    decision_id: Annotated[str | None, Argument(help="One decision. [default: all]")] = None,
    since: Since = None,
    until: Until = None,
    models: o.Models = o.DEFAULT_MODELS,
) -> None:
    """Score logged inputs again under their own versions. Exits with 1 if any differs."""
    from loanscore.registry.registry import Registry
    from loanscore_app.log import lookup
    from loanscore_app.service.served_models import ServedModels

    decider, total, differing = cache(ServedModels(Registry(models), None).decider), 0, 0
    with _opened(models) as database:
        chosen = [lookup.find(database, decision_id)] if decision_id else None
        for logged in chosen or lookup.between(database, *_span(since, until)):
            answer = logged.replayed(decider(*logged.made_by))
            total, differing = total + 1, differing + (not answer["agrees"])
            if chosen or not answer["agrees"]:
                say_json(answer)
    if not decision_id:
        say(f"Replayed {total:,} decisions, of which {differing:,} differ.")
    raise Exit(bool(differing))


@commands.command()
def purge(
    older_than: Annotated[
        float,
        Option(
            min=0, max=36_500, metavar="DAYS", help="Regulation B asks for 25 months: 762 days."
        ),
    ],
    models: o.Models = o.DEFAULT_MODELS,
) -> None:
    """Delete old decisions and their outcomes."""
    from loanscore_app.log import retention
    from loanscore_app.log.entries import DAY, now

    with _opened(models) as database:
        say(f"Purged {retention.purge(database, now() - int(older_than * DAY)):,} decisions.")


@commands.command()
def erase(
    id: Annotated[str, Argument(help="The application's own id, or one decision's id.")],
    models: o.Models = o.DEFAULT_MODELS,
) -> None:
    """Erase every decision about one applicant."""
    from loanscore_app.log import retention

    with _opened(models) as database:
        say(f"Erased {retention.erase(database, id):,} decisions.")


@contextmanager
def _opened(models: Path) -> Iterator["Database"]:
    from loanscore_app.log.database import Database
    from loanscore_app.settings import service_settings

    database = Database(service_settings(models=models).url)
    if database.file and not database.file.exists():
        raise NotFound(
            f"There is no log at {database.file}. Check --models or LOANSCORE_DATABASE_URL."
        )
    try:
        yield database
    finally:
        database.close()


def _span(since: datetime | None, until: datetime | None) -> tuple[int, int]:
    start, end = (
        time.replace(tzinfo=UTC)
        for time in (since or datetime(1970, 1, 1), until or datetime(2500, 1, 1))
    )
    return int(1000 * start.timestamp()), int(1000 * end.timestamp())
