"""The command `export`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from loanscore.errors import InvalidSetting
from loanscore_app.cli import options
from loanscore_app.cli.output import say


def export(
    form: Annotated[
        Literal["points", "sql", "onnx", "pmml"],
        Option("--format", help="What to write the model as."),
    ],
    out: Annotated[
        Path,
        Option(
            "--out", "-o", help="The file to write. Test cases and notes are written beside it."
        ),
    ],
    version: options.VersionOrLive = None,
    model: options.Model = None,
    dialect: Annotated[
        Literal["postgresql", "sqlite", "duckdb"] | None,
        Option(help="The database that will run the SQL. [default: postgresql]"),
    ] = None,
    carry: Annotated[
        list[str] | None,
        Option(
            metavar="COL", help="A column, such as your id, for the SQL to give back. Repeatable."
        ),
    ] = None,
    models: options.Models = options.DEFAULT_MODELS,
) -> None:
    """Write a model as points, SQL, ONNX or PMML, for another system to run."""
    from loanscore.exporting.export import export as write_export
    from loanscore.exporting.notes import about_derived_inputs
    from loanscore.registry.loading import load_from_registry

    if form != "sql" and (dialect or carry):
        raise InvalidSetting("--dialect and --carry are for --format sql.")
    if out.is_dir():
        raise InvalidSetting(f"-o: {out} is a folder. Name a file in it.")

    loaded = load_from_registry(models, name=version)
    if not model:
        model = "scorecard" if form == "points" else loaded.served_model
    _, cases_file, notes_file = write_export(
        loaded.decider(model),
        form,
        out,
        dialect=dialect or "postgresql",
        carry=carry or (),
    )

    say(f"Wrote {model} to {out}. Check your system's answers against {cases_file}.")
    say(
        "The export gives scores, and not decisions. It parses no text, refers nobody and logs "
        f"nothing. See {notes_file}."
    )
    if form == "sql" and not carry:
        say("A database returns rows in any order. To tell them apart, add --carry with your id.")
    if loaded.version.schema.derived:
        say(f"\n{about_derived_inputs(loaded.version.schema)}")
