"""An id comes back whole, as its file shows it, and a person's name never becomes one."""

import io
import json
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from pyarrow import parquet

from loanscore import load
from loanscore.deciding.decider import Decider
from loanscore.errors import InvalidApplication
from loanscore.offline.file_scoring import FileScorer
from loanscore.schema.fields import NumberField
from loanscore.schema.identifiers import id_key
from loanscore.schema.schema import Schema
from loanscore.tables.sheet import ReadOptions
from loanscore.tables.typed import from_cells, from_frame
from loanscore_training.data.simulation import ID
from tests.books import records
from tests.library.tables.saving import as_ods, as_workbook, ods_cell, read
from tests.running import loanscore

SCHEMA = Schema((NumberField(name="income"),))
IDS = ["R-7", "000015", "APP-2024-0017", "LON/0017", "#4711", "REF 4711", "cust_17", "4111 2222 33"]
IDS += ["550e8400-face-41d4-abcd-446655440000", "01ARZ3NDEKTSV4RRFFQ69G5FAV", 4711, 4711.0]
NOT_IDS = ["Ann Lee", "Lee", "Ann Lee 2", "LI NA 1984", "Lee, Ann (4711)", "annlee84", "Lee-4711"]
NOT_IDS += ["ANN-LEE-2", "SMITH001", "ann84@example.com", "李娜1", "+44 7700 900123", "n/a", 4.5]
NOT_IDS += ["two\nlines 2", "7" * 300, True, ["R-7"], {"name": "Ann Lee"}]


def ids_as_json_and_as_a_table(**columns):
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    rows = [row | {"income": 1} for row in rows]
    as_json = SCHEMA.parse(rows)
    as_table = SCHEMA.parse(read("".join(json.dumps(row) + "\n" for row in rows)))
    assert as_json.errors == as_table.errors == {}
    assert list(map(id_key, as_json.ids)) == list(map(id_key, as_table.ids.to_pylist()))
    return as_json.ids


@pytest.mark.parametrize("name", ["Reference", "Application #", "Applicant", "Account No"])
def test_what_looks_like_an_id_is_one_and_anything_else_is_passed_over(name):
    assert ids_as_json_and_as_a_table(**{name: IDS + NOT_IDS}) == IDS + [None] * len(NOT_IDS)


def test_the_usual_names_come_first_and_then_the_application_before_the_person():
    ids = ids_as_json_and_as_a_table(
        Applicant=["C-1", "C-2", "C-3"], Reference=["R-1", "R-2", None], loan_id=["x", None, None]
    )
    assert ids == ["x", "R-2", "C-3"]


def test_an_input_is_never_the_id():
    assert Schema((NumberField(name="reference"),)).identifier({"Reference": 7}) is None


@given(st.lists(st.text("0279aeZQ-./ é", max_size=20), min_size=2))
def test_a_value_is_an_id_or_not_whatever_its_format_and_its_neighbours(values):
    columns = {"Reference": values, "income": [1] * len(values)}
    sheet = from_cells(columns, pd.RangeIndex(len(values)).values, "", ReadOptions().notation)
    alone = [SCHEMA.identifier({"Reference": value}) for value in values]
    assert SCHEMA.sheet_ids(sheet)[0].to_pylist() == alone


def test_score_says_when_there_are_no_ids(plain_version, applicants, tmp_path):
    applicants.assign(Applicant="Ann Lee").to_csv(tmp_path / "in.csv", index=False)
    out, models = tmp_path / "out.csv", plain_version.path.parent
    said = loanscore("score", tmp_path / "in.csv", "-o", out, models=models).stderr
    assert "30 rows have no id" in said
    assert "Ann" not in out.read_text()


def test_a_batch_says_when_there_are_no_ids(server, fresh):
    def sent(frame):
        body, headers = frame.to_csv(index=False), {"Content-Type": "text/csv"}
        return server.post("/predict/batch?trial=true", content=body, headers=headers)

    (warning,) = json.loads(sent(fresh.drop(columns=ID)).headers["Loanscore-Warnings"])
    assert (warning["column"], "No row has an id" in warning["detail"]) == ("id", True)
    renamed = fresh.drop(columns=ID).assign(Reference=[f"R-{n}" for n in range(len(fresh))])
    assert "Loanscore-Warnings" not in sent(renamed).headers
    assert server.post("/predict?trial=true", json=records(renamed)[0]).json()["id"] == "R-0"


@pytest.mark.parametrize(
    ("number_format", "shown"),
    [
        ("000000", ["000015", "1234567"]),
        ('"APP-"0000', ["APP-0015", "APP-1234567"]),
        (r"000\-00", ["000-15", "12345-67"]),
        ("[Blue]0000_);(0000)", ["0015", "1234567"]),
        ("#,##0.00", ["15", "1234567"]),
    ],
)
def test_an_id_in_a_workbook_is_as_the_sheet_shows_it(scores_of, applicants, number_format, shown):
    frame = applicants[:2].assign(id=[15, 1234567])
    scores = scores_of(as_workbook(frame, id=number_format, amount=number_format))
    assert scores.id.tolist() == shown
    assert scores.probability.tolist() == scores_of(as_workbook(frame)).probability.tolist()


def test_an_ods_workbook_gives_padded_ids_and_percentages_as_it_shows_them():
    header = [ods_cell(name) for name in ("a", "b", "id", "share")]
    row = [
        ods_cell("7", 7, repeats=2),
        ods_cell("0015", 15),
        ods_cell("5%", 0.05, kind="percentage"),
    ]
    assert read(as_ods([header, row])).table.to_pylist() == [
        {"a": "7", "b": "7", "id": "0015", "share": "5%"}
    ]


@pytest.mark.parametrize("kind", [pa.int64(), pa.uint64(), pa.decimal128(38, 10)], ids=str)
def test_a_long_number_is_carried_into_a_workbook_whole(plain_version, applicants, tmp_path, kind):
    numbers = [123456789012345678, 123456789012345679, 40]
    cells = pa.array(map(Decimal, numbers)).cast(kind)
    table = pa.table(applicants[:3]).append_column("account", cells).append_column("id", cells)
    parquet.write_table(table, tmp_path / "in.parquet")
    scorer = FileScorer(Decider(plain_version.version), ReadOptions(), carry=("account",))
    scorer.score(tmp_path / "in.parquet", tmp_path / "out.xlsx")
    workbook = openpyxl.load_workbook(io.BytesIO((tmp_path / "out.xlsx").read_bytes()))
    columns = {name: cells for name, *cells in workbook.active.iter_cols(values_only=True)}
    assert columns["account"][:2] == ["123456789012345678", "123456789012345679"]
    assert list(map(int, columns["account"])) == list(map(int, columns["id"])) == numbers


@given(st.lists(st.integers(1, 10**20 - 1), min_size=1, max_size=3), st.sampled_from([2, 10]))
@example([9999999999999999], 2)
@example([1234567890125], 2)
def test_a_decimal_id_keeps_its_digits_in_parquet_and_in_a_data_frame(units, places):
    numbers = [Decimal(number).scaleb(-2) for number in units]
    cells = pa.array(numbers, pa.decimal128(18 + places, places))
    table = pa.table({"id": cells, "income": cells})
    parquet.write_table(table, file := io.BytesIO())
    frame = table.to_pandas(types_mapper=pd.ArrowDtype)
    for sheet in (read(file.getvalue()), from_frame(frame)):
        parsed = SCHEMA.parse(sheet)
        assert parsed.ids.to_pylist() == [f"{number.normalize():f}" for number in numbers]
        assert parsed.X[:, 0].tolist() == list(map(float, numbers))


@pytest.mark.parametrize("name", ["id", "Reference"])
@pytest.mark.parametrize(
    ("sent", "returned"),
    [
        (Decimal("770000000000000011"), 770000000000000011),
        (Decimal("770000000000000011.00"), 770000000000000011),
        (np.int64(4711), 4711),
        (np.str_("R-7"), "R-7"),
    ],
)
def test_predict_takes_an_id_as_a_database_gives_it(
    plain_version, applicants, name, sent, returned
):
    answer = load(plain_version.path).predict(records(applicants)[0] | {name: sent})
    assert (answer["id"], type(answer["id"])) == (returned, type(returned))


def test_a_decimal_id_with_a_fraction_keeps_every_digit_or_is_refused():
    assert SCHEMA.identifier({"id": Decimal("77000000000000001.25")}) == "77000000000000001.25"
    for unusable in ("NaN", "Infinity", "1e999999", "1e-999999"):
        with pytest.raises(InvalidApplication, match="id: must be"):
            SCHEMA.identifier({"id": Decimal(unusable)})
