"""The commands under `loanscore loans`."""

import gc
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit

from loanscore_app.cli import options
from loanscore_app.cli.help_pages import command_group
from loanscore_app.cli.log_access import opened
from loanscore_app.cli.option_groups import Reading, with_option_groups
from loanscore_app.cli.output import note, note_left_out, say, say_json

if TYPE_CHECKING:
    from loanscore.tables.sheet import Sheet
    from loanscore_app.log.loans.loading import Loaded

commands = command_group("Tell the log how your loans are being repaid.")
_MOST_SHOWN = 20
_OBJECTS_BETWEEN_COLLECTIONS = 100_000
"""A load makes an object for each row, and no cycles, so collecting often is a waste."""


@commands.command()
@with_option_groups
def load(
    tape: Annotated[Path, Argument(help="A table with a row for each loan and month.")],
    reading: Reading,
    config: options.Config = None,
    models: options.Models = options.DEFAULT_MODELS,
    json: options.Json = False,
) -> None:
    """Load a tape into the log. It exits with 1 if any row is rejected."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)

    from loanscore.messages import Interface
    from loanscore.registry.registry import Registry
    from loanscore.tables.reading import read_blocks
    from loanscore_app.log.loans.loading import load_tape
    from loanscore_app.served_models import ServedModels

    served = ServedModels(Registry(models), config)
    settings = served.tape_settings()
    blocks = read_blocks(tape, reading.options(expected=settings.expected))
    with opened(models) as database:
        loaded = load_tape(
            database,
            _noting_what_is_left_out(blocks),
            settings,
            decider_of=served.decider_of,
            interface=Interface.COMMAND,
        )
    if json:
        say_json(loaded)
    else:
        _report(loaded)
    raise Exit(bool(loaded["rejected"]))


def _noting_what_is_left_out(blocks: Iterable["Sheet"]) -> Iterator["Sheet"]:
    for block in blocks:
        note_left_out(block)
        yield block


def _report(loaded: "Loaded") -> None:
    recorded, rejected = loaded["recorded"], loaded["rejected_count"]
    say(f"Recorded {recorded:,} {'row' if recorded == 1 else 'rows'}, and rejected {rejected:,}.")
    for row in loaded["rejected"][:_MOST_SHOWN]:
        note(f"Line {row['line']}: {row['error']}")
    if rejected > _MOST_SHOWN:
        note(f"With --json, the first {len(loaded['rejected']):,} rejected rows are listed.")
    for sentence in loaded["notes"]:
        note(sentence)
