"""Options that several commands share."""

from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

if TYPE_CHECKING:
    from loanscore.tables.sheet import ReadOptions

Table = Annotated[
    Path, Argument(help="CSV or TSV (also gzipped), Parquet, Excel, JSON Lines, SAS or Stata.")
]
Models = Annotated[Path, Option("--models", envvar="LOANSCORE_MODELS", help="The registry folder.")]
Config = Annotated[Path | None, Option(envvar="LOANSCORE_CONFIG", help="A TOML file of settings.")]
Json = Annotated[bool, Option("--json", help="Print one JSON document and nothing else.")]
Model = Annotated[str | None, Option("--model", help="A model other than the champion.")]
Scheduler = Annotated[
    str | None,
    Option(envvar="LOANSCORE_SCHEDULER", metavar="ADDRESS", help="Run on this Dask cluster."),
]
Test = Annotated[
    Path | None, Option(metavar="TABLE", help="Test on this table, not on a fifth of the rows.")
]
Applications = Annotated[
    Path | None, Option(metavar="TABLE", help="Applicants as they arrive, the rejected too.")
]
StrategyFile = Annotated[
    Path | None,
    Option("--strategy", metavar="FILE", help="A TOML file of rules, grades and so on."),
]
Fresh = Annotated[bool, Option("--fresh", help="Inherit no setting from the live version.")]
DEFAULT_MODELS = Path("models")


def shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Turn each parameter that is one of the groups below into the options that it holds."""
    own = signature(command, eval_str=True).parameters.values()
    groups: dict[str, Any] = {p.name: p.annotation for p in own if is_dataclass(p.annotation)}
    flat = [
        option.replace(kind=Parameter.KEYWORD_ONLY)
        for p in own
        for option in (signature(p.annotation).parameters.values() if p.name in groups else [p])
    ]

    @wraps(command)
    def run(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in fields(group)})
        command(**given)

    run.__signature__ = Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {option.name: option.annotation for option in flat}
    return run


def is_protected(name: str) -> str | None:
    from loanscore_training.audit.protected import protected_name  # It is slow to import.

    return protected_name(name)


def split_names(text: str | None) -> tuple[str, ...]:
    return tuple(name.strip() for name in (text or "").split(",") if name.strip())


def _text(about: str, metavar: str = "COL") -> Any:
    return Option(metavar=metavar, help=about)


@dataclass(frozen=True)
class Data:
    """What a table of past loans means."""

    target: Annotated[str | None, _text("The column that holds the outcome.")] = None
    bad: Annotated[
        list[str] | None, _text("An outcome that is a default. Repeatable.", "VALUE")
    ] = None
    good: Annotated[list[str] | None, _text("An outcome that is repaid. Repeatable.", "VALUE")] = (
        None
    )
    id: Annotated[str | None, _text("Identifies a loan. Rows that share one stay together.")] = None
    date: Annotated[str | None, _text("When a loan was made. The latest are the test rows.")] = None
    weight: Annotated[str | None, _text("How many loans each row stands for.")] = None
    base_rate: Annotated[
        float | None, _text("The true default rate, if this is a sample.", "R")
    ] = None
    months: Annotated[
        str | None, _text("Months until a loan defaulted, closed or was last seen.")
    ] = None
    horizon: Annotated[float | None, _text("Predict a default within this many months.", "N")] = (
        None
    )
    benchmark: Annotated[str | None, _text("Your present score or grade, to compare with.")] = None
    inputs: Annotated[str | None, _text("The only columns known at application.", "COL,...")] = None
    exclude: Annotated[list[str] | None, _text("Withhold a column. Repeatable.")] = None
    keep: Annotated[list[str] | None, _text("Use a column despite a finding. Repeatable.")] = None
    protected: Annotated[list[str] | None, _text("Treat a column as protected. Repeatable.")] = None
    use_protected: Annotated[
        list[str] | None, _text("Score a protected column, where the law allows it.")
    ] = None
    no_directions: Annotated[
        bool | None, Option("--no-directions", help="Bind no input that has no declared direction.")
    ] = None
    vocabulary: Annotated[
        list[str] | None, _text("More words for the audit. Repeatable.", "FILE")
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
        str | None, _text("Inputs for the papers' models. [default: 7]", "N|all")
    ] = None
    search: Annotated[Literal["grid", "random", "none"] | None, Option(help="[default: grid]")] = (
        None
    )
    sample: Annotated[
        int | None, Option(help="Rows to search a large table on. [default: 30000]")
    ] = None
    reject_odds: Annotated[
        float | None, Option(help="How many times worse the rejected are taken to be. [default: 2]")
    ] = None
    only: Annotated[str | None, _text("Train only these models.", "MODEL,...")] = None
    champion: Annotated[str | None, _text("Name the champion yourself.", "MODEL")] = None
    cutoff: Annotated[float | None, Option(help="Decline from this probability up.")] = None
    approval_rate: Annotated[float | None, Option(help="Set the cutoff to approve this share.")] = (
        None
    )
    max_bad_rate: Annotated[float | None, Option(help="Approve all that this bad rate allows.")] = (
        None
    )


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
    sheet: Annotated[str | None, _text("Which sheet of a workbook to read.", "NAME")] = None
    columns: Annotated[str | None, _text("Column names, for a file with no header.", "A,B,...")] = (
        None
    )
    ragged: Annotated[
        Literal["pad", "skip"] | None, Option(help="For rows with too few or too many cells.")
    ] = None

    def options(self) -> "ReadOptions":
        from loanscore.tables.sheet import ReadOptions

        given: dict[str, Any] = vars(self) | {"columns": split_names(self.columns)}
        return ReadOptions(**given)
