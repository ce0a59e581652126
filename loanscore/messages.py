"""Messages that name options. Each reader sees an option as they would have to write it.

A message keeps its options as data, and is worded only where it leaves the program.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Self


class Interface(Enum):
    COMMAND = auto()
    HTTP = auto()
    PYTHON = auto()


@dataclass(frozen=True)
class Option:
    """A setting that a user could give, by its name in Python, and perhaps the value to give."""

    name: str
    value: str = ""

    def written_for(self, interface: Interface) -> str:
        """Write the option as `--decimal point`, `?decimal=point` or `decimal="point"`."""
        if interface is Interface.COMMAND:
            flag = "--" + self.name.replace("_", "-")
            return f"{flag} {self.value}" if self.value else flag
        if interface is Interface.HTTP:
            return f"?{self.name}={self.value}"
        return f'{self.name}="{self.value}"' if self.value else f"`{self.name}=`"


class Message(str):
    """A text that is put together from plain texts, options and other messages.

    As a plain text it has the command's wording, which is what versions and reports store. So an
    f-string loses its options: make a longer message by giving this one as a part.
    """

    parts: "tuple[str | Option, ...]"

    def __new__(cls, *parts: str | Option) -> Self:
        text = "".join(worded(part, Interface.COMMAND) for part in parts)
        message = super().__new__(cls, text)
        message.parts = parts
        return message


def joined_message(separator: str, messages: Iterable[str]) -> Message:
    """Join messages as `str.join` would, but keep their options."""
    parts = []
    for message in messages:
        parts += [separator, message]
    return Message(*parts[1:])


def worded(text: str | Option, interface: Interface) -> str:
    """The text as users of this interface should read it. A plain text is the same for all."""
    if isinstance(text, Option):
        return text.written_for(interface)
    if isinstance(text, Message):
        return "".join(worded(part, interface) for part in text.parts)
    return text


def message_of(error: Exception) -> str:
    """The text of any exception, with its options if it was given a `Message`."""
    if error.args and isinstance(error.args[0], Message):
        return error.args[0]
    return str(error)
