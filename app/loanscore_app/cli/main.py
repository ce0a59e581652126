"""The `loanscore` command."""

import gc
import os
import sys

import typer

from loanscore.errors import LoanscoreError
from loanscore.messages import Interface, worded
from loanscore_app.cli import (
    alternatives,
    backtesting,
    backups,
    comparing,
    exporting,
    keys,
    log,
    promoting,
    recalibrating,
    reproducing,
    scoring,
    serving,
    training,
)
from loanscore_app.cli.output import note

_COMMANDS = (
    serving.demo,
    training.train,
    training.audit,
    scoring.score,
    serving.serve,
    promoting.versions,
    promoting.promote,
    promoting.rollback,
    promoting.shadow,
    backtesting.backtest,
    comparing.compare,
    recalibrating.recalibrate,
    alternatives.alternatives,
    exporting.export,
    backups.backup,
    backups.restore,
)
"""`--help` lists them in this order."""
_EXIT_CODE_OF_A_MISTAKE = 2

cli = typer.Typer(
    help="Train, audit and serve loan-default models. To see it work: loanscore demo",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in _COMMANDS:
    cli.command()(command)
cli.add_typer(reproducing.commands, name="reproduce")
cli.add_typer(keys.commands, name="keys")
cli.add_typer(log.commands, name="log")


def main() -> None:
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
