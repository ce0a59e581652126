"""Numbers that stand in for what is no amount in a column of amounts.

A frequent word, such as `none`, gets a placeholder. So does a declared code that lies among the
amounts. Placeholders lie so far below the amounts that a real value there would be referred.
"""

import math
from collections import Counter
from dataclasses import replace

import numpy as np

from loanscore.schema.columns import ParsedColumn
from loanscore.schema.fields import NumberField
from loanscore.tables.cells import Column
from loanscore.values.numbers import read_amount, read_bound, read_number
from loanscore.values.spellings import word_key
from loanscore_training.data.field_profiles import least_rows

_MOST_WORDS = 8
_FEWEST_ROWS_OF_A_WORD = 3
_MOST_STRAYS = 50
"""So many of the words that are too rare for a placeholder are remembered."""


def with_placeholders(
    field: NumberField, column: Column, parsed: ParsedColumn, declared_codes: tuple[float, ...]
) -> tuple[NumberField, ParsedColumn]:
    """Give each frequent word a value of its own, and move declared codes out of the amounts."""
    word_of_row = _words_among_numbers(field, column, parsed)
    if not word_of_row and not declared_codes:
        return field, parsed
    counted = Counter(word_of_row.values()).most_common()
    fewest = max(least_rows(len(parsed.values)), _FEWEST_ROWS_OF_A_WORD)
    frequent = [word for word, rows in counted[:_MOST_WORDS] if rows >= fewest]
    unread = {word for row, word in word_of_row.items() if row in parsed.faults}
    strays = [word for word, _ in counted if word in unread and word not in frequent]
    worded_rows = {row: word for row, word in word_of_row.items() if word in frequent}

    values = parsed.values.copy()
    values[list(worded_rows)] = np.nan
    amounts = values[~np.isnan(values) & ~np.isin(values, declared_codes)]
    low = amounts.min() if len(amounts) else 0.0
    high = amounts.max() if len(amounts) else 0.0
    to_move = [code for code in declared_codes if low < code < high]

    placeholders = _placeholders(
        len(frequent) + len(to_move), below=min([low, *declared_codes]), span=high - low + 1
    )
    # Words take them from the highest down, and codes from the lowest up.
    for_word = dict(zip(frequent, placeholders, strict=False))
    for_code = dict(zip(to_move, reversed(placeholders), strict=False))
    for code, placeholder in for_code.items():
        values[values == code] = placeholder
    values[list(worded_rows)] = [for_word[word] for word in worded_rows.values()]

    reading = replace(
        field.reading,
        codes=tuple(sorted({*declared_codes, *placeholders} - for_code.keys())),
        words=tuple(for_word.items()),
        moved=tuple(for_code.items()),
        strays=tuple(sorted(strays[:_MOST_STRAYS])),
    )
    faults = {row: fault for row, fault in parsed.faults.items() if row not in worded_rows}
    return replace(field, reading=reading), ParsedColumn(values, faults)


def _placeholders(count: int, *, below: float, span: float) -> list[float]:
    """Falling numbers, of which the first is a whole span below, and each next a quarter more."""
    placeholders = []
    for step in range(count):
        distance = span * (1 + step / 4)
        # The half keeps a placeholder from being any whole number that a caller might send.
        placeholders.append(math.floor(below - distance) - 0.5 - step)
    return placeholders


def _words_among_numbers(
    field: NumberField, column: Column, parsed: ParsedColumn
) -> dict[int, str]:
    """The key of each cell that is no amount, by row.

    Among bare numbers, a bound such as `LT 1 year` is a word, since it may have a risk of its own.
    """
    may_hold_bounds = field.counted_period and not field.reading.unit and column.plain is None
    if not parsed.faults and not may_hold_bounds:
        return {}
    texts, positions = column.distinct
    places = {int(positions[row]) for row in parsed.faults}
    if may_hold_bounds:
        places |= {place for place, text in enumerate(texts) if text and _is_bound(text)}
    cells = {place: texts[place] or "" for place in places}
    keys = {place: word_key(text) for place, text in cells.items() if not read_number(text)}
    rows = np.flatnonzero(np.isin(positions, list(keys))).tolist()
    return {row: keys[positions[row]] for row in rows}


def _is_bound(text: str) -> bool:
    written = read_amount(text) or read_bound(text, "years")
    return written is not None and written.open_ended
