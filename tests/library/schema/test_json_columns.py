"""JSON objects that are parsed by column must give just what each gives alone."""

import json
import math

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loanscore.deciding.decisions import as_json_objects, as_records
from loanscore.errors import InvalidApplication
from loanscore.json_text import RepeatedKeys
from loanscore.messages import Interface
from loanscore.schema.field_parts import ReadingRules
from loanscore.schema.fields import CategoryField, DateField, NumberField
from loanscore.schema.json_columns import JsonColumns
from loanscore.schema.schema import Schema
from loanscore.tables.json_cells import JsonColumn, as_json, values_of

SCHEMA = Schema(
    (
        NumberField(name="income"),
        NumberField(name="late", reading=ReadingRules(moved=((999.0, -1.0),))),
        CategoryField(name="home", categories=("rent", "own", "1")),
        DateField(name="since"),
    )
)
SOUND = {"Income": 5.0, "late": 999, "home": "own", "since": "2024-01-31"}
KINDS = [
    [1.0, -0.0, 2.5, 1e30, math.nan, math.inf],
    [1, 0, 999, 2**53 + 1, 10**25, 10**400],
    ["1", "rent", "", " ", "A-7", " 7\n", "a\nb", "x" * 201, 'q"\\,\n', "\xe9", "2024-01-31"],
    [True, False],
    [[], [1, {"a": None}], {"b": 2.0}],
]


@st.composite
def batches(draw):
    """Under each key, the objects have values of a kind or two, or a null, or nothing."""
    objects = [dict(SOUND) for _ in range(draw(st.integers(1, 5)))]
    for key in draw(st.sets(st.sampled_from([*SOUND, "id", "loan_id", "ref", "Note"]), max_size=3)):
        kinds = draw(st.lists(st.sampled_from([*KINDS, [None], [...]]), min_size=1, max_size=2))
        for members in objects:
            members[key] = draw(st.sampled_from([value for kind in kinds for value in kind]))
            if members[key] is ...:
                del members[key]
    others = [SOUND, 7, None, RepeatedKeys([("id", "A-1"), ("home", 1), ("home", 2)])]
    return [*objects, *draw(st.lists(st.sampled_from(others), max_size=1))]


@given(batches())
def test_a_batch_gives_what_each_of_its_objects_gives_alone(objects):
    together = SCHEMA.parse(objects, ["note"])
    kept = together.inputs
    if isinstance(kept, JsonColumns):
        kept = values_of(kept.table.to_struct_array())
    for row, sent in enumerate(objects):
        if row in together.errors:
            with pytest.raises(InvalidApplication) as refusal:
                SCHEMA.parse_row(sent, ["note"])
            assert together.errors[row] == refusal.value.briefly(Interface.PYTHON)
            assert np.isnan(together.X[row]).all()
            continue
        alone = SCHEMA.parse_row(sent, ["note"])
        np.testing.assert_array_equal(together.X[row], SCHEMA.stack([alone.row])[0])
        # As JSON, 1 is not 1.0 or true.
        assert as_json([together.ids[row], kept[row]]) == as_json([alone.id, alone.inputs])


def test_only_objects_that_disagree_on_a_spelling_are_parsed_one_by_one():
    assert isinstance(SCHEMA.parse([SOUND, 7, {}, SOUND | {"id": 1}]).inputs, JsonColumns)
    assert isinstance(SCHEMA.parse([SOUND, SOUND | {"income": 6}]).inputs, list)


@given(
    st.lists(st.tuples(st.none() | st.text(), st.none() | st.integers() | st.text()), min_size=1)
)
def test_a_table_of_answers_is_written_as_its_records_are(rows):
    texts, ids = zip(*rows, strict=True)
    figures = [None if text is None else float(len(text)) for text in texts]
    columns = {"decision_id": texts, "id": ids, "limit": figures, "error": texts}
    table = pa.table({name: JsonColumn(values).cells() for name, values in columns.items()})
    written = as_json_objects(table, "\n").to_pybytes()
    assert written == b"".join(as_json(record) + b"\n" for record in as_records(table))
    assert [json.loads(line)["id"] for line in written.splitlines()] == list(ids)
