"""The command `simulate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from loanscore_app.cli.output import say

_MOST_ROWS = 5_000_000


def simulate(
    out: Annotated[
        Path, Argument(metavar="FILE", help="The file to write: .csv, .xlsx, .parquet or .jsonl.")
    ],
    rows: Annotated[
        int, Option(metavar="N", min=1, max=_MOST_ROWS, help="How many loans to make up.")
    ] = 4000,
    seed: Annotated[
        int, Option(metavar="N", min=0, help="Another number gives other loans, with other ids.")
    ] = 0,
    earlier_loans: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="Also write the borrowers' earlier loans, to give as a --list."
        ),
    ] = None,
) -> None:
    """Write a table of made-up loans, to try the other commands on."""
    import pyarrow as pa

    from loanscore.errors import InvalidSetting
    from loanscore.tables.writing import write_table
    from loanscore_training.data import simulated_lists, simulation

    # The tutorial's file is called loans.csv, and so may a lender's real one be.
    for file in (out, earlier_loans):
        if file and file.exists():
            raise InvalidSetting(f"{file} exists already. Choose another name, or remove it first.")
    if earlier_loans and earlier_loans.resolve() == out.resolve():
        raise InvalidSetting(f"--earlier-loans: the loans go to {out}. Choose another name.")

    loans = simulation.simulate(rows, seed=seed).table
    write_table([pa.Table.from_pandas(loans, preserve_index=False)], out)
    defaults = int(loans[simulation.TARGET].sum())
    say(f"Wrote {rows:,} simulated loans to {out}. {defaults:,} of them defaulted.")

    if earlier_loans:
        records = simulated_lists.earlier_loans(loans, seed=seed)
        write_table([pa.Table.from_pandas(records, preserve_index=False)], earlier_loans)
        say(f"Wrote {len(records):,} other loans of the same borrowers to {earlier_loans}.")
