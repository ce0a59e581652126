"""Reductions over lists, beside pandas, and the rules by which records are left out."""

import json
import math
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from loanscore.errors import InvalidApplication, InvalidSetting, UnreadableTable
from loanscore.formulas.derived_inputs import with_derived_inputs
from loanscore.schema.field_parts import ReadingRules
from loanscore.schema.fields import CategoryField, DateField, NumberField
from loanscore.schema.lists import MOST_RECORDS, Derivation, ListSchema
from loanscore.schema.schema import Schema
from loanscore.tables.sheet import ListFile
from loanscore.tables.typed import from_arrow, from_frame
from loanscore.values.notation import UNKNOWN_NOTATION

EARLIER = ListSchema(
    name="earlier",
    fields=(
        DateField(name="opened"),
        DateField(name="due"),
        DateField(name="repaid"),
        NumberField(name="amount", reading=ReadingRules(codes=(-9.0,))),
        CategoryField(name="kind", categories=("car", "card")),
    ),
    key="customer",
    date="opened",
    as_of="applied",
    in_advance=("due",),
    own_ids=(("loan_id", "loan_id"),),
)


def schema_of(formulas, records=EARLIER):
    sources = (DateField(name="applied"), NumberField(name="asked"))
    derivation = Derivation(formulas=tuple(formulas.items()), sources=sources, lists=(records,))
    fields = tuple(NumberField(name=name) for name in formulas)
    return with_derived_inputs(Schema(fields, derivation=derivation))


def with_file(applications, records):
    file = ListFile(from_frame(records, source="earlier.csv"))
    return replace(from_frame(applications), lists={"earlier": file})


def last(values):
    return values.dropna().iloc[-1] if values.notna().any() else np.nan


def recent(own, row):
    """Under 12 whole months old."""
    day = row.applied
    months = 12 * (day.year - own.opened.dt.year) + day.month - own.opened.dt.month
    return own[months - (own.opened.dt.day > day.day) < 12]


ORACLES = {
    "count(earlier)": lambda own, row: len(own),
    "count(e for e in earlier if e.kind == 'car')": lambda own, row: (own.kind == "car").sum(),
    "count(e.amount for e in earlier)": lambda own, row: own.amount.count(),
    "count(e.amount > 5 for e in earlier)": lambda own, row: (own.amount > 5).sum(),
    "sum(e.amount for e in earlier)": lambda own, row: own.amount.sum(),
    "mean(e.amount for e in earlier)": lambda own, row: own.amount.mean(),
    "min(e.amount for e in earlier)": lambda own, row: own.amount.min(),
    "max(2 * e.amount - 1 for e in earlier)": lambda own, row: (2 * own.amount - 1).max(),
    "last(e.amount for e in earlier)": lambda own, row: last(own.amount),
    "last(e.amount for e in earlier if e.kind in ['card', 'boat'])": lambda own, row: last(
        own.amount[own.kind.isin(["card", "boat"])]
    ),
    "any(e.amount > asked for e in earlier)": lambda own, row: (own.amount > row.asked).any(),
    "mean(missing(e.repaid) for e in earlier)": lambda own, row: own.repaid.isna().mean(),
    "max(days_between(applied, e.due) for e in earlier)": lambda own, row: (
        own.due - row.applied
    ).dt.days.max(),
    "mean(days_between(e.due, e.repaid) for e in earlier "
    "if months_between(e.opened, applied) < 12)": lambda own, row: (
        recent(own, row).repaid - recent(own, row).due
    ).dt.days.mean(),
    "sum(e.amount for e in earlier if e.amount > 2 if e.kind != 'car') / asked": lambda own, row: (
        own.amount[(own.amount > 2) & (own.kind != "car") & own.kind.notna()].sum() / row.asked
    ),
}


def drawn(seed):
    """Few days and few customers, so that there are many ties, and some lists are empty."""
    random = np.random.default_rng(seed)

    def days(count, gaps=0.0):
        drawn_days = pd.Timestamp("2023-01-31") + pd.to_timedelta(
            random.choice([0, 1, 28, 29, 364, 365, 366, 400, 401, 700], count), "D"
        )
        return pd.Series(drawn_days).mask(random.random(count) < gaps)

    applications = pd.DataFrame(
        {
            "customer": random.integers(0, 12, 20),
            "loan_id": np.arange(20),
            "applied": days(20),
            "asked": random.choice([np.nan, 1, 4, 8], 20),
        }
    )
    count = int(random.integers(1, 70))
    records = pd.DataFrame(
        {
            "customer": random.integers(2, 14, count),
            "loan_id": random.integers(0, 25, count),
            "opened": days(count),
            "due": days(count, gaps=0.2),
            "repaid": days(count, gaps=0.3),
            "amount": random.choice([np.nan, -9, 0, 1, 3, 7.5, 9], count),
            "kind": random.choice(["car", "card", "boat", "van", None], count),
        }
    )
    return applications, records


def known_to(row, records):
    own = records[(records.customer == row.customer) & (records.opened < row.applied)]
    own = own[own.loan_id != row.loan_id].sort_values("opened", kind="stable")
    return own.assign(
        repaid=own.repaid.where(own.repaid < row.applied), amount=own.amount.replace(-9, np.nan)
    )


def as_json(frame):
    return json.loads(frame.to_json(orient="records", date_format="iso"))


@pytest.mark.parametrize("seed", range(12))
def test_formulas_agree_with_pandas_whichever_way_the_records_come(seed):
    applications, records = drawn(seed)
    schema = schema_of({f"x{at}": text for at, text in enumerate(ORACLES)})
    expected = [
        [float(oracle(known_to(row, records), row)) for oracle in ORACLES.values()]
        for row in applications.itertuples()
    ]
    from_a_file = schema.parse(with_file(applications, records))
    assert not from_a_file.errors
    np.testing.assert_allclose(from_a_file.X, expected, rtol=1e-12)

    lists = [as_json(records[records.customer == customer]) for customer in applications.customer]
    sent = [one | {"earlier": own} for one, own in zip(as_json(applications), lists, strict=True)]
    for parsed in (
        schema.parse(sent).X,
        schema.parse(from_frame(applications.assign(earlier=lists))).X,
        np.vstack([schema.parse_one(one).X for one in sent]),
    ):
        np.testing.assert_array_equal(parsed, from_a_file.X)


def test_many_applications_get_what_each_gets_alone():
    """Many are reduced in parts, and on several cores."""
    applications, records = drawn(0)
    schema = schema_of({f"x{at}": text for at, text in enumerate(ORACLES)})
    alone = schema.parse(with_file(applications, records)).X
    many = schema.parse(with_file(pd.concat([applications] * 500), records)).X
    np.testing.assert_array_equal(many, np.tile(alone, (500, 1)))


def one(formula, records, **application):
    sent = {"applied": "2024-03-10", "asked": 5, "earlier": records} | application
    (value,) = schema_of({"x": formula}).parse_one(sent).X[0]
    return None if math.isnan(value) else value


@pytest.mark.parametrize(
    ("opened", "applied", "is_known"),
    [
        ("2024-03-09", "2024-03-10", True),
        ("2024-03-10", "2024-03-10", False),
        ("2024-02", "2024-03-01", True),
        ("Feb 2024", "2024-02-29 23:00", False),
        (202403, "2024-03-31", False),
        (20240301, "2024-03-31", True),
        ("Q1 2024", "2024-03-10", False),
        ("2023", "2024-01-01", True),
        ("2023", "2023-12-31", False),
        ("2024-03-10", "2024-03-10 23:00", False),
        ("2024-03-10 00:00:00", "2024-03-10 23:00", False),
        ("2024-03-10 00:01", "2024-03-10", False),
        ("2024-03-09 23:59:59.9", "2024-03-10", True),
        ("2024-03-10 09:59:59", "2024-03-10T10:00:00", True),
        ("2024-03-10 10:00:00", "2024-03-10T10:00:00", False),
        ("10 Mar 2024 11:00 AM", "10 Mar 2024 1:00 PM", True),
        ("10 Mar 2024 12:30 PM", "10 Mar 2024 11:00 AM", False),
        ("2024-03-10T11:00:00+02:00", "2024-03-10T10:00:00Z", True),
        ("2024-03-10T09:00:00-05:00", "2024-03-10T10:00:00Z", False),
        ("2024-03-10T00:30:00+02:00", "2024-03-10", False),
    ],
)
def test_a_record_counts_only_if_it_is_surely_earlier(opened, applied, is_known):
    assert one("count(earlier)", [{"opened": opened}], applied=applied) == is_known
    applications = pd.DataFrame({"customer": [1], "applied": [applied]})
    records = pd.DataFrame({"customer": [1], "opened": [opened]})
    parsed = schema_of({"x": "count(earlier)"}).parse(with_file(applications, records))
    assert parsed.X[0, 0] == is_known
    assert parsed.lists["earlier"].left_out.later == (not is_known)


@pytest.mark.parametrize("reduction", ["count", "sum", "mean", "min", "max", "last", "any"])
def test_an_empty_list_has_none_and_an_unknown_one_is_a_gap(reduction):
    formula = f"{reduction}(e.amount for e in earlier)"
    assert one(formula, []) == (0 if reduction in ("count", "sum", "any") else None)
    assert one(formula, None) is None
    assert one(formula, [{"opened": "2020-01-01", "amount": 1}], applied=None) is None


def test_a_formula_may_name_another_and_ask_whether_a_list_is_known():
    formulas = {"half": "asked / 2", "big": "count(e for e in earlier if e.amount > half) + half"}
    schema = schema_of(formulas | {"unknown": "missing(earlier)"})
    records = [{"opened": "2020-01-01", "amount": amount} for amount in (1, 3)]
    sent = {"applied": "2024-01-01", "asked": 4, "earlier": records}
    assert schema.parse_one(sent).X.tolist() == [[2, 3, 0]]
    assert schema.parse_one(sent | {"earlier": None}).X[0, 2] == 1
    assert pickle.loads(pickle.dumps(schema)).parse_one(sent).X.tolist() == [[2, 3, 0]]
    assert schema.sent_names == ["asked", "applied", "earlier"]


def test_a_short_float_in_a_nested_column_is_read_as_in_a_flat_one():
    record = pa.struct({"opened": pa.string(), "amount": pa.float32()})
    records = pa.array([[{"opened": "2020-01-01", "amount": 0.1}], None], pa.list_(record))
    table = pa.table({"applied": ["2024-01-01"] * 2, "earlier": records})
    schema = schema_of({"x": "sum(e.amount for e in earlier)"})
    parsed = schema.parse(from_arrow(table, source="table", notation=UNKNOWN_NOTATION))
    np.testing.assert_array_equal(parsed.X[:, 0], [0.1, np.nan])


@pytest.mark.parametrize("day", ["0001-01-01", "1900-01-01 00:00", "1970-01-01", "9999-12-31"])
def test_a_placeholder_in_a_record_is_no_date(day):
    record = {"opened": "2020-01-01", "due": day, "repaid": day}
    formula = "count(missing(e.due) and missing(e.repaid) for e in earlier)"
    assert one(formula, [record]) == 1
    applications = pd.DataFrame({"customer": [1], "applied": ["2024-01-01"]})
    sheet = with_file(applications, pd.DataFrame([record]).assign(customer=1))
    assert schema_of({"x": formula}).parse(sheet).X[0, 0] == 1


def test_dividing_by_zero_gives_a_gap():
    assert one("sum(e.amount for e in earlier) / asked", [], asked=0) is None
    records = [{"opened": "2020-01-01", "amount": amount} for amount in (0, 2)]
    assert one("mean(1 / e.amount for e in earlier)", records) == 0.5


GOOD = {"opened": "2020-01-01", "amount": 1}


@pytest.mark.parametrize(
    ("sent", "place", "fault"),
    [
        ([GOOD, GOOD | {"amount": "lots"}], "earlier[1].amount", "'lots' is not a number"),
        ([{"opened": "2020-01-01", "amont": 1}], "earlier[0].amount", "nearest name is 'amont'"),
        ([GOOD | {"opened": "soon"}], "earlier[0].opened", "is not a date"),
        ([GOOD | {"opened": None}], "earlier[0].opened", "is empty"),
        ([GOOD | {"opened": "1900-01-01"}], "earlier[0].opened", "a placeholder"),
        ([GOOD | {"opened": [1]}], "earlier[0].opened", "is not a date"),
        ([GOOD, 7], "earlier[1]", "must be an object"),
        ('[{"amount": 1, "amount": 2}]', "earlier[0].amount", "more than once"),
        (GOOD, "earlier", "must be an array"),
        ("[{", "earlier", "not JSON"),
        pytest.param([GOOD] * (MOST_RECORDS + 1), "earlier", "more than 100,000", id="long"),
    ],
)
def test_a_bad_record_is_named_by_its_list_place_and_field(sent, place, fault):
    with pytest.raises(InvalidApplication) as error:
        one("sum(e.amount for e in earlier) / asked", sent, asked="much")
    assert list(error.value.faults) == ["asked", place]
    assert fault in error.value.faults[place]


def test_only_the_first_ten_faults_of_a_long_list_are_told():
    records = [GOOD | {"kind": ["car"] if at % 70 == 69 else "car"} for at in range(1000)]
    with pytest.raises(InvalidApplication) as error:
        one("count(e for e in earlier if e.kind == 'car')", records)
    assert list(error.value.faults) == [f"earlier[{at}].kind" for at in range(69, 700, 70)]


def test_records_may_spell_their_fields_in_several_ways_and_are_left_as_they_were_sent():
    records = [GOOD, {"Opened": "2/25/2020", "AMOUNT": 2, "payee": "A. Person"}, GOOD]
    as_sent = json.dumps(records)
    assert one("sum(e.amount for e in earlier)", records) == 4
    assert json.dumps(records) == as_sent


def test_an_absent_list_is_an_error_and_not_an_empty_one():
    schema = schema_of({"x": "count(earlier)"})
    with pytest.raises(InvalidApplication, match=r"earlier: is absent .*'earlyer'.* send \[\]"):
        schema.parse_one({"applied": "2024-01-01", "earlyer": []})
    with pytest.raises(UnreadableTable, match="lacks the list earlier"):
        schema.parse(from_frame(pd.DataFrame({"applied": ["2024-01-01"]})))


def test_in_a_file_a_bad_record_fails_only_the_applications_that_could_know_it():
    applications = pd.DataFrame(
        {
            "customer": ["1", "1", "2.0", "3", None],
            "applied": ["2020-06-01", "2024-01-01"] * 2 + [None],
        }
    )
    records = pd.DataFrame(
        {
            "Customer": [1, 1, 2, 3],
            "opened": ["2020-01-01", "2023-01-01", "2020-01-01", None],
            "amount": ["5", "lots", "7", "1"],
        }
    )
    schema = schema_of({"x": "sum(e.amount for e in earlier)"})
    parsed = schema.parse(with_file(applications, records))
    assert list(parsed.errors) == [1, 3]
    assert parsed.errors[1].startswith("earlier (earlier.csv, line 2), amount: 'lots' is not")
    assert parsed.errors[3].startswith("earlier (earlier.csv, line 4), opened: is empty")
    np.testing.assert_array_equal(parsed.X[[0, 2, 4], 0], [5, 7, np.nan])


def test_the_log_is_given_only_the_fields_that_the_version_knows():
    record = GOOD | {"Kind": "car", "payee": "A. Person"}
    schema = schema_of({"x": "sum(e.amount for e in earlier)"})
    (inputs,) = schema.parse_one({"applied": "2024-01-01", "earlier": [record]}).inputs
    assert inputs["earlier"] == [GOOD | {"kind": "car"}]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("earlier + 1", "is a list"),
        ("sum(e for e in earlier)", "is a whole record"),
        ("sum(e.amount for e in asked)", "no list"),
        ("sum(f.amount for e in earlier)", "no field of a record"),
        ("sum(e.kind for e in earlier)", "is a category"),
        ("sum(e.amount for e in earlier for f in earlier)", "must go over one list"),
        ("sum(count(earlier) for e in earlier)", "within another"),
        ("mean(asked)", "Nor does it reduce a list"),
        ("x + 1", "needs its own result"),
    ],
)
def test_a_mistake_in_a_formula_is_named(formula, message):
    with pytest.raises(InvalidSetting, match=f"derived, x: .*{message}"):
        one(formula, [])
