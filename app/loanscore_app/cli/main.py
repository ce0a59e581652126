"""The `loanscore` command."""

import gc
import os
import sys
from collections.abc import Callable

from loanscore.errors import LoanscoreError
from loanscore.messages import Interface, worded
from loanscore_app.cli import (
    alternatives,
    approvals,
    backtesting,
    backups,
    comparing,
    exporting,
    forecasting,
    keys,
    loans,
    log,
    products,
    promoting,
    recalibrating,
    reproducing,
    scoring,
    serving,
    simulating,
    training,
)
from loanscore_app.cli.help_pages import Command, command_group
from loanscore_app.cli.output import note

_COMMANDS_BY_JOB: dict[str, list[Callable[..., None]]] = {
    "Try it out": [serving.demo, simulating.simulate],
    "Build a model": [
        training.audit,
        training.train,
        comparing.compare,
        alternatives.alternatives,
        recalibrating.recalibrate,
    ],
    "Decide applications": [serving.serve, scoring.score, exporting.export],
    "Change what is live": [
        promoting.versions,
        backtesting.backtest,
        promoting.shadow,
        promoting.promote,
        promoting.rollback,
    ],
    "Look after the service": [
        forecasting.forecast,
        products.products,
        backups.backup,
        backups.restore,
    ],
}
"""`--help` lists them in this order."""
_EXIT_CODE_OF_A_MISTAKE = 2
_OBJECTS_BETWEEN_COLLECTIONS = 30_000
"""Loading the libraries makes many objects and little garbage, so collecting often is a waste."""

cli = command_group(
    "Train a model on past loans, and serve it to decide new applications. "
    "To see it work, run `loanscore demo`. For one command's options, run "
    "`loanscore COMMAND --help`."
)
for job, commands in _COMMANDS_BY_JOB.items():
    for command in commands:
        cli.command(cls=Command, rich_help_panel=job)(command)
cli.add_typer(approvals.commands, name="approvals", rich_help_panel="Change what is live")
cli.add_typer(keys.commands, name="keys", rich_help_panel="Look after the service")
cli.add_typer(loans.commands, name="loans", rich_help_panel="Look after the service")
cli.add_typer(log.commands, name="log", rich_help_panel="Look after the service")
cli.add_typer(reproducing.commands, name="reproduce", rich_help_panel="Check the research")

for group in (cli, *(added.typer_instance for added in cli.registered_groups)):
    for registered in group.registered_commands if group else ():
        if registered.callback:
            registered.callback = products.with_product(registered.callback)


def main() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # Kubernetes gives each pod the address of a service named loanscore, under this very name.
    if "://" in os.environ.get("LOANSCORE_PORT", ""):
        del os.environ["LOANSCORE_PORT"]
    try:
        cli(prog_name="loanscore")
    except LoanscoreError as error:
        note(f"Error: {worded(error.message, Interface.COMMAND)}")
        sys.exit(_EXIT_CODE_OF_A_MISTAKE)
    except OSError as error:
        # A full disk or a closed folder is no bug either, and needs no traceback.
        note(f"Error: {error}")
        sys.exit(_EXIT_CODE_OF_A_MISTAKE)
    finally:
        # This skips the garbage collection at exit, which takes a fifth of a second.
        gc.freeze()
