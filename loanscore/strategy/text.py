"""A strategy as TOML that a person can edit, and the line on which each setting stands there."""

import tomllib
from bisect import bisect_left
from contextlib import suppress
from typing import Any

import tomli_w

from loanscore.errors import SettingPath
from loanscore.strategy.strategy import Strategy

_LONGEST_SEARCHED_TEXT = 200_000
_MOST_LINES_OF_A_VALUE = 20


def as_toml(strategy: Strategy) -> str:
    """A text that reads as this very strategy. A registry keeps no comments, so it has none."""
    settings = dict(strategy.content)
    if "cutoff_score" in settings:
        del settings["cutoff"]
    entries = [(table, entry) for table in ("rules", "grades") for entry in settings.pop(table, ())]

    tables: dict[str, Any] = {
        name: settings.pop(name) for name in ("offer", "economics") if name in settings
    }
    if recompute := tables.get("offer", {}).get("recompute"):
        tables["offer"] = tables["offer"] | {"recompute": dict(recompute)}
    if fields := settings.pop("fields", None):
        tables["fields"] = {one["name"]: {"codes": one.get("codes", [])} for one in fields}

    # tomli_w would put a short rule on one line, where it is harder to edit.
    paragraphs = [
        tomli_w.dumps(_tidied(settings)),
        *(f"[[{table}]]\n{_lines_of(entry)}" for table, entry in entries),
        tomli_w.dumps(_tidied(tables)),
    ]
    return "\n".join(filter(None, paragraphs))


def _lines_of(entry: dict[str, Any]) -> str:
    """A formula that holds double quotes is put in single ones, where it needs no backslash."""
    lines = ""
    for name, value in entry.items():
        has_only_double_quotes = isinstance(value, str) and '"' in value and "'" not in value
        if has_only_double_quotes and value.isprintable():
            lines += f"{name} = '{value}'\n"
        else:
            lines += tomli_w.dumps({name: _tidied(value)})
    return lines


def _tidied(value: Any) -> Any:
    """The value with its whole numbers written as people write them: 5000, and not 5000.0."""
    if isinstance(value, dict):
        return {name: _tidied(member) for name, member in value.items()}
    if isinstance(value, list):
        return [_tidied(item) for item in value]
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return int(value) if is_whole else value


def line_of(path: SettingPath, text: str) -> int | None:
    """The line, counted from 1, on which a setting begins. `text` must be valid TOML.

    For a setting that the text lacks, it is the line of the nearest table that should have had it.
    tomllib gives no places, so this looks for the shortest start of the text that has the setting.
    """
    if len(text) > _LONGEST_SEARCHED_TEXT:
        return None
    text = text.removeprefix("\ufeff")
    depth = _depth_reached(path, tomllib.loads(text))
    if not depth:
        return None
    lines = [line + "\n" for line in text.split("\n")]

    def has_begun_by(last_line: int) -> bool:
        # A line may end within a value. That value is then read to its end.
        for end in range(last_line, last_line + _MOST_LINES_OF_A_VALUE):
            if (settings := _settings_in("".join(lines[:end]))) is not None:
                return _depth_reached(path, settings) == depth
        return False

    return bisect_left(range(len(lines)), True, key=has_begun_by)


def _settings_in(start_of_text: str) -> dict[str, Any] | None:
    """The start of a text may end between two items of an array, which is then closed."""
    for ending in ("", "]"):
        with suppress(tomllib.TOMLDecodeError):
            return tomllib.loads(start_of_text + ending)
    return None


def _depth_reached(path: SettingPath, settings: Any) -> int:
    """How many of a path's steps can be taken."""
    for depth, step in enumerate(path):
        if not isinstance(settings, dict | list):
            return depth
        try:
            settings = settings[step]  # type: ignore[index]
        except (LookupError, TypeError):
            return depth
    return len(path)
