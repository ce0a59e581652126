"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

Table = Annotated[
    Path, Argument(help="CSV or TSV (also gzipped), Parquet, xlsx, xls or JSON Lines.")
]
Models = Annotated[Path, Option("--models", envvar="LOANSCORE_MODELS", help="The registry folder.")]
Config = Annotated[Path | None, Option(envvar="LOANSCORE_CONFIG", help="A TOML file of settings.")]
Json = Annotated[bool, Option("--json", help="Print one JSON document and nothing else.")]
Model = Annotated[str | None, Option("--model", help="A model other than the champion.")]
Scheduler = Annotated[
    str | None,
    Option(envvar="LOANSCORE_SCHEDULER", metavar="ADDRESS", help="Run on this Dask cluster."),
]
DEFAULT_MODELS = Path("models")

Target = Annotated[str | None, Option(metavar="COL", help="The column that holds the outcome.")]
Bad = Annotated[
    list[str] | None, Option(metavar="VALUE", help="An outcome that is a default. Repeatable.")
]
Good = Annotated[
    list[str] | None, Option(metavar="VALUE", help="An outcome that is repaid. Repeatable.")
]
Id = Annotated[
    str | None, Option(metavar="COL", help="Identifies a loan. Rows that share one stay together.")
]
Date = Annotated[
    str | None, Option(metavar="COL", help="When a loan was made. The latest are the test rows.")
]
Test = Annotated[
    Path | None, Option(metavar="TABLE", help="Test on this table, not on a fifth of the rows.")
]
Inputs = Annotated[
    str | None, Option(metavar="COL,...", help="The only columns known at application.")
]
Exclude = Annotated[list[str] | None, Option(metavar="COL", help="Withhold a column. Repeatable.")]
Keep = Annotated[
    list[str] | None, Option(metavar="COL", help="Use a column despite a finding. Repeatable.")
]
Protected = Annotated[
    list[str] | None, Option(metavar="COL", help="Treat a column as protected. Repeatable.")
]
UseProtected = Annotated[
    list[str] | None,
    Option(metavar="COL", help="Score a protected column, where the law allows it."),
]
Seed = Annotated[int | None, Option(help="[default: 42]")]
Resampler = Annotated[
    Literal["smote", "r-smote", "borderline", "adasyn", "none"] | None,
    Option(help="[default: smote]"),
]
Features = Annotated[
    str | None, Option(metavar="N|all", help="Inputs for the papers' models. [default: 7]")
]
Search = Annotated[Literal["grid", "random", "none"] | None, Option(help="[default: grid]")]
Only = Annotated[str | None, Option(metavar="MODEL,...", help="Train only these models.")]

Decimal = Annotated[Literal["point", "comma"] | None, Option(help="Settles numbers such as 1,200.")]
Dates = Annotated[
    Literal["day-first", "month-first"] | None, Option(help="Settles dates such as 01/02/2024.")
]
Encoding = Annotated[str | None, Option(help="The file's encoding, if the detected one is wrong.")]
Sheet = Annotated[str | None, Option(metavar="NAME", help="Which sheet of a workbook to read.")]
Columns = Annotated[
    str | None, Option(metavar="A,B,...", help="Column names, for a file with no header.")
]
Ragged = Annotated[
    Literal["pad", "skip"] | None, Option(help="For rows with too few or too many cells.")
]
