"""Turn a formula's text into steps. The text is only ever parsed, so it can run no code."""

import ast
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from loanscore.errors import InvalidSetting
from loanscore.formulas.formula import (
    EVERY_RECORD,
    Formula,
    IsAmong,
    IsMissing,
    Kind,
    Literal,
    ReadDay,
    ReadNumber,
    Reduction,
    Scope,
    Step,
)
from loanscore.formulas.machine import Instruction, Op
from loanscore.formulas.reducing import Reduce
from loanscore.formulas.source_text import SourceText
from loanscore.schema.fields import CategoryField, DateField, Field, NumberField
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
_REDUCTIONS = {one.name.lower(): one for one in Reduce if one is not Reduce.UNKNOWN}
_FUNCTIONS = ", ".join(["min", "max", "abs", "missing", *_SPANS])
_A_REDUCTION = "sum(a.balance for a in accounts if a.balance > 0)"
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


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


def derived_formula(name: str, scope: Scope) -> Formula:
    """A derived input's formula. Any other derived input that it names is written out in it."""
    place = f"derived, {name}"
    if name not in scope.derived_formulas:
        scope.derived_formulas[name] = None
        text = scope.derived_texts[name]
        scope.derived_formulas[name] = parse_formula(text, Kind.INPUT, scope, place)
    formula = scope.derived_formulas[name]
    if formula is None:
        raise InvalidSetting(f"{place}: it needs its own result. Write it from other fields.")
    return formula


class _Named(NamedTuple):
    """A field that a formula names."""

    name: str
    list_name: str
    known: Field | None
    """How training read it, if it did."""


class _Loop(NamedTuple):
    """The `for record in list` of the reduction that is being parsed."""

    record: str
    list_name: str


class _Parser:
    """Python's own parser makes the tree. Each method here adds one kind of node to the steps."""

    def __init__(self, text: str, kind: Kind, scope: Scope, place: str) -> None:
        self._source = SourceText(text, place)
        self._kind = kind
        self._scope = scope
        self._steps: list[Step] = []
        self._loop: _Loop | None = None

    def formula(self) -> Formula:
        tree = self._source.tree()
        if self._kind is Kind.CONDITION:
            self._condition(tree)
        elif self._kind is Kind.INPUT:
            self._number_or_condition(tree)
        else:
            self._number(tree)
        self._keep_finite()
        return Formula(tuple(self._steps))

    def _add(self, operation: Op, argument: float = 0.0) -> None:
        self._steps.append(Instruction(operation, argument))

    def _add_joined(
        self, parts: Sequence[ast.expr], add_part: Callable[[ast.expr], None], joint: Op
    ) -> None:
        add_part(parts[0])
        for part in parts[1:]:
            add_part(part)
            self._add(joint)

    def _keep_finite(self) -> None:
        if self._kind in (Kind.FINITE_NUMBER, Kind.INPUT):
            self._add(Op.GAP_IF_INFINITE)

    def _field(self, node: ast.expr) -> _Named | None:
        """The field of the application or of a record that a node names, if it names one."""
        if isinstance(node, ast.Attribute):
            return self._field_of_record(node)
        if not isinstance(node, ast.Name) or self._scope.place_of_given(node.id) is not None:
            return None
        if self._loop and node.id == self._loop.record:
            self._source.refuse(
                node, f"is a whole record. Name one of its fields, as in {node.id}.amount"
            )
        name = self._scope.spelt(self._source.name(node.id))
        if self._scope.is_a_list(name):
            self._source.refuse(node, f"is a list. Reduce it to a number, as in {_A_REDUCTION}")
        if self._is_written_out(name):
            return None
        return _Named(name, "", self._scope.known(name))

    def _field_of_record(self, node: ast.Attribute) -> _Named:
        loop = self._loop
        if not (loop and isinstance(node.value, ast.Name) and node.value.id == loop.record):
            self._source.refuse(
                node, "is no field of a record. Put a name with dots between `backticks`"
            )
        scope = self._scope.of_list(loop.list_name)
        name = scope.spelt(self._source.name(node.attr))
        return _Named(name, loop.list_name, scope.known(name))

    def _is_written_out(self, name: str) -> bool:
        """Whether a name stands for a derived input whose own formula must take its place.

        A rule can read a model's input from the row of facts. That is too late for a reduction,
        and for another derived input.
        """
        if name not in self._scope.derived_texts:
            return False
        return self._kind is Kind.INPUT or bool(self._loop) or name not in self._scope.schema.names

    def _reduction(self, node: ast.Call, operation: Reduce, argument: ast.expr) -> None:
        if self._loop:
            self._source.refuse(node, "is a reduction within another. Reduce each list by itself")
        match argument:
            case ast.Name() if operation in (Reduce.COUNT, Reduce.UNKNOWN):
                list_name = self._list_name(argument)
                self._steps.append(Reduction(operation, list_name, EVERY_RECORD, EVERY_RECORD))
            case ast.GeneratorExp(value, [ast.comprehension(ast.Name(record), source, tests)]):
                self._loop = _Loop(record, self._list_name(source))
                self._steps.append(self._over_records(operation, value, tests, self._loop))
                self._loop = None
            case _:
                self._source.refuse(node, f"must go over one list, as {_A_REDUCTION} does")

    def _over_records(
        self, operation: Reduce, value: ast.expr, tests: list[ast.expr], loop: _Loop
    ) -> Reduction:
        condition = EVERY_RECORD
        if tests:
            condition = self._apart(lambda: self._add_joined(tests, self._condition, Op.AND))
        is_the_record = isinstance(value, ast.Name) and value.id == loop.record
        if is_the_record and operation in (Reduce.COUNT, Reduce.ANY):
            return Reduction(operation, loop.list_name, EVERY_RECORD, condition)

        add_value = self._condition if operation is Reduce.ANY else self._number_or_condition
        # To count a condition is to count the records for which it holds.
        if operation is Reduce.COUNT and _is_a_condition(value):
            operation = Reduce.SUM
        return Reduction(
            operation, loop.list_name, self._apart(lambda: add_value(value)), condition
        )

    def _apart(self, add_steps: Callable[[], None]) -> Formula:
        """The steps that a call adds, as a formula of their own."""
        outer_steps = self._steps
        self._steps = []
        add_steps()
        formula = Formula(tuple(self._steps))
        self._steps = outer_steps
        return formula

    def _list_name(self, node: ast.expr) -> str:
        if not isinstance(node, ast.Name):
            self._source.refuse(node, "is not the name of a list")
        name = self._scope.spelt(self._source.name(node.id))
        if self._scope.known(name) or name in self._scope.derived_texts:
            self._source.refuse(node, "is a single value, and no list")
        return self._scope.list_schema(name).name

    def _number_or_condition(self, node: ast.expr) -> None:
        if _is_a_condition(node):
            self._condition(node)
        else:
            self._number(node)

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
            case ast.Call(ast.Name("any"), [argument], []):
                self._reduction(node, Reduce.ANY, argument)
            case ast.Call(ast.Name("missing"), [argument], []):
                self._missing(node, argument)
            case ast.Name() | ast.Attribute() if not self._is_given(node):
                self._flag(node)
            case _:
                self._source.refuse(node, "is not a condition, as income < 9000 is")

    def _is_given(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Name) and self._scope.place_of_given(node.id) is not None

    def _missing(self, node: ast.Call, argument: ast.expr) -> None:
        name = self._source.name(argument.id) if isinstance(argument, ast.Name) else None
        if name and self._scope.is_a_list(self._scope.spelt(name)):
            self._reduction(node, Reduce.UNKNOWN, argument)
        elif field := self._field(argument):
            self._steps.append(IsMissing(field.name, list_name=field.list_name))
        else:
            self._number(argument)
            self._add(Op.IS_GAP)

    def _flag(self, node: ast.expr) -> None:
        """A name alone holds if it is yes, or any number but 0."""
        field = self._field(node)
        if field and isinstance(field.known, CategoryField):
            self._steps.append(IsAmong(field.name, (True,), list_name=field.list_name))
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
            self._source.refuse(
                ast.Compare(left, [sign], [right]), "is not allowed. Use == or missing()"
            )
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
            self._source.refuse(node, 'is not a list of values, as ["rent", "other"] is')
        return values

    def _one_of(self, node: ast.expr, values: list[Literal]) -> None:
        has_text = any(isinstance(value, str) for value in values)
        field = self._field(node)
        if field and (has_text or not isinstance(field.known, DateField)):
            self._steps.append(IsAmong(field.name, tuple(values), list_name=field.list_name))
            return
        if has_text:
            self._source.refuse(node, "is a number, and is compared with text")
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
            case ast.Name() | ast.Attribute():
                self._named_number(node)
            case ast.BinOp(left, sign, right) if type(sign) in _ARITHMETIC:
                self._number(left)
                self._number(right)
                self._add(_ARITHMETIC[type(sign)])
                # Otherwise `min(50000, income / 0)` would hide that it had divided by zero.
                self._keep_finite()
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
            case ast.Call(ast.Name(function), [argument], []) if _reduces(function, argument):
                self._reduction(node, _REDUCTIONS[function], argument)
            case ast.Call():
                calls = f"{_FUNCTIONS}. Nor does it reduce a list, as {_A_REDUCTION} does"
                self._source.refuse(node, f"is no proper call of one of: {calls}")
            case _:
                self._source.refuse(node, "is not a number. Only + - * / ** work on numbers")

    def _named_number(self, node: ast.Name | ast.Attribute) -> None:
        field = self._field(node)
        if field is None:
            assert isinstance(node, ast.Name)
            self._given_or_derived(node)
            return
        if field.known and not isinstance(field.known, NumberField):
            way = "== or in" if isinstance(field.known, CategoryField) else "months_between(a, b)"
            self._source.refuse(node, f"is a {field.known.kind}, and no number. Use {way}")
        self._steps.append(ReadNumber(field.name, list_name=field.list_name))

    def _given_or_derived(self, node: ast.Name) -> None:
        place = self._scope.place_of_given(node.id)
        if place is not None:
            if self._loop:
                self._source.refuse(node, "is not known until the lists have been reduced")
            self._add(Op.GIVEN, place)
            return
        formula = derived_formula(self._scope.spelt(self._source.name(node.id)), self._scope)
        if self._loop and formula.reductions:
            self._source.refuse(node, "is a reduction within another. Reduce each list by itself")
        self._steps += formula.steps
        if len(self._steps) > LONGEST_FORMULA:
            self._source.refuse(node, "makes the formula too long, once it is written out")

    def _date(self, node: ast.expr) -> None:
        text = _literal(node)
        if isinstance(text, str) and _ISO_DATE.fullmatch(text) and (readings := read_date(text)):
            self._add(Op.CONSTANT, readings[True])
            return
        field = self._field(node)
        if not field or not isinstance(field.known, DateField | None):
            self._source.refuse(node, "is neither a date's name nor like '2024-01-31'")
        self._steps.append(ReadDay(field.name, list_name=field.list_name))


def _reduces(function: str, argument: ast.expr) -> bool:
    """Whether a call of one argument is a reduction. `min(income)` is only a slip."""
    goes_over_a_list = isinstance(argument, ast.GeneratorExp) or function == "count"
    return function in _REDUCTIONS and goes_over_a_list


def _is_a_condition(node: ast.expr) -> bool:
    match node:
        case ast.BoolOp() | ast.Compare() | ast.UnaryOp(ast.Not()):
            return True
        case ast.Call(ast.Name("missing" | "any")):
            return True
    return False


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
