"""`backup` and `restore`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from loanscore.errors import NotFound
from loanscore_app.cli import options
from loanscore_app.cli.log_access import log_of, note_own, retained_from
from loanscore_app.cli.output import finish, note, say
from loanscore_app.cli.products import covers_all
from loanscore_app.errors import LogUnavailable

Folder = Annotated[Path, Argument(metavar="DIR", help="The backup's folder.")]


def backup(folder: Folder, models: options.Models = options.DEFAULT_MODELS) -> None:
    """Copy the registry and the log into a folder. It is safe while serving."""
    from loanscore.registry.products import all_products
    from loanscore.registry.registry import Registry
    from loanscore_app.service.backups import back_up

    registry = Registry(models)
    with closing(log_of(models, migrate=False, all_products=covers_all())) as database:
        logged = database.exists
        if not (logged or any(product.names() for product in all_products(registry))):
            raise NotFound(f"{models} holds no version and no log. Check --models.")
        copied = back_up(registry, database, folder, retained_from=retained_from())
        say(
            f"Backed up {copied.decisions:,} decisions and {copied.files.versions} new versions "
            f"to {folder}."
        )
        try:
            if logged:
                note_own(database, "backup", what=f"to {folder}", count=copied.decisions)
        except LogUnavailable as error:
            note(f"The backup is whole, but the log has no record of it. {error}")
    finish(copied.faults)


def restore(
    folder: Folder,
    overwrite: Annotated[
        bool,
        Option(
            "--overwrite",
            help="Also replace your present promotions, keys and wording with the backup's.",
        ),
    ] = False,
    undo_purges: Annotated[
        bool,
        Option(
            "--undo-purges",
            help="Also bring back any purged decisions that the backup still holds.",
        ),
    ] = False,
    models: options.Models = options.DEFAULT_MODELS,
) -> None:
    """Bring back lost versions and decisions from a backup. It is safe while serving."""
    from loanscore.registry.registry import Registry
    from loanscore_app.service import backups

    with closing(log_of(models, all_products=covers_all())) as database:
        copied = backups.restore(
            folder, Registry(models), database, overwrite=overwrite, undo_purges=undo_purges
        )
        note_own(database, "restore", what=f"from {folder}", count=copied.decisions)
    files = copied.files
    restored = [f"{copied.decisions:,} decisions", f"{files.versions} versions", *files.written]
    say(f"Restored {', '.join(restored)}.")
    if files.kept:
        kept = ", ".join(files.kept)
        say(
            f"These differ from the backup's copies, and were left as they are: {kept}. To "
            "replace them, add --overwrite."
        )
    finish(copied.faults)
