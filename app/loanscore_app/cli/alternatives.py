"""The command `alternatives`."""

import shlex
import sys
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Option

from loanscore_app.cli import options
from loanscore_app.cli.option_groups import Data, Reading, settings_from, with_option_groups
from loanscore_app.cli.output import progress, say, say_json, table
from loanscore_app.cli.training import inheritable

if TYPE_CHECKING:
    from loanscore_training.evaluation.alternatives import Alternatives, Candidate

_NOT_FOR_TRAIN = ("--max-auc-loss", "--use-protected")
"""These options, and their values, are left out of the `train` command that is suggested."""


@with_option_groups
def alternatives(
    loans: options.Table,
    data: Data,
    reading: Reading,
    max_auc_loss: Annotated[
        float,
        Option(min=0, max=0.5, help="The most accuracy, in AUC, that a fairer model may lose."),
    ] = 0.03,
    approval_rate: Annotated[
        float | None,
        Option(
            help="Compare all the models at this approval rate. [default: the share of good loans]"
        ),
    ] = None,
    test: options.Test = None,
    lists: options.Lists = None,
    fresh: options.Fresh = False,
    config: options.Config = None,
    models: options.Models = options.DEFAULT_MODELS,
    json: options.Json = False,
) -> None:
    """Search for a less discriminatory model, by dropping inputs and changing the model."""
    # A bad setting is refused before the slow imports.
    settings = settings_from(config, data, reading, approval_rate=approval_rate)

    from loanscore_training.data.book import open_book
    from loanscore_training.data.sources import read_sources
    from loanscore_training.evaluation.alternatives import alternatives as search
    from loanscore_training.inheritance import inherit

    sources = read_sources(settings, loans, test, lists=options.list_files(lists))
    settings, _ = inherit(settings, inheritable(models, fresh=fresh), sources.loans)
    book = open_book(sources.loans, settings, sources.test)
    found = search(book, max_auc_loss, progress())

    command = _train_command(found.chosen) if found.chosen else None
    if json:
        say_json(asdict(found) | {"command": command})
    else:
        _show(found, command)


def _train_command(chosen: "Candidate") -> str:
    """Give the command that trains the chosen candidate."""
    words = ["loanscore", "train", *_own_arguments_for_train()]
    for name in chosen.dropped:
        # Each protected column has an impact ratio. `train` withholds those without being told.
        if name not in chosen.ratios:
            words += ["--exclude", name]
    words += ["--champion", chosen.model]
    return shlex.join(words)


def _own_arguments_for_train() -> list[str]:
    """Give what follows `loanscore alternatives`, without what `train` should not be given."""
    kept = []
    words = iter(sys.argv[2:])
    for word in words:
        name, _, _ = word.partition("=")
        if word in _NOT_FOR_TRAIN:
            # The next word is the option's value.
            next(words)
        elif name not in _NOT_FOR_TRAIN and not word.startswith("--json"):
            kept.append(word)
    return kept


def _show(found: "Alternatives", command: str | None) -> None:
    title = f"AUC and impact ratios, out of fold, approving {found.approval_rate:.0%}"
    _show_candidates(title, found.candidates)

    confirmation = found.confirmation
    if not confirmation:
        say("\nNone is clearly less discriminatory within --max-auc-loss.")
        return
    title = f"The choice, on {confirmation.rows:,} rows that the search never saw"
    _show_candidates(title, [confirmation.present, confirmation.chosen])
    verdict = "confirm" if confirmation.confirmed else "cannot confirm"
    say(f"\nThose rows {verdict} that it is less discriminatory. To train it:\n{command}")


def _show_candidates(title: str, candidates: list["Candidate"]) -> None:
    rows = []
    for candidate in candidates:
        figures = [f"{value:.3f}" for value in (candidate.auc, *candidate.ratios.values())]
        rows.append([candidate.model, ", ".join(candidate.dropped), *figures])
    protected_columns = list(candidates[0].ratios)
    table(title, ["Model", "Without", "AUC", *protected_columns], rows, texts=2)
