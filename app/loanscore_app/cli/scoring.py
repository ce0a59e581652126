"""`score`."""

import gc
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from loanscore.errors import UnreadableTable
from loanscore_app.cli import options as o
from loanscore_app.cli.output import note

if TYPE_CHECKING:
    from loanscore.deciding.file_scoring import Scored
    from loanscore.deciding.strategy import Strategy
    from loanscore.tables.sheet import ReadOptions


@o.shared_options
def score(
    table: Annotated[Path, Argument(help="A table of applications, or a folder of them.")],
    out: Annotated[
        Path, Option("--out", "-o", help="A .csv, .tsv, .parquet or .jsonl file, or a folder.")
    ],
    reading: o.Reading,
    version: Annotated[str | None, Option(help="A version other than the live one.")] = None,
    model: o.Model = None,
    reasons: Annotated[
        bool, Option("--reasons", help="Add up to four reasons to each row.")
    ] = False,
    scheduler: o.Scheduler = None,
    config: o.Config = None,
    models: o.Models = o.DEFAULT_MODELS,
) -> None:
    """Score a file of applications. These answers are not logged as decisions."""
    gc.set_threshold(30_000)  # Loading the libraries makes many objects, and little garbage.

    from loanscore.deciding.file_scoring import folder_jobs, score_file
    from loanscore.registry.loading import load_from_registry

    decider = load_from_registry(models, name=version, config=config).decider(model)
    options = reading.options()
    jobs = folder_jobs(table, out) if table.is_dir() else [(table, out)]
    if scheduler:
        from loanscore_training.cluster import on_cluster
        from loanscore_training.parallel import in_parallel

        # Named in full, so that a promotion meanwhile cannot change the model between files.
        choice = (
            models.resolve(),
            config and config.resolve(),
            decider.version.name,
            decider.name,
            decider.strategy,
        )
        with on_cluster(scheduler):
            calls = [
                (*choice, source.resolve(), target.resolve(), options, reasons)
                for source, target in jobs
            ]
            results = in_parallel(_score_elsewhere, calls)
    else:
        results = [score_file(decider, *job, options, reasons=reasons) for job in jobs]
    counts = sum((result.counts for result in results), Counter[str]())
    first_error = next((result.first_error for result in results if result.first_error), None)
    if first_error and counts["error"] == counts.total():
        raise UnreadableTable(f"No row could be scored. {first_error}")
    note(
        f"Wrote {counts.total():,} rows to {out}: {counts['approve']:,} approved, "
        f"{counts['decline']:,} declined, {counts['refer']:,} referred."
    )
    if first_error:
        note(
            f"{counts['error']:,} rows carry an error in place of a decision. The first: "
            f"{first_error}"
        )


def _score_elsewhere(
    models: Path,
    config: Path | None,
    version: str,
    model: str,
    strategy: "Strategy",
    table: Path,
    out: Path,
    options: "ReadOptions",
    reasons: bool,
) -> "Scored":
    from loanscore.deciding.file_scoring import score_file
    from loanscore.registry.loading import load_from_registry

    decider = load_from_registry(models, name=version, config=config).decider(model, strategy)
    return score_file(decider, table, out, options, reasons=reasons)
