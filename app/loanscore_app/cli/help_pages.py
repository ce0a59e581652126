"""Lay out `--help` in sections, with no summary cut short.

A command or an option names its section as its `rich_help_panel`. Typer reads that only when it
draws boxes with rich, which is slow to import and hard to paste.
"""

from collections.abc import Iterable
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

_Row = tuple[str, str]


class Command(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        _write_sections(formatter, _rows_of_parameters(self, ctx))


class Group(TyperGroup):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        rows = []
        for name, command in self.commands.items():
            section = _section_of(command) or "Commands"
            rows.append((section, (name, _first_sentence(command.help or ""))))
        _write_sections(formatter, [*rows, *_rows_of_parameters(self, ctx)])


def command_group(summary: str) -> typer.Typer:
    """Make a group of commands, such as `loanscore keys`, whose help is plain text."""
    return typer.Typer(
        cls=Group,
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )


def _rows_of_parameters(command: Any, ctx: Any) -> list[tuple[str, _Row]]:
    rows = []
    for parameter in command.get_params(ctx):
        usual_section = "Arguments" if parameter.param_type_name == "argument" else "Options"
        if row := parameter.get_help_record(ctx):
            rows.append((_section_of(parameter) or usual_section, row))
    return rows


def _section_of(command_or_parameter: object) -> str | None:
    section = getattr(command_or_parameter, "rich_help_panel", None)
    return section if isinstance(section, str) else None


def _first_sentence(text: str) -> str:
    first, _, _ = " ".join(text.split()).partition(". ")
    return first.removesuffix(".") + "."


def _write_sections(formatter: Any, rows: Iterable[tuple[str, _Row]]) -> None:
    """Write each section where its first row comes. Long rows are wrapped."""
    sections: dict[str, list[_Row]] = {}
    for section, row in rows:
        sections.setdefault(section, []).append(row)
    for title, own_rows in sections.items():
        with formatter.section(title):
            formatter.write_dl(own_rows)
