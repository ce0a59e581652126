"""One SELECT over the table `applications`, as a chain of named steps.

Each step is materialised, or a planner would copy a whole sum of trees into each use of it.
"""

import math
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Literal

from loanscore.deciding.explanations import MOST_REASONS
from loanscore.exporting.card import Card, Line
from loanscore.exporting.unpacked import Among, Node, Split, Test, Unpacked, codebook, leaves_of
from loanscore.schema.fields import CategoryField, DateField, NumberField
from loanscore.scoring.calibration import MARGIN, MOST_LOG_ODDS
from loanscore.values.dates import DAYS_IN_MONTH

Dialect = Literal["postgresql", "sqlite", "duckdb"]
Step = dict[str, str]
"""Each of a step's columns, with its expression."""
_FEW_ROWS = """
-- Always true. The planner then expects few rows, and does not spend minutes compiling the trees.
WHERE one = 1 AND one + 1 = 2 AND one + 2 = 3"""
_TERMS = 30
"""In one pair of brackets. Parsers limit how deep an expression may be."""


def as_sql(model: Unpacked, card: Card | None, dialect: Dialect, carry: Sequence[str]) -> str:
    inputs = {f"x{at}": _input(model, at, dialect) for at in model.columns}
    steps = [{f"c{at}": f"a.{_name(name)}" for at, name in enumerate(carry)} | inputs]
    steps += _card_steps(model, card, dialect) if card else _tree_steps(model, dialect)
    scale, carried = model.decider.version.scale, [f"c{at}" for at in range(len(carry))]
    bounded = (
        f"CASE WHEN abs(odds) > {MOST_LOG_ODDS} THEN {MOST_LOG_ODDS} * sign(odds) ELSE odds END"
    )
    points = f"{_real(scale.points(0.0))} + {_real(scale.factor)} * odds"
    answers = [f"c{at} AS {_name(name)}" for at, name in enumerate(carry)]
    answers += [
        f"1 / (1 + exp(-({bounded}))) AS probability",
        f"CAST(round({points}) AS INTEGER) AS score",
        *(_reasons(card) if card else ()),
    ]
    chain = []
    steps[0] |= {"one": "1"} if (hinted := dialect == "postgresql" and not card) else {}
    for at, step in enumerate(steps):
        columns = [*carried * bool(at), *(_aliased(name, value) for name, value in step.items())]
        source = f"step{at}" if at else "applications AS a"
        source += _FEW_ROWS * (hinted and at == 1)
        chain.append(f"step{at + 1} AS MATERIALIZED (\n{_select(columns, source)}\n)")
    return "WITH " + ",\n".join(chain) + f"\n{_select(answers, f'step{len(steps)}')}\n"


def _select(columns: Iterable[str], source: str) -> str:
    return "SELECT\n  " + ",\n  ".join(columns) + f"\nFROM {source}"


def _aliased(name: str, value: str) -> str:
    return name if name == value else f"{value} AS {name}"


def _name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _real(number: float) -> str:
    """With an exponent, or DuckDB would take it for a decimal of few digits."""
    return repr(float(number)) + "e0" * ("e" not in repr(float(number)))


def _edge(number: float, dialect: Dialect) -> str:
    """A number that values are compared with. SQLite may misread a long one's last bit."""
    if round(number, 4) == number and abs(number) < 1e11:
        return repr(number + 0.0).removesuffix(".0") + "e0" * (number % 1 != 0)
    if dialect != "sqlite":
        return _real(number)
    fraction, exponent = math.frexp(number)
    digits = min(53, exponent + 1074)  # The smallest floats have fewer.
    return f"{int(fraction * 2**digits)} * pow(2, {exponent - digits})"


def _case(branches: Iterable[tuple[str, str]], otherwise: str, gap: str = " ") -> str:
    whens = gap.join(f"WHEN {condition} THEN {value}" for condition, value in branches)
    return f"CASE{gap}{whens}{gap}ELSE {otherwise} END" if whens else otherwise


def _input(model: Unpacked, column: int, dialect: Dialect) -> str:
    """A number, a date's months before the loan, or a category's code."""
    field = model.fields[column]
    if isinstance(field, CategoryField):
        return _code(field)
    if isinstance(field, DateField):
        days = f"{_day(model.loan_date, dialect)} - {_day(field.name, dialect)}"
        return f"CAST({days} AS DOUBLE PRECISION) / {_real(DAYS_IN_MONTH)}"
    return _number(field, dialect)


def _folded(name: str) -> str:
    return f"lower(trim(CAST(a.{_name(name)} AS TEXT)))"


def _code(field: CategoryField) -> str:
    book, texts = codebook(field), dict[int, list[str]]()
    labels = {label.strip().lower(): label.strip() for label in field.categories}
    for text, code in book.codes.items():
        # Engines differ on the case of other scripts, so each folds those labels for itself.
        cases = () if text.isascii() else sorted({labels.get(text, text), text.upper()})
        texts.setdefault(code, []).extend([_text(text), *(f"lower({_text(c)})" for c in cases)])
    gap = f"a.{_name(field.name)} IS NULL", str(book.gap)
    known = [(f"{_folded(field.name)} IN ({', '.join(some)})", str(n)) for n, some in texts.items()]
    return _case([gap, *known], str(book.unknown), "\n    ")


def _sqlite_error(name: str, kind: str) -> str:
    """SQLite would read any text as some number, and has no way to raise but a function's fault."""
    return f"json_extract('{{}}', {_text(f'Not a {kind}, in {name}: ')} || a.{_name(name)})"


def _day(name: str, dialect: Dialect) -> str:
    """As it is written, whatever its time and zone."""
    day = f"NULLIF(substr(CAST(a.{_name(name)} AS TEXT), 1, 10), '')"
    if dialect != "sqlite":
        return f"CAST({day} AS DATE)"
    sound = f"{day} IS NULL OR date({day}) = {day}"
    return _case([(sound, f"julianday({day})")], _sqlite_error(name, "date"))


def _number(field: NumberField, dialect: Dialect) -> str:
    own, folded = f"a.{_name(field.name)}", _folded(field.name)
    flags = (("false", 0.0), ("true", 1.0)) * ((field.seen.low, field.seen.high) == (0, 1))
    gaps = ", ".join(map(_text, ["", "nan", "na", "n/a", "null", *field.reading.strays]))
    branches = [
        (f"{folded} = {_text(w)}", _edge(n, dialect)) for w, n in (*field.reading.words, *flags)
    ]
    branches.append((f"{own} IS NULL OR {folded} IN ({gaps})", "NULL"))
    # By way of its text, a REAL keeps the decimal that it was given. SQLite's text drops digits.
    value = f"CAST({own if dialect == 'sqlite' else folded} AS DOUBLE PRECISION)"
    if dialect == "sqlite":
        unread = f"typeof({own}) = 'text' AND {value} <> {own}"
        branches.append((unread, _sqlite_error(field.name, "number")))
    branches += [
        (f"{value} = {_edge(a, dialect)}", _edge(b, dialect)) for a, b in field.reading.moved
    ]
    return _case(branches, value, "\n    ")


def _sum(terms: list[str]) -> str:
    while len(terms) > _TERMS:
        terms = [f"({_sum(terms[at : at + _TERMS])})" for at in range(0, len(terms), _TERMS)]
    return "\n  + ".join(terms)


def _tree_steps(model: Unpacked, dialect: Dialect) -> list[Step]:
    """A number becomes its rank among the thresholds, so that each of those is written once.

    In `low3`, a gap in input 3 ranks below all, and in `high3` above.
    """
    ranks, lanes, places = {}, {}, {}
    for at in model.columns:
        if isinstance(model.fields[at], CategoryField):
            ranks[f"x{at}"] = lanes[f"x{at}"] = f"x{at}"
            continue
        places[at] = {value: place for place, value in enumerate(model.thresholds(at))}
        branches = [
            (f"x{at} <= {_edge(value, dialect)}", str(n)) for value, n in places[at].items()
        ]
        ranks[f"low{at}"] = _case([(f"x{at} IS NULL", "-1"), *branches], str(len(branches)))
        lanes[f"low{at}"] = f"low{at}"
        lanes[f"high{at}"] = f"CASE WHEN low{at} < 0 THEN {len(branches)} ELSE low{at} END"

    @cache
    def condition(test: Test, passes: bool) -> str:
        if isinstance(test, Among):
            codes = ", ".join(map(str, test.codes or [-1]))
            return f"x{test.column} {'IN' if passes else 'NOT IN'} ({codes})"
        lane = f"{'low' if test.gap_passes else 'high'}{test.column}"
        return f"{lane} {'<=' if passes else '>'} {places[test.column][test.value]}"

    def tree(node: Node) -> str:
        """Only the smaller side of a split is nested, so that no tree is too deep for a parser."""
        branches = []
        while isinstance(node, Split):
            passes = leaves_of(node.passed) <= leaves_of(node.failed)
            smaller, larger = (node.passed, node.failed) if passes else (node.failed, node.passed)
            branches.append((condition(node.test, passes), tree(smaller)))
            node = larger
        return _case(branches, _real(node))

    curve = model.decider.model.calibration
    odds = f"{_real(curve.intercept)} + {_real(curve.slope)} * total"
    if curve.low or curve.high:
        odds += f" + {_real(curve.low)} * ln(total + {_real(MARGIN)})"
        odds += f" - {_real(curve.high)} * ln(1 - total + {_real(MARGIN)})"
    total = f"CAST({_sum(list(map(tree, model.trees)))} AS DOUBLE PRECISION)"
    return [ranks, lanes, {"total": total}, {"odds": odds}]


def _card_steps(model: Unpacked, card: Card, dialect: Dialect) -> list[Step]:
    """Each input's points and reason; each reason's cost; and its place among the costs."""

    def holds(column: int, line: Line) -> str:
        if line.equals:
            return f"x{column} IN ({', '.join(_edge(float(v), dialect) for v in line.equals)})"
        return f"x{column} " + (
            "IS NULL" if line.up_to is None else f"<= {_edge(line.up_to, dialect)}"
        )

    def by_line(column: int, values: list[str]) -> str:
        conditions = [holds(column, line) for line in card.lines[column][:-1]]
        return _case(zip(conditions, values, strict=False), values[-1], "\n    ")

    lined: Step = {}
    for at, lines in card.lines.items():
        lined[f"points{at}"] = by_line(at, [_real(line.points) for line in lines])
        if any(line.blameless for line in lines):
            lined[f"blamed{at}"] = by_line(at, [_real(card.blamed(at, line)) for line in lines])
        for part in ("code", "text"):
            lined[f"{part}{at}"] = by_line(at, [_text(line.reason[part]) for line in lines])
    scale = model.decider.version.scale
    total = _sum([_real(card.base), *(f"points{at}" for at in card.lines)])
    unscaled = f"CAST({total} AS DOUBLE PRECISION) - {_real(scale.points(0.0))}"
    costed = {"odds": f"({unscaled}) / {_real(scale.factor)}"}
    for group, members in enumerate(card.groups):
        own = {at: f"blamed{at}" if f"blamed{at}" in lined else f"points{at}" for at in members}
        costs = {at: f"({_real(card.usual[at])} - {own[at]})" for at in members}
        costed[f"cost{group}"] = " + ".join(costs.values())
        worst = [
            (" AND ".join(f"{costs[at]} >= {costs[other]}" for other in members[n + 1 :]), at)
            for n, at in enumerate(members[:-1])
        ]
        for part in ("code", "text"):
            branches = [(condition, f"{part}{at}") for condition, at in worst]
            costed[f"{part}{group}"] = _case(branches, f"{part}{members[-1]}")
    placed, groups = {name: name for name in costed if "cost" not in name}, range(len(card.groups))
    for group in groups:
        ahead = [
            f"CAST(cost{other} {'>=' if other < group else '>'} cost{group} AS INTEGER)"
            for other in groups
            if other != group
        ]
        placed[f"place{group}"] = (
            f"CASE WHEN cost{group} > 1e-9 THEN {' + '.join(['1', *ahead])} END"
        )
    return [lined, costed, placed]


def _reasons(card: Card) -> list[str]:
    return [
        _case([(f"place{at} = {place}", f"{part}{at}") for at in range(len(card.groups))], "NULL")
        + f" AS reason_{place}_{part}"
        for place in range(1, MOST_REASONS + 1)
        for part in ("code", "text")
    ]
