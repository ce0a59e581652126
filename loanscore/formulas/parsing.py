"""Turn a formula's text into steps. The text is only ever parsed, so it can run no code."""

import ast
import re
from collections.abc import Callable, Sequence
from typing import NoReturn

from loanscore.errors import InvalidSetting, quoted
from loanscore.formulas.formula import (
    FieldUse,
    Formula,
    IsAmong,
    IsMissing,
    Kind,
    Literal,
    ReadDay,
    ReadNumber,
    Scope,
)
from loanscore.formulas.machine import Instruction, Op
from loanscore.schema.fields import CategoryField, DateField, NumberField
from loanscore.values.dates import read_date
from loanscore.values.numbers import LARGEST

LONGEST_FORMULA = 50_000
_ARITHMETIC = {
    ast.Add: Op.ADD,
    ast.Sub: Op.SUBTRACT,
    ast.Mult: Op.MULTIPLY,
    ast.Div: Op.DIVIDE,
    ast.Pow: Op.POWER,
}
_ORDERINGS = {ast.Lt: Op.LESS, ast.LtE: Op.AT_MOST, ast.Gt: Op.MORE, ast.GtE: Op.AT_LEAST}
_SPANS = {
    "days_between": [Op.DAYS_BETWEEN],
    "months_between": [Op.MONTHS_BETWEEN],
    "years_between": [Op.MONTHS_BETWEEN, Op.WHOLE_YEARS],
}
_FUNCTIONS = ", ".join(["min", "max", "abs", "missing", *_SPANS])
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_TOKEN = re.compile(
    r"""(?P<text>"[^"]*"|'[^']*')"""
    r"|`(?P<name>[^`]+)`"
    r"|(?P<unclear>\#|\d,\d{3}\b)"
    r"|(?P<keyword>\b(?i:and|or|not|in|true|false)\b)"
    r"|\s"
)
_STAND_IN = re.compile(r"_field_\d+_")


def parse_formula(text: str, kind: Kind, scope: Scope, place: str) -> Formula:
    """`place` says where the text stands, and begins the message of any mistake in it."""
    if len(text) > LONGEST_FORMULA:
        raise InvalidSetting(f"{place}: it has more than {LONGEST_FORMULA:,} characters.")
    try:
        return _Parser(text, kind, scope, place).formula()
    except (RecursionError, MemoryError):
        raise InvalidSetting(
            f"{place}: it is nested too deeply. Split it into several rules."
        ) from None


class _Parser:
    """Python's own parser makes the tree. Each method here adds one kind of node to the steps."""

    def __init__(self, text: str, kind: Kind, scope: Scope, place: str) -> None:
        self._text = text
        self._kind = kind
        self._scope = scope
        self._place = place
        self._steps: list[Instruction | FieldUse] = []
        self._backticked: dict[str, str] = {}
        """Each name between backticks, under the identifier that stands in for it."""

    def formula(self) -> Formula:
        tree = self._tree()
        if self._kind is Kind.CONDITION:
            self._condition(tree)
        else:
            self._number(tree)
        if self._kind is Kind.FINITE_NUMBER:
            self._add(Op.GAP_IF_INFINITE)
        return Formula(tuple(self._steps))

    def _tree(self) -> ast.expr:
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

    def _refuse(self, node: ast.expr, why: str) -> NoReturn:
        written = self._as_written(ast.unparse(node))
        raise InvalidSetting(f"{self._place}: {quoted(written)} {why}.")

    def _add(self, operation: Op, argument: float = 0.0) -> None:
        self._steps.append(Instruction(operation, argument))

    def _add_joined(
        self, parts: Sequence[ast.expr], add_part: Callable[[ast.expr], None], joint: Op
    ) -> None:
        add_part(parts[0])
        for part in parts[1:]:
            add_part(part)
            self._add(joint)

    def _field_name(self, node: ast.expr) -> str | None:
        """The field that a node names, if it names one."""
        if not isinstance(node, ast.Name) or self._scope.place_of_given(node.id) is not None:
            return None
        return self._scope.spelt(self._backticked.get(node.id, node.id))

    def _condition(self, node: ast.expr) -> None:
        match node:
            case ast.BoolOp(sign, parts):
                joint = Op.AND if isinstance(sign, ast.And) else Op.OR
                self._add_joined(parts, self._condition, joint)
            case ast.UnaryOp(ast.Not(), operand):
                self._condition(operand)
                self._add(Op.NOT)
            case ast.Compare(first, signs, others):
                # `a < b < c` means `a < b and b < c`.
                operands = [first, *others]
                for at, comparison in enumerate(signs):
                    self._comparison(operands[at], comparison, operands[at + 1])
                    if at > 0:
                        self._add(Op.AND)
            case ast.Call(ast.Name("missing"), [argument], []) if self._field_name(argument):
                self._steps.append(IsMissing(str(self._field_name(argument))))
            case ast.Name() if name := self._field_name(node):
                self._flag(node, name)
            case _:
                self._refuse(node, "is not a condition, as income < 9000 is")

    def _flag(self, node: ast.expr, name: str) -> None:
        """A name alone holds if it is yes, or any number but 0."""
        if isinstance(self._scope.input(name), CategoryField):
            self._steps.append(IsAmong(name, (True,)))
            return
        self._number(node)
        self._add(Op.CONSTANT, 0)
        self._add(Op.EQUAL)
        self._add(Op.NOT)

    def _comparison(self, left: ast.expr, sign: ast.cmpop, right: ast.expr) -> None:
        if type(sign) in _ORDERINGS:
            self._number(left)
            self._number(right)
            self._add(_ORDERINGS[type(sign)])
        elif isinstance(sign, ast.In | ast.NotIn):
            self._one_of(left, self._listed(right))
        elif not isinstance(sign, ast.Eq | ast.NotEq):
            self._refuse(ast.Compare(left, [sign], [right]), "is not allowed. Use == or missing()")
        elif (value := _literal(right)) is not None:
            self._one_of(left, [value])
        elif (value := _literal(left)) is not None:
            self._one_of(right, [value])
        else:
            self._number(left)
            self._number(right)
            self._add(Op.EQUAL)
        if isinstance(sign, ast.NotIn | ast.NotEq):
            self._add(Op.NOT)

    def _listed(self, node: ast.expr) -> list[Literal]:
        items = node.elts if isinstance(node, ast.List | ast.Tuple | ast.Set) else []
        values = [value for value in map(_literal, items) if value is not None]
        if not items or len(values) < len(items):
            self._refuse(node, 'is not a list of values, as ["rent", "other"] is')
        return values

    def _one_of(self, node: ast.expr, values: list[Literal]) -> None:
        has_text = any(isinstance(value, str) for value in values)
        name = self._field_name(node)
        if name and (has_text or not isinstance(self._scope.input(name), DateField)):
            self._steps.append(IsAmong(name, tuple(values)))
            return
        if has_text:
            self._refuse(node, "is a number, and is compared with text")
        self._number(node)
        self._add(Op.ONE_OF, len(values))
        for value in values:
            self._add(Op.CONSTANT, float(value))

    def _number(self, node: ast.expr) -> None:
        value = _literal(node)
        if type(value) is float:
            self._add(Op.CONSTANT, value)
            return
        match node:
            case ast.Name():
                self._named_number(node)
            case ast.BinOp(left, sign, right) if type(sign) in _ARITHMETIC:
                self._number(left)
                self._number(right)
                self._add(_ARITHMETIC[type(sign)])
                # Otherwise `min(50000, income / 0)` would hide that it had divided by zero.
                if self._kind is Kind.FINITE_NUMBER:
                    self._add(Op.GAP_IF_INFINITE)
            case ast.UnaryOp(ast.USub(), operand):
                self._number(operand)
                self._add(Op.NEGATE)
            case ast.Call(ast.Name("abs"), [operand], []):
                self._number(operand)
                self._add(Op.ABS)
            case ast.Call(ast.Name("min" | "max" as function), [_, _, *_] as parts, []):
                self._add_joined(parts, self._number, Op.MIN if function == "min" else Op.MAX)
            case ast.Call(ast.Name(function), [first, last], []) if function in _SPANS:
                self._date(first)
                self._date(last)
                for operation in _SPANS[function]:
                    self._add(operation)
            case ast.Call():
                self._refuse(node, f"is no proper call of one of: {_FUNCTIONS}")
            case _:
                self._refuse(node, "is not a number. Only + - * / ** work on numbers")

    def _named_number(self, node: ast.Name) -> None:
        place = self._scope.place_of_given(node.id)
        if place is not None:
            self._add(Op.GIVEN, place)
            return
        name = str(self._field_name(node))
        known = self._scope.input(name)
        if known and not isinstance(known, NumberField):
            way = "== or in" if isinstance(known, CategoryField) else "months_between(a, b)"
            self._refuse(node, f"is a {known.kind}, and no number. Use {way}")
        self._steps.append(ReadNumber(name))

    def _date(self, node: ast.expr) -> None:
        text = _literal(node)
        if isinstance(text, str) and _ISO_DATE.fullmatch(text) and (readings := read_date(text)):
            self._add(Op.CONSTANT, readings[True])
            return
        name = self._field_name(node)
        if not name or not isinstance(self._scope.input(name), DateField | None):
            self._refuse(node, "is neither a date's name nor like '2024-01-31'")
        self._steps.append(ReadDay(name))


def _literal(node: ast.expr) -> Literal | None:
    """A text, a truth value or a finite float. None if the node is none of those."""
    match node:
        case ast.Constant(str() | bool() as value):
            return value
        case ast.Constant(int() | float() as number) if abs(number) < LARGEST:
            return float(number)
        case ast.UnaryOp(ast.USub(), ast.Constant() as operand):
            size = _literal(operand)
            return -size if type(size) is float else None
    return None
