"""Groups of options. A command takes a whole group as one parameter."""

import inspect
from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

from typer import Option

from loanscore_app.cli import options

if TYPE_CHECKING:
    from loanscore.tables.sheet import ReadOptions
    from loanscore_training.settings import Settings


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each parameter that is one of the groups below as the options that it holds."""
    groups: dict[str, Any] = {}
    parameters: list[inspect.Parameter] = []
    for parameter in inspect.signature(command, eval_str=True).parameters.values():
        if is_dataclass(parameter.annotation):
            groups[parameter.name] = parameter.annotation
            parameters += _options_in(parameter.annotation)
        else:
            parameters.append(parameter)

    @wraps(command)
    def run(**given: Any) -> None:
        for name, group in groups.items():
            members = {field.name: given.pop(field.name) for field in fields(group)}
            given[name] = group(**members)
        command(**given)

    # Only among keywords may a parameter with no default follow one that has a default.
    keywords = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in parameters]
    run.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in keywords}
    return run


def _options_in(group: Any) -> list[inspect.Parameter]:
    """A group's options, each under the section of `--help` that the group's docstring names."""
    parameters = []
    for parameter in inspect.signature(group).parameters.values():
        value_type, shared_option = get_args(parameter.annotation)
        option = copy(shared_option)
        option.rich_help_panel = group.__doc__.removesuffix(".")
        parameters.append(parameter.replace(annotation=Annotated[value_type, option]))
    return parameters


def _column(about: str) -> Any:
    """Make an option whose value is the name of a column."""
    return Option(metavar="COL", help=about)


_History = Annotated[
    str | None,
    Option(
        metavar="TAPE",
        help="A table with a row for each loan in each month. It gives the outcomes, in place of "
        "--target.",
    ),
]


@dataclass(frozen=True)
class Tape:
    """Outcomes from a tape."""

    history: _History = None
    id: Annotated[
        str | None, _column("The table's column with the tape's ids. [default: as in training]")
    ] = None


@dataclass(frozen=True)
class Data:
    """What the table means."""

    target: Annotated[str | None, _column("The column that says how each loan ended.")] = None
    bad: Annotated[
        list[str] | None,
        Option(metavar="VALUE", help="A value of the target that means a default. Repeatable."),
    ] = None
    good: Annotated[
        list[str] | None,
        Option(metavar="VALUE", help="A value of the target that means a repaid loan. Repeatable."),
    ] = None
    id: Annotated[
        str | None,
        _column("The column of ids. Rows with one id are never split between training and test."),
    ] = None
    date: Annotated[
        str | None,
        _column("The column with each loan's date. The latest fifth become the test rows."),
    ] = None
    weight: Annotated[
        str | None, _column("The column that says how many loans each row stands for.")
    ] = None
    base_rate: Annotated[
        float | None,
        Option(metavar="R", help="Your true default rate, such as 0.04, if the table is a sample."),
    ] = None
    months: Annotated[
        str | None,
        _column("The column with the months until each loan defaulted, closed or was last seen."),
    ] = None
    horizon: Annotated[
        float | None,
        Option(
            metavar="N",
            help="Predict a default within this many months. It needs --months or --history.",
        ),
    ] = None
    history: _History = None
    default_when: Annotated[
        str | None,
        Option(
            metavar="FORMULA",
            help="With --history: which rows show a default. [default: 90 days past due, or "
            "written off]",
        ),
    ] = None
    benchmark: Annotated[
        str | None,
        _column("The column with your present score or grade, to compare the model with."),
    ] = None
    inputs: Annotated[
        str | None,
        Option(
            metavar="COL,...", help="Use only these columns, which are known when someone applies."
        ),
    ] = None
    exclude: Annotated[list[str] | None, _column("Keep a column from the model. Repeatable.")] = (
        None
    )
    keep: Annotated[
        list[str] | None, _column("Use a column that the audit would withhold. Repeatable.")
    ] = None
    protected: Annotated[
        list[str] | None,
        _column(
            "Withhold a column as a protected attribute, and measure fairness by it. Repeatable."
        ),
    ] = None
    use_protected: Annotated[
        list[str] | None, _column("Score a protected column, where the law allows it.")
    ] = None
    no_directions: Annotated[
        bool | None,
        Option(
            "--no-directions",
            help="Let more of an input move the risk either way, unless you have declared its "
            "direction.",
        ),
    ] = None
    dictionary: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="A table of columns' names and descriptions. Repeatable."),
    ] = None
    vocabulary: Annotated[
        list[str] | None,
        Option(
            metavar="FILE",
            help="A TOML file of more words by which the audit knows columns. Repeatable.",
        ),
    ] = None
    seed: Annotated[
        int | None, Option(help="The same seed gives the same models. [default: 42]")
    ] = None


@dataclass(frozen=True)
class Fitting:
    """Which models are made, and how."""

    resampler: Annotated[
        Literal["smote", "r-smote", "borderline", "adasyn", "none"] | None,
        Option(
            help="How defaults are oversampled for knn, wfvann, forest and hybrid. [default: smote]"
        ),
    ] = None
    features: Annotated[
        str | None,
        Option(
            metavar="N|all",
            help="How many inputs knn, wfvann, forest and hybrid keep. [default: 7]",
        ),
    ] = None
    search: Annotated[
        Literal["grid", "random", "none"] | None,
        Option(help="How each model's settings are tuned. [default: grid]"),
    ] = None
    sample: Annotated[
        int | None,
        Option(help="Tune on a sample of this many rows, if the table is larger. [default: 30000]"),
    ] = None
    reject_odds: Annotated[
        float | None,
        Option(
            help="With --applications: how many times worse a rejected applicant's odds are "
            "assumed to be than a similar borrower's. [default: 2]"
        ),
    ] = None
    only: Annotated[
        str | None,
        Option(
            metavar="MODEL,...",
            help="Train only these of: knn, wfvann, forest, hybrid, boosted, scorecard, blend.",
        ),
    ] = None
    champion: Annotated[
        str | None,
        Option(metavar="MODEL", help="The model that is to answer. [default: the most accurate]"),
    ] = None
    cutoff: options.Cutoff = None
    approval_rate: Annotated[
        float | None,
        Option(help="Choose the cutoff that approves this share, such as 0.8."),
    ] = None
    max_bad_rate: Annotated[
        float | None,
        Option(help="Choose the highest cutoff at which at most this share of approvals default."),
    ] = None


@dataclass(frozen=True)
class Reading:
    """How to read a file that could be read in more than one way."""

    decimal: Annotated[
        Literal["point", "comma"] | None,
        Option(help="The decimal mark, where a number such as 1,200 could be read in two ways."),
    ] = None
    dates: Annotated[
        Literal["day-first", "month-first"] | None,
        Option(help="The order, where a date such as 01/02/2024 could be read in two ways."),
    ] = None
    encoding: Annotated[
        str | None, Option(help="The file's encoding, if the detected one is wrong.")
    ] = None
    sheet: Annotated[
        str | None,
        Option(metavar="NAME", help="Which sheet of a workbook to read."),
    ] = None
    columns: Annotated[
        str | None, Option(metavar="A,B,...", help="Column names, for a file with no header.")
    ] = None
    ragged: Annotated[
        Literal["pad", "skip"] | None,
        Option(
            help="Fill short rows with gaps, or skip the rows that have too few or too many cells."
        ),
    ] = None

    def options(self, *, expected: Iterable[str] = ()) -> "ReadOptions":
        """Give the reader's options. `expected` names the columns that the table should have."""
        from loanscore.tables.sheet import ReadOptions

        names = [name.strip() for name in (self.columns or "").split(",")]
        return ReadOptions(
            decimal=self.decimal,
            dates=self.dates,
            encoding=self.encoding,
            sheet=self.sheet,
            columns=tuple(name for name in names if name),
            ragged=self.ragged,
            expected=tuple(expected),
        )


def settings_from(
    config: Path | None, *groups: Data | Fitting | Reading, **other_options: object
) -> "Settings":
    """Give the settings for training. An option that was given overrides the `config` file."""
    from loanscore_training.settings import Settings

    return Settings.of(given_in(*groups) | other_options, config)


def given_in(*groups: Data | Fitting | Reading) -> dict[str, Any]:
    """The groups' options by name. One that was not given is None."""
    return {name: value for group in groups for name, value in vars(group).items()}
