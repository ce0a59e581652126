"""A formula's text, as Python's own parser can read it, and as messages quote it."""

import ast
import re
from typing import NoReturn

from loanscore.errors import InvalidSetting, quoted

_TOKEN = re.compile(
    r"""(?P<text>"[^"]*"|'[^']*')"""
    r"|`(?P<name>[^`]+)`"
    r"|(?P<unclear>\#|\d,\d{3}\b)"
    r"|(?P<keyword>\b(?i:and|or|not|in|true|false)\b)"
    r"|\s"
)
_STAND_IN = re.compile(r"_field_\d+_")


class SourceText:
    def __init__(self, text: str, place: str) -> None:
        """`place` says where the text stands, and begins the message of any mistake in it."""
        self._text = text
        self._place = place
        self._backticked: dict[str, str] = {}
        """Each name between backticks, under the identifier that stands in for it."""

    def tree(self) -> ast.expr:
        source = _TOKEN.sub(self._as_python, self._text).strip()
        try:
            return ast.parse(source, mode="eval").body
        except (SyntaxError, ValueError) as error:
            column = getattr(error, "offset", None)
            unread = source[column - 1 :] if column else ""
            where = f"at {quoted(self._as_written(unread))}" if unread else "to its end"
            raise InvalidSetting(
                f"{self._place}: {quoted(self._text)} cannot be read {where}. Compare with ==, and "
                "put a name that has spaces or signs between `backticks`."
            ) from None

    def _as_python(self, token: re.Match[str]) -> str:
        if token["unclear"]:
            raise InvalidSetting(
                f"{self._place}: {token[0]!r} is unclear. Write numbers without commas, a space "
                "after each comma, and no comment."
            )
        if token["name"]:
            stand_in = f"_field_{len(self._backticked)}_"
            self._backticked[stand_in] = token["name"]
            return f" {stand_in} "
        if token["keyword"]:
            keyword = token["keyword"].lower()
            return keyword.title() if keyword in ("true", "false") else keyword
        if token["text"]:
            return token["text"].replace("\\", "\\\\")
        return " "

    def _as_written(self, source: str) -> str:
        return _STAND_IN.sub(lambda found: f"`{self._backticked.get(found[0], found[0])}`", source)

    def refuse(self, node: ast.expr, why: str) -> NoReturn:
        written = self._as_written(ast.unparse(node))
        raise InvalidSetting(f"{self._place}: {quoted(written)} {why}.")

    def name(self, identifier: str) -> str:
        """The name that an identifier in the tree stands for."""
        return self._backticked.get(identifier, identifier)
