"""A scorecard as lines, each with its points and the reason that it would give."""

import json
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from loanscore.arrays import Floats
from loanscore.deciding.phrasebook import Reason
from loanscore.deciding.value_kinds import KINDS, ValueKinds
from loanscore.exporting.unpacked import BEYOND, Unpacked, codebook
from loanscore.schema.fields import CategoryField, DateField, NumberField


@dataclass(frozen=True)
class Line:
    """The first of an input's lines that holds is the one that counts.

    One with neither `equals` nor `up_to` is for a gap. An input's last line takes what is left.
    """

    points: float
    reason: Reason
    equals: tuple[float, ...] = ()
    """Codes of categories, a gap's among them, or of a bureau."""
    up_to: float | None = None
    blameless: bool = False
    """It has fewer points than usual, but no better amount has more. So it is no reason."""


class Card(NamedTuple):
    base: float
    lines: dict[int, list[Line]]
    """By column."""
    usual: dict[int, float]
    """Each input's mean points among past borrowers. What falls short of that is a reason."""
    groups: list[list[int]]
    """The columns whose points are added up for one reason."""

    def blamed(self, column: int, line: Line) -> float:
        """The points that reasons go by."""
        return self.usual[column] + 1e-7 if line.blameless else line.points


def card_of(model: Unpacked) -> Card:
    decider = model.decider
    reference = np.array(decider.model.reference)
    kinds = decider.explanations.kinds
    printed = {part.input: part.lines for part in decider.version.summary.scorecard}

    def rows_with(column: int, values: Floats) -> Floats:
        rows = reference[:1].repeat(len(values), axis=0)
        rows[:, column] = values
        return rows

    def scores(column: int, values: Floats) -> Floats:
        log_odds = decider.model.calibration.apply(decider.model.raw(rows_with(column, values)))[0]
        return np.asarray(decider.version.scale.points(log_odds))

    base, lines, usual = float(scores(0, reference[0, :1])[0]), {}, {}
    for column in model.columns:
        places = _places(model, kinds, column)
        points = scores(column, values := np.array([value for value, _, _ in places]))
        # Only differences within an input count. Its level is that of the report's card.
        least = min((line.points for line in printed.get(model.fields[column].name, ())), default=0)
        shift, borrowers = least - points.min(), scores(column, reference[:, column])
        base, usual[column] = base - borrowers[0] - shift, float(borrowers.mean() + shift)
        rows, short = rows_with(column, values), np.zeros((len(values), len(model.fields)), bool)
        short[:, column] = points + shift < usual[column]
        at_best = kinds.at_best(rows, decider.model.raw(rows), short)[:, column].tolist()
        own_kinds = kinds.of(np.full(len(values), column), values).tolist()
        lines[column] = _merged(
            [
                Line(
                    _tidy(own),
                    decider.phrasebook.reason((column,), KINDS[kind]),
                    equals,
                    up_to,
                    best,
                )
                for own, (_, equals, up_to), kind, best in zip(
                    points + shift, places, own_kinds, at_best, strict=True
                )
            ]
        )
    groups = ([at for at in members if at in lines] for members in decider.phrasebook.factors)
    return Card(_tidy(base), lines, usual, [members for members in groups if members])


def _tidy(points: float) -> float:
    return round(float(points), 10) + 0.0


def _places(
    model: Unpacked, kinds: ValueKinds, column: int
) -> list[tuple[float, tuple[float, ...], float | None]]:
    """For each stretch of like values: one of them, and its line's `equals` and `up_to`."""
    field = model.fields[column]
    if isinstance(field, CategoryField):
        codes = enumerate([*range(field.levels), np.nan])
        return [(value, (code,), None) for code, value in codes]
    special = field.reading.codes if isinstance(field, NumberField) else ()
    edges = sorted({*model.thresholds(column), *kinds.borders(column), BEYOND} - {-BEYOND})
    ranges = [
        (float(np.nextafter(high, low)) if high in special else high, (), high)
        for low, high in pairwise([-BEYOND, *edges])
        if not (high in special and np.nextafter(high, low) == low)
    ]
    return [(np.nan, (), None), *((code, (code,), None) for code in special), *ranges]


def _merged(lines: list[Line]) -> list[Line]:
    """Codes that score alike share a line, and so do neighbouring ranges."""
    kept: list[Line] = []
    for line in lines:
        alike = [
            at
            for at, one in enumerate(kept)
            if (one.points, one.reason) == (line.points, line.reason)
        ]
        if line.equals and alike and kept[alike[0]].equals:
            kept[alike[0]] = replace(line, equals=kept[alike[0]].equals + line.equals)
        elif line.up_to is not None and len(kept) - 1 in alike and kept[-1].up_to is not None:
            kept[-1] = line
        else:
            kept.append(line)
    return kept


def points_table(model: Unpacked) -> pa.Table:
    card, rows = card_of(model), []
    for column, lines in card.lines.items():
        field, over = model.fields[column], None
        for line in lines:
            row: dict[str, object] = {"input": field.name, "points": line.points}
            if not line.blameless:
                row |= {"reason_code": line.reason["code"], "reason": line.reason["text"]}
            row["usual_points"] = card.usual[column]
            if isinstance(field, CategoryField):
                book, labels = codebook(field), [*field.categories, *field.rare]
                named = [label for label in labels if field.parse(label) in line.equals]
                rows += [row | {"when": "one of", "values": _listed(named)}] * bool(named)
                rows += [row | {"when": "empty"}] * (book.gap in line.equals)
                rows += [row | {"when": "not listed"}] * (book.unknown in line.equals)
            elif line.equals:
                moved = field.reading.moved if isinstance(field, NumberField) else ()
                written = {code: number for number, code in moved}
                numbers = [written.get(code, code) for code in line.equals]
                rows.append(row | {"when": "one of", "values": _listed(numbers)})
            elif line.up_to is None:
                rows.append(row | {"when": "empty"})
            else:
                when = "months before the loan" if isinstance(field, DateField) else "range"
                up_to = None if line.up_to == BEYOND else line.up_to
                rows.append(row | {"when": when, "over": over, "up_to": up_to})
                over = up_to
    rows.append({"when": "always", "points": card.base})
    names = "input when values over up_to points usual_points reason_code reason"
    return pa.table({name: [row.get(name) for row in rows] for name in names.split()})


def _listed(values: list[str] | list[float]) -> str:
    return json.dumps(values, ensure_ascii=False)
