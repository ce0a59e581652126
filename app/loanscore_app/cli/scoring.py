"""`score`."""

import gc
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from loanscore.errors import UnreadableTable
from loanscore_app.cli import options as o
from loanscore_app.cli.output import note

if TYPE_CHECKING:
    from loanscore.offline.file_scoring import FileScorer, Scored
    from loanscore.strategy.strategy import Strategy


@o.shared_options
def score(
    table: Annotated[Path, Argument(help="A table of applications, or a folder of them.")],
    out: Annotated[
        Path,
        Option("--out", "-o", help="A .csv, .tsv, .parquet, .jsonl or .xlsx file, or a folder."),
    ],
    reading: o.Reading,
    version: Annotated[str | None, Option(help="A version other than the live one.")] = None,
    model: o.Model = None,
    strategy: o.StrategyFile = None,
    reasons: Annotated[
        bool, Option("--reasons", help="Add up to four reasons to each row.")
    ] = False,
    carry: Annotated[
        list[str] | None, Option(metavar="COL", help="Copy a column into the scores. Repeatable.")
    ] = None,
    scheduler: o.Scheduler = None,
    config: o.Config = None,
    models: o.Models = o.DEFAULT_MODELS,
) -> None:
    """Score a file of applications. These answers are not logged as decisions."""
    gc.set_threshold(30_000)  # Loading the libraries makes many objects, and little garbage.

    from loanscore.offline.folder_scoring import folder_jobs
    from loanscore.registry.loading import load_from_registry

    chosen = None
    if strategy:
        chosen = load_from_registry(models, name=version).strategy_in(
            strategy, model, o.is_protected
        )
    job = _Job(
        models.resolve(),
        config and config.resolve(),
        version,
        model,
        chosen,
        reading,
        reasons,
        carry,
    )
    scorer = job.scorer()
    files = [(table, out)]
    if table.is_dir():
        found = folder_jobs(table, out, scorer.reading)
        files = found.files
        for passed_over in found.passed_over:
            note(f"Not scored: {passed_over}")
    if scheduler:
        from loanscore_training.cluster import on_cluster
        from loanscore_training.parallel import in_parallel

        # Named in full, so that a promotion meanwhile cannot change the model between files.
        decider = scorer.decider
        job = replace(
            job, version=decider.version.name, model=decider.name, strategy=decider.strategy
        )
        with on_cluster(scheduler):
            results = in_parallel(job.run, [(a.resolve(), b.resolve()) for a, b in files])
    else:
        results = [scorer.score(*pair) for pair in files]
    _report(results, out)


@dataclass(frozen=True)
class _Job:
    """All that a worker on another machine needs in order to score a file as this one would."""

    models: Path
    config: Path | None
    version: str | None
    model: str | None
    strategy: "Strategy | None"
    reading: o.Reading
    reasons: bool
    carry: list[str] | None

    def scorer(self) -> "FileScorer":
        from loanscore.offline.file_scoring import FileScorer
        from loanscore.registry.loading import load_from_registry

        loaded = load_from_registry(self.models, name=self.version, config=self.config)
        decider = loaded.decider(self.model, self.strategy)
        return FileScorer(decider, self.reading.options(), self.reasons, tuple(self.carry or ()))

    def run(self, table: Path, out: Path) -> "Scored":
        return self.scorer().score(table, out)


def _report(results: list["Scored"], out: Path) -> None:
    from loanscore.schema.identifiers import HOW_TO_GIVE

    counts = sum((result.counts for result in results), Counter[str]())
    first_error = next((result.first_error for result in results if result.first_error), None)
    if first_error and counts["error"] == counts.total():
        raise UnreadableTable(f"No row could be scored. {first_error}")
    note(
        f"Wrote {counts.total():,} rows to {out}: {counts['approve']:,} approved, "
        f"{counts['decline']:,} declined, {counts['refer']:,} referred."
    )
    if skipped := sum(result.skipped for result in results):
        note(f"Skipped {skipped:,} rows:")
    for result in results:
        for part in result.left_out:
            note(f"  {part.rows:,}: {part.sentence(result.source)}")
    if without_id := sum(result.without_id for result in results):
        note(f"{without_id:,} rows have no id, and are known only by their line. {HOW_TO_GIVE}")
    if first_error:
        note(
            f"{counts['error']:,} rows carry an error in place of a decision. The first: "
            f"{first_error}"
        )
    for result in results:
        for warning in result.warnings:
            note(f"Warning: {warning}")
