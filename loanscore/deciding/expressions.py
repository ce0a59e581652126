"""Compile a strategy's expression into steps. It is only ever parsed, so it can run no code."""

import ast
import re
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, NoReturn

from loanscore.deciding import program as op
from loanscore.deciding.program import Steps
from loanscore.deciding.rule_fields import RuleFields
from loanscore.errors import InvalidSetting, quoted
from loanscore.schema.dates import read_date
from loanscore.schema.fields import CategoryField, NumberField

_LONGEST = 50_000
_ARITHMETIC = {
    ast.Add: op.ADD,
    ast.Sub: op.SUBTRACT,
    ast.Mult: op.MULTIPLY,
    ast.Div: op.DIVIDE,
    ast.Pow: op.POWER,
}
_ORDERS = {ast.Lt: op.LESS, ast.LtE: op.AT_MOST, ast.Gt: op.MORE, ast.GtE: op.AT_LEAST}
_SPANS = ("days_between", "months_between", "years_between")
_OWN_NAMES = {"probability": op.PROBABILITY, "score": op.SCORE}
_FUNCTIONS = f"min, max, abs, missing, {', '.join(_SPANS)}"
_ISO = re.compile(r"\d{4}-\d\d-\d\d")
_TOKEN = re.compile(
    r"""(?P<text>"[^"]*"|'[^']*')|`(?P<name>[^`]+)`|(?P<slip>\#|\d,\d{3}\b)"""
    r"|(?P<word>\b(?i:and|or|not|in|true|false)\b)|\s"
)


@dataclass
class Expression:
    steps: Steps = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    labels: list[tuple[str, str]] = field(default_factory=list)
    """Each text that it compares a field with, after that field's name."""


def compile_expression(text: str, fields: RuleFields, place: str, *, condition: bool) -> Expression:
    if len(text) > _LONGEST:
        raise InvalidSetting(f"{place}: it has more than {_LONGEST:,} characters.")
    compiler = _Compiler(fields, place)
    try:
        tree = compiler.parse(text)
        compiler.made.steps = compiler.condition(tree) if condition else compiler.number(tree)
    except (RecursionError, MemoryError):
        raise InvalidSetting(f"{place}: it is nested too deeply.") from None
    return compiler.made


def _joined(parts: list[Steps], operation: int) -> Steps:
    return reduce(lambda left, right: [*left, *right, (operation, 0)], parts)


class _Compiler:
    def __init__(self, fields: RuleFields, place: str) -> None:
        self._fields, self._place, self.made = fields, place, Expression()
        self._quoted: dict[str, str] = {}

    def parse(self, text: str) -> ast.expr:
        def plain(token: re.Match[str]) -> str:
            if token["slip"]:
                raise InvalidSetting(
                    f"{self._place}: {token[0]!r} is unclear. Write numbers without commas, a "
                    "space after each comma, and no comment."
                )
            if token["name"]:
                self._quoted[stand_in := f"_field_{len(self._quoted)}_"] = token["name"]
                return f" {stand_in} "
            if word := (token["word"] or "").lower():
                return word.title() if word in ("true", "false") else word
            return token["text"].replace("\\", "\\\\") if token["text"] else " "

        source = _TOKEN.sub(plain, text).strip()
        try:
            return ast.parse(source, mode="eval").body
        except (SyntaxError, ValueError) as error:
            rest = source[max((getattr(error, "offset", 0) or len(source) + 1) - 1, 0) :]
            where = f"at {quoted(self._restored(rest))}" if rest else "to its end"
            raise InvalidSetting(
                f"{self._place}: {quoted(text)} cannot be read {where}. Compare with ==, and put a "
                "name that has spaces or signs between `backticks`."
            ) from None

    def _restored(self, source: str) -> str:
        return re.sub(r"_field_\d+_", lambda m: f"`{self._quoted.get(m[0], m[0])}`", source)

    def _refuse(self, node: ast.expr, why: str) -> NoReturn:
        raise InvalidSetting(f"{self._place}: {quoted(self._restored(ast.unparse(node)))} {why}.")

    def _name(self, node: ast.expr) -> str | None:
        """The field that a node names, if it names one."""
        if not isinstance(node, ast.Name):
            return None
        if node.id in _OWN_NAMES and not self._fields.knows(node.id):
            return None
        name = self._fields.spelt(self._quoted.get(node.id, node.id))
        if name not in self.made.names:
            self.made.names.append(name)
        return name

    def condition(self, node: ast.expr) -> Steps:
        match node:
            case ast.BoolOp(kind, parts):
                joint = op.AND if isinstance(kind, ast.And) else op.OR
                return _joined(list(map(self.condition, parts)), joint)
            case ast.UnaryOp(ast.Not(), operand):
                return [*self.condition(operand), (op.NOT, 0)]
            case ast.Compare(first, signs, rest):
                pairs = zip([first, *rest], signs, rest, strict=False)
                return _joined([self._comparison(*pair) for pair in pairs], op.AND)
            case ast.Call(ast.Name("missing"), [named], []) if name := self._name(named):
                if isinstance(self._fields.input(name), NumberField):
                    return [*self.number(named), (op.MISSING, 0)]
                return [(op.COLUMN, self._fields.among(name, ())), (op.MISSING, 0)]
            case ast.Name() if name := self._name(node):
                if isinstance(self._fields.input(name), CategoryField):
                    return self._one_of(node, [True])
                return [*self.number(node), (op.NUMBER, 0), (op.EQUAL, 0), (op.NOT, 0)]
        return self._refuse(node, "is not a condition, as income < 9000 is")

    def _comparison(self, left: ast.expr, sign: ast.cmpop, right: ast.expr) -> Steps:
        if type(sign) in _ORDERS:
            return [*self.number(left), *self.number(right), (_ORDERS[type(sign)], 0)]
        if isinstance(sign, ast.In | ast.NotIn):
            listed = list(map(_literal, getattr(right, "elts", ())))
            if not listed or None in listed:
                self._refuse(right, 'is not a list of values, as ["rent", "other"] is')
            steps = self._one_of(left, listed)
        elif not isinstance(sign, ast.Eq | ast.NotEq):
            self._refuse(ast.Compare(left, [sign], [right]), "is not allowed. Use == or missing()")
        elif (value := _literal(right)) is not None:
            steps = self._one_of(left, [value])
        elif (value := _literal(left)) is not None:
            steps = self._one_of(right, [value])
        else:
            steps = [*self.number(left), *self.number(right), (op.EQUAL, 0)]
        return steps + [(op.NOT, 0)] * isinstance(sign, ast.NotIn | ast.NotEq)

    def _one_of(self, node: ast.expr, values: list[Any]) -> Steps:
        name = self._name(node)
        known = self._fields.input(name) if name else None
        if isinstance(known, CategoryField) or any(isinstance(value, str) for value in values):
            if not name:
                self._refuse(node, "is a number, and is compared with text")
            if isinstance(known, CategoryField) and known.yes_or_no:
                values = [bool(value) if value in (0, 1) else value for value in values]
            labels = [v if isinstance(v, str | bool) else f"{v:.15g}" for v in values]
            self.made.labels += [(name, str(label)) for label in labels]
            column = op.COLUMN, self._fields.among(name, list(map(str, labels)))
            above: Steps = [column, (op.NUMBER, 0), (op.AT_LEAST, 0)]
            return _joined([above, [column, (op.NUMBER, len(labels)), (op.LESS, 0)]], op.AND)
        if name and isinstance(known, NumberField):  # Only here is a bureau's code no gap.
            steps: Steps = [(op.COLUMN, self._fields.value(name))]
            values = [known.parse(float(value)) for value in values]
        else:
            steps = self.number(node)
        return _joined([[*steps, (op.NUMBER, value), (op.EQUAL, 0)] for value in values], op.OR)

    def number(self, node: ast.expr) -> Steps:
        if type(value := _literal(node)) is float:
            return [(op.NUMBER, value)]
        match node:
            case ast.Name(own):
                if not (name := self._name(node)):
                    return [(_OWN_NAMES[own], 0)]
                known = self._fields.input(name)
                if known and known.kind != "number":
                    way = "== or in" if known.kind == "category" else "months_between(a, b)"
                    self._refuse(node, f"is a {known.kind}, and no number. Use {way}")
                drops = [(op.DROP_CODE, code) for code in getattr(known, "codes", ())]
                return [(op.COLUMN, self._fields.value(name)), *drops]
            case ast.BinOp(left, sign, right) if type(sign) in _ARITHMETIC:
                return [*self.number(left), *self.number(right), (_ARITHMETIC[type(sign)], 0)]
            case ast.UnaryOp(ast.USub(), operand):
                return [*self.number(operand), (op.NEGATE, 0)]
            case ast.Call(ast.Name("abs"), [operand], []):
                return [*self.number(operand), (op.ABS, 0)]
            case ast.Call(ast.Name("min" | "max" as which), [_, _, *_] as parts, []):
                return _joined(list(map(self.number, parts)), op.MIN if which == "min" else op.MAX)
            case ast.Call(ast.Name(span), [first, last], []) if span in _SPANS:
                return self._span(span, first, last)
            case ast.Call():
                self._refuse(node, f"is no proper call of one of: {_FUNCTIONS}")
        return self._refuse(node, "is not a number. Only + - * / ** work on numbers")

    def _span(self, span: str, first: ast.expr, last: ast.expr) -> Steps:
        """Whole days, months or years, as birthdays count them."""
        steps: Steps = []
        for node in (first, last):
            if (
                isinstance(fixed := _literal(node), str)
                and _ISO.fullmatch(fixed)
                and read_date(fixed)
            ):
                steps.append((op.NUMBER, next(iter(read_date(fixed).values()))))
                continue
            name = self._name(node)
            if not name or getattr(self._fields.input(name), "kind", "date") != "date":
                self._refuse(node, "is neither a date's name nor like '2024-01-31'")
            steps.append((op.COLUMN, self._fields.day(name)))
        if span == "days_between":
            return [*steps[::-1], (op.SUBTRACT, 0)]
        return [*steps, (op.MONTHS, 0), *[(op.YEARS, 0)] * (span == "years_between")]


def _literal(node: ast.expr) -> Any:
    """A text, a truth value or a finite float. None if the node is none of those."""
    match node:
        case ast.Constant(str() | bool() as value):
            return value
        case ast.Constant(int() | float() as number) if abs(number) < 1e30:
            return float(number)
        case ast.UnaryOp(ast.USub(), ast.Constant() as size) if type(_literal(size)) is float:
            return -_literal(size)
    return None
