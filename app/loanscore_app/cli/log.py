"""The commands under `loanscore log`."""

import sys
from collections.abc import Iterable
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, confirm

from loanscore.errors import InvalidSetting
from loanscore.files import remove_abandoned_drafts
from loanscore_app.cli import options
from loanscore_app.cli.help_pages import command_group
from loanscore_app.cli.log_access import (
    at_terms_lent,
    horizon_days,
    log_of,
    note_own,
    opened,
    retained_from,
    spoken,
)
from loanscore_app.cli.output import finish, note, say, say_json, table
from loanscore_app.cli.products import covers_all
from loanscore_app.errors import DamagedEntry
from loanscore_app.log.ids import DAY, iso_time, now, time_span

if TYPE_CHECKING:
    from loanscore_app.log.retention import Removed

commands = command_group("Export, replay, purge and erase logged decisions, and list who did so.")


@commands.command()
def export(
    out: Annotated[Path, Option("--out", "-o", help="A .csv, .tsv, .parquet or .jsonl file.")],
    since: options.Since = None,
    until: options.Until = None,
    models: options.Models = options.DEFAULT_MODELS,
) -> None:
    """Write the decisions, with their inputs, reviews and outcomes, to a file."""
    from loanscore_app.log.applications import as_they_stand
    from loanscore_app.log.export import export_decisions
    from loanscore_app.log.lookup import between

    with opened(models) as database:
        damaged: list[DamagedEntry] = []
        found = at_terms_lent(
            database, models, between(database, *time_span(since, until), damaged)
        )
        decisions = as_they_stand(database, (one.exported() for one in found))
        count = export_decisions(database, decisions, out, horizon_days=horizon_days(models))
        note_own(database, "export", what=f"{spoken(since, until)}, to {out}", count=count)
    say(f"Wrote {count:,} decisions to {out}.")
    finish(damaged)


@commands.command()
def replay(
    decision_id: Annotated[
        str | None, Argument(help="The id of one decision to replay. [default: all]")
    ] = None,
    since: options.Since = None,
    until: options.Until = None,
    models: options.Models = options.DEFAULT_MODELS,
) -> None:
    """Check that logged decisions still give the same answers. It exits with 1 if any differs."""
    from loanscore.registry.products import named_products
    from loanscore.registry.registry import Registry
    from loanscore_app.log import lookup
    from loanscore_app.log.replay import Replayed
    from loanscore_app.log.replay import replay as replay_all
    from loanscore_app.served_models import ServedModels

    decider_of = cache(ServedModels(Registry(models), None).decider_of)
    total = 0
    differing = 0
    mended = 0
    damaged: list[DamagedEntry] = []
    with opened(models) as database:
        parts: Iterable[Replayed]
        if decision_id:
            logged = lookup.find(database, decision_id)
            # One decision's answer is shown even if it agrees.
            parts = [Replayed(1, [logged.replayed(decider_of(logged.made_by))])]
        else:
            entries = lookup.entries_between(database, *time_span(since, until))
            parts = replay_all(entries, decider_of, damaged)
        for part in parts:
            total += part.decisions
            for answer in part.differing:
                say_json(answer)
                if "mended" in answer:
                    mended += 1
                elif not answer["agrees"]:
                    differing += 1
        note_own(database, "replay", what=decision_id or spoken(since, until), count=total)
    if not decision_id:
        say(f"Replayed {total:,} decisions, of which {differing:,} differ.")
        if mended:
            say(f"Of the rest, {mended:,} would get another answer now that a fault is mended.")
        if covers_all() and (others := named_products(Registry(models))):
            say(f"That was the default product. Give --product for each of: {', '.join(others)}.")
    finish(damaged)
    raise Exit(bool(differing))


@commands.command()
def purge(
    older_than: Annotated[
        float,
        Option(
            min=0,
            max=36_500,
            metavar="DAYS",
            help="Delete decisions that are older than this. Regulation B's 25 months need 793.",
        ),
    ],
    yes: Annotated[
        bool, Option("--yes", "-y", help="Purge within the retention period too.")
    ] = False,
    models: options.Models = options.DEFAULT_MODELS,
) -> None:
    """Delete old decisions and their loans, but for loans that are still open."""
    from loanscore_app.log import retention

    before = now() - int(older_than * DAY)
    with opened(models, all_products=covers_all()) as database:
        too_young = 0 if yes else retention.count_between(database, retained_from(), before)
        if too_young:
            _require_consent_to_purge(too_young)
        remove_abandoned_drafts(models)
        removed = retention.purge(database, before)
        note_own(database, "purge", what=f"before {iso_time(before)}", count=removed.count)
    say(f"Purged {_decisions(removed.count)}.")
    if removed.spared:
        say(f"Kept {_decisions(removed.spared)}, since a tape shows that the loan is still open.")
    for error in removed.damaged:
        note(f"{error.cause} It was purged too.")


def _require_consent_to_purge(count: int) -> None:
    from loanscore_app.settings import service_settings

    days = service_settings().retention_days
    warning = f"{count:,} of these decisions are within the retention period of {days:g} days."
    if not (sys.stdin.isatty() and confirm(f"{warning} Delete them too?")):
        raise InvalidSetting(f"Nothing was purged. {warning} To delete them, add --yes.")


@commands.command()
def erase(
    id: Annotated[str, Argument(help="The application's own id, or one decision's id.")],
    backup: Annotated[
        Path | None, Option(metavar="DIR", help="Erase in this backup, and not in the log.")
    ] = None,
    models: options.Models = options.DEFAULT_MODELS,
) -> None:
    """Erase every decision about one applicant."""
    from loanscore.registry.registry import Registry
    from loanscore_app.service.backups import erase_in_backup

    if backup:
        removed = erase_in_backup(backup, id, None if covers_all() else Registry(models).product)
    else:
        removed = _erase_in_log(models, id)
    say(f"Erased {_decisions(removed.count)}.")
    finish(removed.damaged)


def _erase_in_log(models: Path, identifier: str) -> "Removed":
    from loanscore_app.log import retention
    from loanscore_app.log.removals import has_purges_from

    remove_abandoned_drafts(models)
    with opened(models, all_products=covers_all()) as database:
        if has_purges_from(database, retained_from()):
            note(
                "Some decisions were purged within the retention period, and backups still hold "
                "those. To erase this applicant there too, run this command again with --backup "
                "DIR."
            )
        removed = retention.erase(database, identifier)
        note_own(database, "erase", what=" ".join(removed.decision_ids), count=removed.count)
    return removed


@commands.command()
def accesses(
    since: options.Since = None,
    until: options.Until = None,
    models: options.Models = options.DEFAULT_MODELS,
    json: options.Json = False,
) -> None:
    """List who read, exported, erased or purged what."""
    from loanscore_app.log.accesses import accesses_between

    with opened(models) as database:
        found = list(accesses_between(database, *time_span(since, until)))
    if json:
        return say_json(found)
    rows = [(a["at"], a["who"], a["action"], a["what"], f"{a['decisions']:,}") for a in found]
    return table("Accesses", ("When", "Who", "Did", "What", "Decisions"), rows, texts=4)


@commands.command()
def migrate(models: options.Models = options.DEFAULT_MODELS) -> None:
    """Make the log's tables, or bring them up to date. Running services carry on."""
    with closing(log_of(models, migrate=True)) as database, database.reading():
        say("The log is up to date.")


def _decisions(count: int) -> str:
    return "1 decision" if count == 1 else f"{count:,} decisions"
