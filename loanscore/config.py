"""Read the TOML config file, and word its faults for the person who typed it."""

import codecs
import re
import tomllib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from loanscore.errors import InvalidSetting, SettingPath
from loanscore.messages import Message, joined_message, message_of

_Settings = TypeVar("_Settings")
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)
_LINE_IN_A_FAULT = re.compile(r"\(at line (\d+), column \d+\)$")
"""Before Python 3.14, tomllib gives the line of a fault only in its message."""


def _as_texts(value: Any) -> list[str]:
    """Let a config file give one value, or numbers, where a list of texts is meant."""
    items = value if isinstance(value, list | tuple) else [value]
    return [str(item) for item in items]


Names = Annotated[tuple[str, ...], BeforeValidator(_as_texts)]


def read_config(path: Path) -> dict[str, Any]:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InvalidSetting(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    encoding = "utf-16" if data.startswith(codecs.BOM_UTF16_LE) else "utf-8-sig"
    try:
        text = data.decode(encoding)
    except UnicodeError:
        raise InvalidSetting(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    return parse_config(text, str(path))


def parse_config(text: str, source: str) -> dict[str, Any]:
    """`source` names the text in a message."""
    try:
        return tomllib.loads(text.removeprefix("\ufeff"))
    except ValueError as error:
        named_line = _LINE_IN_A_FAULT.search(str(error))
        line = int(named_line[1]) if named_line else text.rstrip().count("\n") + 1
        raise InvalidSetting(f"{source} is not valid TOML: {error}.", line=line) from None
    except RecursionError:
        raise InvalidSetting(f"{source} has brackets that are nested too deeply.") from None


def validated(
    kind: type[_Settings], values: object, source: str, path: SettingPath = ()
) -> _Settings:
    """Check values against a type of settings.

    `source` says where the values came from, and `path` where they stand in their file.
    """
    try:
        checked: _Settings = _adapter(kind).validate_python(values)
    except ValidationError as error:
        raise invalid_setting(error, source, path) from None
    return checked


def invalid_setting(error: ValidationError, source: str, path: SettingPath = ()) -> InvalidSetting:
    faults = error.errors()
    described = joined_message("; ", map(_described, faults))
    return InvalidSetting(f"{source}: ", described, ".", path=(*path, *faults[0]["loc"]))


def _described(fault: ErrorDetails) -> str:
    if fault["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        what = "there is no such setting"
        if len(fault["loc"]) > 1:
            # In TOML, a line belongs to the last heading above it, which surprises many.
            what += " here (if it is meant for the whole file, move it above the first [heading])"
    elif fault["type"] == "value_error":
        # One of our own validators has raised this, and its words need no preface.
        what = message_of(fault["ctx"]["error"])
    else:
        what = fault["msg"]
    where = ".".join(map(str, fault["loc"]))
    return Message(f"{where}: ", what) if where else what
