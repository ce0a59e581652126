"""The command `score`."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from loanscore.errors import UnreadableTable
from loanscore_app.cli import options
from loanscore_app.cli.option_groups import Reading, with_option_groups
from loanscore_app.cli.output import note

if TYPE_CHECKING:
    from loanscore.deciding.decider import Decider
    from loanscore.offline.file_scoring import FileScorer, Scored
    from loanscore.strategy.strategy import Strategy


@with_option_groups
def score(
    table: Annotated[Path, Argument(help="A table of applications, or a folder of them.")],
    out: Annotated[
        Path,
        Option("--out", "-o", help="A .csv, .tsv, .parquet, .jsonl or .xlsx file, or a folder."),
    ],
    reading: Reading,
    lists: options.Lists = None,
    version: options.OtherVersion = None,
    model: options.Model = None,
    strategy: options.StrategyFile = None,
    reasons: Annotated[
        bool, Option("--reasons", help="Add up to four reasons to each row.")
    ] = False,
    derived: Annotated[
        bool, Option("--derived", help="Add each derived input's value, which an export needs.")
    ] = False,
    carry: Annotated[
        list[str] | None, Option(metavar="COL", help="Copy a column into the scores. Repeatable.")
    ] = None,
    scheduler: options.Scheduler = None,
    config: options.Config = None,
    models: options.Models = options.DEFAULT_MODELS,
) -> None:
    """Score a file of applications. These answers are not logged as decisions."""
    from loanscore.registry.loading import load_from_registry
    from loanscore.registry.registry import Registry

    chosen_strategy = None
    if strategy:
        loaded = load_from_registry(models, name=version)
        chosen_strategy = loaded.strategy_in(strategy, model)
    job = _Job(
        models=models.resolve(),
        config=config.resolve() if config else None,
        version=version,
        model=model,
        strategy=chosen_strategy,
        reading=reading,
        reasons=reasons,
        derived=derived,
        carry=tuple(carry or ()),
    )
    decider = job.decider()
    if not (version or model or strategy) and Registry(models).promotions().test:
        note("A test is running, but only in the service. This scores every row by what is live.")
    list_files = options.needed_list_files(lists, [decider.schema])
    job = replace(job, lists={name: file.absolute() for name, file in list_files.items()})
    scorer = job.scorer(decider)
    if derived and not decider.schema.derived:
        note("--derived adds nothing, since this version has no derived input.")

    files = _files_to_score(table, out, scorer)
    if scheduler:
        results = _score_on_cluster(job.pinned_to(decider), files, scheduler)
    else:
        results = [scorer.score(source, target) for source, target in files]
    _report(results, out)


@dataclass(frozen=True, kw_only=True)
class _Job:
    """All that a worker on another machine needs in order to score a file as this one would."""

    models: Path
    config: Path | None
    version: str | None
    model: str | None
    strategy: "Strategy | None"
    reading: Reading
    reasons: bool
    derived: bool
    carry: tuple[str, ...]
    lists: dict[str, Path] = field(default_factory=dict)

    def decider(self) -> "Decider":
        from loanscore.registry.loading import load_from_registry

        loaded = load_from_registry(self.models, name=self.version, config=self.config)
        return loaded.decider(self.model, self.strategy)

    def scorer(self, decider: "Decider") -> "FileScorer":
        from loanscore.offline.file_scoring import FileScorer

        return FileScorer(
            decider,
            self.reading.options(),
            reasons=self.reasons,
            derived=self.derived,
            carry=self.carry,
            lists=self.lists,
        )

    def pinned_to(self, decider: "Decider") -> "_Job":
        """Name the model in full, so that a promotion meanwhile cannot change it between files."""
        return replace(
            self, version=decider.version.name, model=decider.name, strategy=decider.strategy
        )

    def run_on_worker(self, table: Path, out: Path) -> "Scored":
        return self.scorer(self.decider()).score(table, out)


def _files_to_score(table: Path, out: Path, scorer: "FileScorer") -> list[tuple[Path, Path]]:
    """Give each file of applications, with the file into which its scores go."""
    from loanscore.offline.folder_scoring import folder_jobs

    if not table.is_dir():
        return [(table, out)]
    found = folder_jobs(table, out, scorer.reading, scorer.lists)
    for passed_over in found.passed_over:
        note(f"Not scored: {passed_over}")
    return found.files


def _score_on_cluster(job: _Job, files: list[tuple[Path, Path]], scheduler: str) -> list["Scored"]:
    from loanscore_training.cluster import on_cluster
    from loanscore_training.parallel import in_parallel

    # A worker's own folder may be another than this one.
    full_paths = [(source.resolve(), target.resolve()) for source, target in files]
    with on_cluster(scheduler):
        return in_parallel(job.run_on_worker, full_paths)


def _report(results: list["Scored"], out: Path) -> None:
    from loanscore.schema.identifiers import HOW_TO_GIVE

    counts = sum((result.counts for result in results), Counter[str]())
    errors = (result.first_error for result in results if result.first_error)
    first_error = next(errors, None)
    if first_error and counts["error"] == counts.total():
        raise UnreadableTable(f"No row could be scored. {first_error}")
    note(
        f"Wrote {_rows(counts.total())} to {out}: {counts['approve']:,} approved, "
        f"{counts['decline']:,} declined, {counts['refer']:,} referred."
    )

    skipped = sum(result.skipped for result in results)
    if skipped:
        note(f"Skipped {_rows(skipped)}:")
    for result in results:
        for part in result.left_out:
            note(f"  {part.rows:,}: {part.sentence(result.source)}")

    _report_lists(results)

    without_id = sum(result.without_id for result in results)
    if without_id:
        have_no_id = (
            "has no id, and is known only by its"
            if without_id == 1
            else "have no id, and are known only by their"
        )
        note(f"{_rows(without_id)} {have_no_id} line. {HOW_TO_GIVE}")
    if first_error:
        carry = "carries" if counts["error"] == 1 else "carry"
        note(
            f"{_rows(counts['error'])} {carry} an error in place of a decision. "
            f"The first: {first_error}"
        )
    for result in results:
        for warning in result.warnings:
            note(f"Warning: {warning}")


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"


def _report_lists(results: list["Scored"]) -> None:
    from loanscore.offline.given_lists import RecordCounts

    # Every file is scored with the same lists.
    first = results[0]
    for name in first.records:
        total = sum((result.records[name] for result in results), RecordCounts())
        note(total.account(name))
    for sentence in first.left_out_of_lists:
        note(sentence)
