"""Fill in a notice's template: the lender's own, or else the stock one.

A fault is logged, and an exception's own text may quote an applicant's values. So a message quotes
nothing but the template.
"""

import hashlib
import traceback
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, TemplateSyntaxError, UndefinedError, nodes
from jinja2.exceptions import SecurityError
from jinja2.sandbox import ImmutableSandboxedEnvironment
from markupsafe import Markup

from loanscore.errors import DamagedVersion, quoted
from loanscore.registry.registry import STOCK_NOTICE

_EARLIER_STOCK = "3b2c5582409b31f9483919b5f8f92934252c600f48d2e7c1e844d3b4924c2fda"
"""The `_fingerprint` of the template that release 0.2.0 wrote into each registry."""
_NAME_IN_TRACEBACKS = "<template>"


class _AbsentName(UndefinedError):
    def __init__(self, name: object, message: str) -> None:
        super().__init__(message)
        self.name = name


class _Undefined(StrictUndefined):
    """Its error says which name was absent."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        if self._undefined_exception is UndefinedError:
            error: Any = partial(_AbsentName, self._undefined_name)
            self._undefined_exception = error


def _as_money(amount: object, currency: str = "") -> object:
    """A sign stands against the figure, as in $5,000, and a code apart, as in USD 5,000."""
    if not isinstance(amount, int | float):
        return amount
    figure = f"{amount:,.2f}".removesuffix(".00")
    space = " " if currency[-1:].isalpha() else ""
    return f"{currency}{space}{figure}"


def _as_percent(share: float) -> str:
    return f"{100 * share:.6g}%"


_JINJA = ImmutableSandboxedEnvironment(autoescape=True, undefined=_Undefined)
_JINJA.filters |= {"money": _as_money, "percent": _as_percent}


class Template:
    def __init__(self, own_file: Path) -> None:
        self._file_name = own_file.name
        text = self._read(own_file)
        try:
            self._tree = _JINJA.parse(text)
            self._compiled = _JINJA.from_string(text)
        except TemplateSyntaxError as error:
            raise self._fault(str(error.message).rstrip("."), line=error.lineno) from None

    @property
    def names_used(self) -> set[str]:
        """The names that it reads, and does not set for itself."""
        names = list(self._tree.find_all(nodes.Name))
        its_own = {name.name for name in names if name.ctx != "load"}
        return {name.name for name in names} - its_own

    def fill(self, facts: Mapping[str, object]) -> str:
        try:
            page = self._compiled.render(facts).lstrip()
            # Half of a character could be neither sent nor kept.
            page.encode()
        except Exception as error:
            # A template is a program, and can raise anything.
            raise self._fault(self._cause(error), line=_line_of(error)) from None
        if not Markup(page).striptags():
            raise self._fault("it gives a blank page")
        return page

    def _read(self, own_file: Path) -> str:
        try:
            text = own_file.read_text("utf-8-sig")
        except FileNotFoundError:
            return STOCK_NOTICE.read_text("utf-8")
        except OSError as error:
            raise self._fault(f"it cannot be read ({error.strerror})") from None
        except UnicodeError:
            raise self._fault("it was not saved as UTF-8") from None
        if "\0" in text:
            raise self._fault("it is damaged, or was not saved as UTF-8")
        return STOCK_NOTICE.read_text("utf-8") if _fingerprint(text) == _EARLIER_STOCK else text

    def _cause(self, error: Exception) -> str:
        if isinstance(error, _AbsentName):
            if self._spells_out(error.name):
                return f"it names {quoted(error.name)}, which this decision does not have"
            return "it looks up something that is absent"
        if isinstance(error, ZeroDivisionError):
            return "it divides by zero"
        if isinstance(error, SecurityError):
            return "it does something that a template may not do"
        return f"it cannot work with one of this decision's values ({type(error).__name__})"

    def _spells_out(self, name: object) -> bool:
        """Whether the template itself asks for this name. One that it worked out may be a value."""
        variables = [node.name for node in self._tree.find_all(nodes.Name)]
        attributes = [node.attr for node in self._tree.find_all(nodes.Getattr)]
        subscripts = [node.arg for node in self._tree.find_all(nodes.Getitem)]
        keys = [node.value for node in subscripts if isinstance(node, nodes.Const)]
        return isinstance(name, str) and name in (*variables, *attributes, *keys)

    def _fault(self, cause: str, *, line: int | None = None) -> DamagedVersion:
        place = f"{self._file_name}, line {line}" if line else self._file_name
        return DamagedVersion(
            f"{place} cannot be used: {cause}. Mend it, or remove it to get the stock letter."
        )


def _fingerprint(text: str) -> str:
    """A checksum that is the same whatever the line endings and other spacing."""
    return hashlib.sha256(" ".join(text.split()).encode()).hexdigest()


def _line_of(error: Exception) -> int | None:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == _NAME_IN_TRACEBACKS]
    return lines[-1] if lines else None
