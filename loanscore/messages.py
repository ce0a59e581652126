"""Messages that name a remedy. Each reader sees the remedy as they would have to carry it out.

A message keeps its options and phrases as data, and is worded only where it leaves the program.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Self


class Interface(Enum):
    COMMAND = auto()
    HTTP = auto()
    PYTHON = auto()
    CONSOLE_FORM = auto()
    """The console's page on which a person types one application."""
    CONSOLE_FILE = auto()
    """The console's page that scores a file."""


@dataclass(frozen=True)
class _Control:
    """A control with which the console's file page sets an option."""

    label: str
    choices: Mapping[str, str] = field(default_factory=dict)
    """What its menu shows for each value. A control that takes any text has none."""

    def set_to(self, value: str) -> str:
        if value in self.choices:
            return f"“{self.label}: {self.choices[value]}”"
        return f"“{self.label}”"


_CONTROLS = {
    "decimal": _Control("Numbers", {"point": "1,200.50", "comma": "1.200,50"}),
    "dates": _Control("Dates", {"day-first": "31/12/2024", "month-first": "12/31/2024"}),
    "ragged": _Control("Short rows", {"pad": "Fill with gaps", "skip": "Skip"}),
    "sheet": _Control("Sheet"),
    "encoding": _Control("Encoding"),
    "id": _Control("Id column"),
    "carry": _Control("Columns to carry"),
}
"""The control for each option that has one. They must read as in the console's `reading.js`."""
_FLAGS = {"lists": "--list"}
"""Options that are a mapping in Python. The command takes one entry at a time."""


@dataclass(frozen=True)
class Option:
    """A setting that a user could give, by its name in Python, and perhaps the value to give."""

    name: str
    value: str = ""

    def written_for(self, interface: Interface) -> str:
        """Write it as `--decimal point`, `?decimal=point`, `decimal="point"` or a control."""
        if interface is Interface.COMMAND:
            flag = _FLAGS.get(self.name) or "--" + self.name.replace("_", "-")
            return f"{flag} {self.value}" if self.value else flag
        if interface is Interface.PYTHON:
            has_plain_value = self.value and self.name not in _FLAGS
            return f'{self.name}="{self.value}"' if has_plain_value else f"`{self.name}=`"
        if interface is Interface.CONSOLE_FILE and self.name in _CONTROLS:
            return _CONTROLS[self.name].set_to(self.value)
        return f"?{self.name}={self.value}"


@dataclass(frozen=True, kw_only=True)
class Phrase:
    """Words for a programmer, with others to take their place on the console's pages."""

    usual: str
    in_form: str | None = None
    in_file: str | None = None

    def written_for(self, interface: Interface) -> str:
        if interface is Interface.CONSOLE_FORM and self.in_form is not None:
            return self.in_form
        if interface is Interface.CONSOLE_FILE and self.in_file is not None:
            return self.in_file
        return self.usual


Part = str | Option | Phrase


class Message(str):
    """A text that is put together from plain texts, options, phrases and other messages.

    As a plain text it has the command's wording, which is what versions and reports store. So an
    f-string loses its options: make a longer message by giving this one as a part.
    """

    parts: tuple[Part, ...]

    def __new__(cls, *parts: Part) -> Self:
        text = "".join(worded(part, Interface.COMMAND) for part in parts)
        message = super().__new__(cls, text)
        message.parts = parts
        return message


class Remedy(Message):
    """A further way out, which the console's users are not told of if no control offers it."""

    @property
    def is_in_the_console(self) -> bool:
        return all(part.name in _CONTROLS for part in self.parts if isinstance(part, Option))


def joined_message(separator: str, messages: Iterable[str]) -> Message:
    """Join messages as `str.join` would, but keep their options."""
    parts = []
    for message in messages:
        parts += [separator, message]
    return Message(*parts[1:])


def worded(text: Part, interface: Interface) -> str:
    """The text as users of this interface should read it. A plain text is the same for all."""
    if (
        isinstance(text, Remedy)
        and interface is Interface.CONSOLE_FILE
        and not text.is_in_the_console
    ):
        return ""
    if isinstance(text, Message):
        return "".join(worded(part, interface) for part in text.parts)
    if isinstance(text, str):
        return text
    return text.written_for(interface)


def message_of(error: Exception) -> str:
    """The text of any exception, with its options if it was given a `Message`."""
    if error.args and isinstance(error.args[0], Message):
        return error.args[0]
    return str(error)
