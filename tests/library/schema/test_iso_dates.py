"""Dates that are read many at once must be read as they are one at a time."""

import math
import random

import numpy as np
import pyarrow as pa

from loanscore.schema.fields import DateField
from loanscore.schema.iso_dates import iso_cells, iso_texts
from loanscore.schema.records import real_days
from loanscore.values.dates import split_clock

AS_PROGRAMS_WRITE = [
    "2024-02-29",
    "1971-01-01 00:00:00",
    "2199-12-31T23:59",
    "2024-01-31T09:30:15",
    "2024-01-31 09:30:15.123456789",
    "2024-01-31T00:00:00+01:00",
    "2024-01-31T09:30:15.25Z",
    "2024-01-31T09:30-03:30",
    "2024-01-31 09:30:15+0545",
]


def one_at_a_time(text):
    day_text, clock = split_clock(text)
    return [float(real_days(DateField(name="booked").parse(day_text))), *clock]


def garbled(text, chance):
    place = chance.randrange(len(text))
    character = chance.choice(["", *"0123456789-+:. TZé"])
    return text[:place] + character + text[place + chance.choice([0, 1, 1, 4]) :]


def test_the_forms_that_programs_write_are_all_read():
    expected = [one_at_a_time(text) for text in AS_PROGRAMS_WRITE]
    np.testing.assert_array_equal(iso_texts(AS_PROGRAMS_WRITE).T, expected)


def test_a_garbled_date_is_read_alike_or_left_alone():
    chance = random.Random(0)
    texts = [garbled(chance.choice(AS_PROGRAMS_WRITE), chance) for _ in range(3000)]
    figures = iso_texts(texts).T
    read = [at for at, (day, _, _) in enumerate(figures) if not math.isnan(day)]
    assert 300 < len(read) < 2000
    np.testing.assert_array_equal(figures[read], [one_at_a_time(texts[at]) for at in read])


def test_cells_in_sliced_chunks_are_read_as_texts_are():
    texts = ["é", None, "", "1970-01-01", "2023-02-29", *AS_PROGRAMS_WRITE]
    cells = pa.array(texts)
    chunks = pa.chunked_array([cells[:7], cells[:0], cells[7:]])
    figures = iso_cells(chunks)
    assert np.isnan(figures[0, :5]).all()
    np.testing.assert_array_equal(figures[:, 5:], iso_texts(AS_PROGRAMS_WRITE))
