"""Name an option in a message as the person who reads it would have to write it."""

from typing import Literal

Interface = Literal["command", "http", "python"]
_current: Interface = "python"


def speak_as(interface: Interface) -> None:
    """Say what this process is. The command and the service each call it as they start."""
    global _current
    _current = interface


def current() -> Interface:
    return _current


def option(name: str, value: str = "") -> str:
    """`option("decimal", "point")` is `--decimal point`, `?decimal=point` or `decimal="point"`."""
    if _current == "command":
        return f"--{name.replace('_', '-')} {value}".strip()
    if _current == "http":
        return f"?{name}={value}"
    return f'{name}="{value}"' if value else f"`{name}`"
