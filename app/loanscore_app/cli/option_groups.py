"""Groups of options. A command takes a whole group as one parameter."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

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
            parameters += inspect.signature(groups[parameter.name]).parameters.values()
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


def _column(about: str) -> Any:
    """Make an option whose value is the name of a column."""
    return Option(metavar="COL", help=about)


@dataclass(frozen=True)
class Data:
    """What a table of past loans means."""

    target: Annotated[str | None, _column("The column that holds the outcome.")] = None
    bad: Annotated[
        list[str] | None, Option(metavar="VALUE", help="An outcome that is a default. Repeatable.")
    ] = None
    good: Annotated[
        list[str] | None, Option(metavar="VALUE", help="An outcome that is repaid. Repeatable.")
    ] = None
    id: Annotated[
        str | None,
        _column("Identifies a loan. Rows that share one stay together."),
    ] = None
    date: Annotated[
        str | None,
        _column("When a loan was made. The latest are the test rows."),
    ] = None
    weight: Annotated[str | None, _column("How many loans each row stands for.")] = None
    base_rate: Annotated[
        float | None, Option(metavar="R", help="The true default rate, if this is a sample.")
    ] = None
    months: Annotated[
        str | None, _column("Months until a loan defaulted, closed or was last seen.")
    ] = None
    horizon: Annotated[
        float | None, Option(metavar="N", help="Predict a default within this many months.")
    ] = None
    benchmark: Annotated[
        str | None,
        _column("Your present score or grade, to compare with."),
    ] = None
    inputs: Annotated[
        str | None, Option(metavar="COL,...", help="The only columns known at application.")
    ] = None
    exclude: Annotated[list[str] | None, _column("Withhold a column. Repeatable.")] = None
    keep: Annotated[list[str] | None, _column("Use a column despite a finding. Repeatable.")] = None
    protected: Annotated[
        list[str] | None,
        _column("Treat a column as protected. Repeatable."),
    ] = None
    use_protected: Annotated[
        list[str] | None, _column("Score a protected column, where the law allows it.")
    ] = None
    no_directions: Annotated[
        bool | None, Option("--no-directions", help="Bind no input that has no declared direction.")
    ] = None
    dictionary: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="A table of columns' names and descriptions. Repeatable."),
    ] = None
    vocabulary: Annotated[
        list[str] | None, Option(metavar="FILE", help="More words for the audit. Repeatable.")
    ] = None
    seed: Annotated[int | None, Option(help="[default: 42]")] = None


@dataclass(frozen=True)
class Fitting:
    """Which models are made, and how."""

    resampler: Annotated[
        Literal["smote", "r-smote", "borderline", "adasyn", "none"] | None,
        Option(help="[default: smote]"),
    ] = None
    features: Annotated[
        str | None, Option(metavar="N|all", help="Inputs for the papers' models. [default: 7]")
    ] = None
    search: Annotated[
        Literal["grid", "random", "none"] | None,
        Option(help="[default: grid]"),
    ] = None
    sample: Annotated[
        int | None, Option(help="Rows to search a large table on. [default: 30000]")
    ] = None
    reject_odds: Annotated[
        float | None, Option(help="How many times worse the rejected are taken to be. [default: 2]")
    ] = None
    only: Annotated[str | None, Option(metavar="MODEL,...", help="Train only these models.")] = None
    champion: Annotated[
        str | None,
        Option(metavar="MODEL", help="Name the champion yourself."),
    ] = None
    cutoff: options.Cutoff = None
    approval_rate: Annotated[
        float | None,
        Option(help="Set the cutoff to approve this share."),
    ] = None
    max_bad_rate: Annotated[
        float | None,
        Option(help="Approve all that this bad rate allows."),
    ] = None


@dataclass(frozen=True)
class Reading:
    """How to read a file that could be read in more than one way."""

    decimal: Annotated[
        Literal["point", "comma"] | None, Option(help="Settles numbers such as 1,200.")
    ] = None
    dates: Annotated[
        Literal["day-first", "month-first"] | None, Option(help="Settles dates such as 01/02/2024.")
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
        Literal["pad", "skip"] | None, Option(help="For rows with too few or too many cells.")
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

    given: dict[str, Any] = {}
    for group in groups:
        given |= vars(group)
    return Settings.of(given | other_options, config)
