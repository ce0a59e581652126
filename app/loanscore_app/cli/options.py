"""Single options that several commands share. `option_groups.py` has those that go together."""

import shlex
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from loanscore.errors import InvalidSetting
from loanscore.names import match_names
from loanscore_app.cli.output import note

if TYPE_CHECKING:
    from loanscore.schema.schema import Schema

DEFAULT_MODELS = Path("models")

Table = Annotated[
    Path, Argument(help="CSV or TSV (also gzipped), Parquet, Excel, JSON Lines, SAS or Stata.")
]
TableOrLog = Annotated[
    Path | None,
    Argument(metavar="[TABLE]", help="A table of past loans. [default: the logged decisions]"),
]
VersionOrLive = Annotated[
    str | None, Argument(help="A version's name, or `latest`. [default: the live one]")
]

Models = Annotated[
    Path,
    Option(
        "--models",
        envvar="LOANSCORE_MODELS",
        help="The registry: the folder that holds your versions.",
    ),
]
Config = Annotated[
    Path | None,
    Option(
        envvar="LOANSCORE_CONFIG",
        help="A TOML file of settings, such as the wording of reasons. Options override it.",
    ),
]
Json = Annotated[bool, Option("--json", help="Print one JSON document and nothing else.")]
OtherVersion = Annotated[
    str | None, Option(metavar="NAME", help="A version other than the live one, such as `latest`.")
]
Model = Annotated[
    str | None, Option("--model", help="Use this model, and not the version's best one.")
]
Cutoff = Annotated[
    float | None, Option(help="Decline applications with this probability of default or more.")
]
Scheduler = Annotated[
    str | None,
    Option(envvar="LOANSCORE_SCHEDULER", metavar="ADDRESS", help="Run on this Dask cluster."),
]
Test = Annotated[
    Path | None, Option(metavar="TABLE", help="Test on this table, not on a fifth of the rows.")
]
Applications = Annotated[
    Path | None,
    Option(
        metavar="TABLE", help="A table of all your applicants, including those whom you rejected."
    ),
]
StrategyFile = Annotated[
    Path | None,
    Option("--strategy", metavar="FILE", help="A TOML file of rules, grades and so on."),
]
By = Annotated[
    str | None,
    Option(metavar="NAME", help="In whose name you act. Your login is recorded beside it."),
]
Why = Annotated[str, Option("--why", "--reason", help="Your reason, which is kept in the history.")]
Key = Annotated[
    str | None,
    Option(
        "--key",
        envvar="LOANSCORE_KEY",
        metavar="KEY",
        help="Your own key, whose name is recorded. To propose or approve, you need one.",
    ),
]
Fresh = Annotated[
    bool, Option("--fresh", help="Do not take over any setting from the live version.")
]


def naming_the_registry(models: Path) -> str:
    """The options that a next command needs to work on this registry, each after a space."""
    from loanscore.registry.registry import Registry

    registry = Registry(models)
    home = registry.home.root
    is_usual = home.resolve() == DEFAULT_MODELS.resolve()
    models_option = "" if is_usual else f" --models {shlex.quote(str(home))}"
    product_option = f" --product {registry.product}" if registry.product else ""
    return product_option + models_option


Lists = Annotated[
    list[str] | None,
    Option(
        "--list",
        metavar="NAME=FILE",
        help="A table of records that belong to the rows, such as earlier loans. Repeatable.",
    ),
]


def list_files(given: list[str] | None) -> dict[str, Path]:
    """The file of each `--list`, by the list's name."""
    files: dict[str, Path] = {}
    for option in given or ():
        name, _, path = (part.strip() for part in option.partition("="))
        if not name or not path:
            raise InvalidSetting(
                f"--list {option}: name the list too, as in --list earlier=earlier_loans.csv."
            )
        if match_names([name], files):
            raise InvalidSetting(f"--list: two lists are called {name}. Give each its own name.")
        files[name] = Path(path).expanduser()
    return files


def needed_list_files(given: list[str] | None, schemas: Sequence["Schema"]) -> dict[str, Path]:
    """The file of each `--list` that any of the schemas reads. It names the others to the user."""
    from loanscore.offline.given_lists import needed_lists

    files, remarks = needed_lists(list_files(given), schemas)
    for remark in remarks:
        note(remark)
    return files


Since = Annotated[datetime | None, Option(help="Use only decisions from this time on, in UTC.")]
Until = Annotated[datetime | None, Option(help="Use only decisions from before this time, in UTC.")]
