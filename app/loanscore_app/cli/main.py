"""The `loanscore` command."""

import gc
import os
import sys

import typer

from loanscore.errors import LoanscoreError
from loanscore.messages import Interface, worded
from loanscore_app.cli import (
    backtesting,
    backups,
    comparing,
    exporting,
    keys,
    log,
    promoting,
    refining,
    reproducing,
    scoring,
    serving,
    training,
)
from loanscore_app.cli.output import note

cli = typer.Typer(
    help="Train, audit and serve loan-default models. To see it work: loanscore demo",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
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
    refining.recalibrate,
    refining.alternatives,
    exporting.export,
    backups.backup,
    backups.restore,
):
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
        sys.exit(2)
    except OSError as error:
        # A full disk or a closed folder is no bug either.
        note(f"Error: {error}")
        sys.exit(2)
    finally:
        gc.freeze()  # Skips the garbage collection at exit, which takes a fifth of a second.
