import io

import numpy as np
import pandas as pd
import pytest

from loanscore.config import validated
from loanscore.errors import InvalidSetting, UnreadableTable
from loanscore.tables.reading import read_stream
from loanscore.tables.sheet import ReadOptions
from loanscore.tape.histories import sum_up
from loanscore.tape.reader import TapeReader
from loanscore.tape.rows import Status
from loanscore.tape.settings import TapeSettings
from loanscore.values.dates import iso_date
from tests.tapes import ages, outcomes_by_pandas, simulated_tape


def read(tape, may_count_back=False, **settings):
    reader = TapeReader(validated(TapeSettings, settings, "tape"), may_count_back=may_count_back)
    if isinstance(tape, list):
        return reader.read(tape)
    text = tape if isinstance(tape, str) else tape.to_csv(index=False)
    (sheet,) = read_stream(io.BytesIO(text.encode()), "tape.csv", ReadOptions(every_row=True))
    return reader.read(sheet)


def summed(tape, applied_on=np.nan, **settings):
    rows = read(tape, **settings)
    assert not rows.errors
    ids, loan = np.unique(rows.ids.to_pylist(), return_inverse=True)
    return sum_up(loan, rows.figures, applied_on=np.full(len(ids), applied_on))


def column(name, values, **settings):
    """Read a tape in which only this column varies."""
    tape = pd.DataFrame({"id": "a", "as_of": "2024-03", "days_past_due": 0} | {name: values})
    return read(tape, **settings)


def same(got, expected):
    np.testing.assert_array_equal(got, np.array(expected, float))


@pytest.fixture(scope="module")
def tape():
    return simulated_tape(np.full(150, 0.08), seed=1)


@pytest.mark.parametrize("seed", range(4))
def test_outcomes_agree_with_pandas_in_any_order_and_after_corrections(seed):
    tape = simulated_tape(np.full(120, 0.08), seed)
    wrong = tape.sample(200, random_state=seed).assign(days_past_due=120, status="repaid", amount=1)
    sent = pd.concat([wrong, tape.sample(frac=1, random_state=seed)])
    histories = summed(sent)

    for horizon in (1, 6, 12):
        same(histories.outcome(horizon), outcomes_by_pandas(tape, horizon))
    assert set(np.nan_to_num(histories.outcome(12), nan=2)) == {0, 1, 2}
    by_loan = tape.assign(age=ages(tape)).groupby("id")
    last = by_loan.last()
    for name in ("amount", "rate", "term", "loss"):
        same(getattr(histories, name), last[name])
    same(histories.last_age, last.age)
    same(histories.is_open, last.status == "open")
    at_three = tape[ages(tape) == 3].set_index("id").days_past_due
    same(histories.days_past_due_at(3), at_three.reindex(last.index))


@pytest.mark.parametrize("form", ["%Y%m", "%b-%y", "%d/%m/%Y", "%Y-%m-%d 00:00:00", "%m/%Y"])
def test_a_month_may_be_written_in_any_usual_way(tape, form):
    month_ends = pd.to_datetime(tape.as_of) + pd.offsets.MonthEnd()
    rewritten = tape.assign(as_of=month_ends.dt.strftime(form))
    same(read(rewritten).figures.day, read(tape).figures.day)


def test_months_on_book_and_months_counted_back_give_the_same_ages(tape):
    expected = outcomes_by_pandas(tape, 12)
    month = pd.PeriodIndex(tape.as_of, freq="M").astype("int64")
    back = tape.assign(as_of=month - month.max())
    ago = back.assign(as_of=-back.as_of)

    same(summed(tape.assign(as_of=ages(tape))).outcome(12), expected)
    same(summed(back, may_count_back=True).outcome(12), expected)
    same(summed(back, month_zero=tape.as_of.max()).outcome(12), expected)
    same(summed(ago, may_count_back=True, months_ago=True).outcome(12), expected)
    errors = read(back).errors
    assert len(errors) == len(back)
    assert "month_zero" in errors[0]


def test_json_is_read_as_a_table_is(tape):
    renamed = tape.rename(columns={"id": "Acct No", "days_past_due": "DPD"})
    expected = vars(read(tape).figures)
    for sent in (renamed, renamed.to_dict("records"), tape.to_dict("records")):
        for name, values in vars(read(sent, id="ACCT_NO", days_past_due="dpd").figures).items():
            same(values, expected[name])


def test_age_counts_from_the_booking_or_else_the_application_or_else_the_first_row():
    rows = [{"id": 1, "as_of": month, "days_past_due": 0} for month in ("2024-03", "2024-05")]
    january = 19750.0
    assert iso_date(january) == "2024-01-28"
    assert summed([rows[0] | {"booked_on": "2024-02-29"}, rows[1]], january).last_age == [3]
    assert summed(rows, january).last_age == [4]
    assert summed(rows).last_age == [2]
    assert summed(rows).starts_at_first_row == [True]
    assert summed(rows, january + 70).rows_before_start == [1]


@pytest.mark.parametrize(
    ("months", "outcome", "is_open"),
    [
        ({0: "open", 12: "default"}, 1, True),
        ({0: "open", 12: "open", 13: "charged off"}, 0, False),
        ({0: "open", 11: "open"}, np.nan, True),
        ({0: "open", 2: "paid off", 3: None}, 0, False),
        ({0: "open", 2: "paid off", 3: "current"}, np.nan, True),
        ({4: "default", 5: "current", 6: "paid off"}, 1, False),
        ({20: "charged off"}, np.nan, False),
    ],
)
def test_the_outcome_within_twelve_months(months, outcome, is_open):
    histories = summed([{"id": 1, "as_of": age, "status": said} for age, said in months.items()])
    same(histories.outcome(12), [outcome])
    assert histories.is_open == [is_open]


def test_a_loan_that_has_ended_still_counts_in_later_arrears():
    rows = "id,as_of,days_past_due,status\na,2,,written off\nb,2,,repaid\nc,3,30,\nd,3,,\ne,2,30,\n"
    same(summed(rows).in_arrears_at(3), [1, 0, 1, 0, np.nan])


@pytest.mark.parametrize(
    ("name", "written", "expected"),
    [
        ("rate", ["12%", "12", "0.12", "0.9%", "0"], [0.12, 0.12, 0.12, 0.009, 0]),
        ("rate", ["12.500", "7", "0.9"], [0.125, 0.07, 0.009]),
        ("rate", ["0.25", "0.3", "1.5"], [0.25, 0.3, 1.5]),
        ("amount", ["$12,500", "12,500", "£900.50", "0"], [12500, 12500, 900.5, np.nan]),
        ("amount", ["12.500", "1.250,50 €", "3.000"], [12500, 1250.5, 3000]),
        ("balance", ["512.345", "1512.345", "(20)"], [512.345, 1512.345, -20]),
        ("term", ["36", "60 months", "3 years"], [36, 60, 36]),
        ("days_past_due", ["", "30-59", "90+", "-5", "1,020"], [0, 30, 90, 0, 1020]),
    ],
)
def test_numbers_as_lenders_write_them(name, written, expected):
    rows = column(name, written)
    assert not rows.errors
    same(getattr(rows.figures, name), expected)


@pytest.mark.parametrize(
    ("status", "texts"),
    [
        (Status.OPEN, ["Current", "ACTIVE", "In Grace Period", "Late (31-120 days)", "Default"]),
        (Status.REPAID, ["Fully Paid", "paid_off", "Closed", "Settled", "Closed - paid in full"]),
        (Status.WRITTEN_OFF, ["Charged Off", "charge-off", "WRITE OFF", "WrittenOff"]),
    ],
)
def test_statuses_in_the_trades_words(status, texts):
    rows = column("status", texts)
    assert not rows.errors
    assert set(rows.figures.status) == {status}
    assert set(rows.figures.in_default) == {status is Status.WRITTEN_OFF}


def test_a_status_that_nobody_has_explained_is_an_error():
    texts = ["current", "BK", "not paid", "partly settled", "3"]
    assert list(column("status", texts).errors) == [1, 2, 3, 4]
    rows = column("status", texts, written_off="bk", open=["Not paid", "partly settled", 3])
    assert not rows.errors
    same(rows.figures.in_default, [0, 1, 0, 0, 0])


@pytest.mark.parametrize(
    "settings",
    [
        {"default_when": "STATE in ('2', '3')"},
        {"default_when": "status in [2, 3]"},
        {"default_when": "state >= 2"},
        {"days": {"0": 1, "2": 90, "3": 120}, "open": ["X"]},
    ],
)
def test_the_lenders_own_codes(settings):
    tape = pd.DataFrame({"id": "a", "as_of": range(5), "STATE": list("X023C")})
    rows = read(tape, status="STATE", repaid="C", **settings)
    assert not rows.errors
    same(rows.figures.in_default, [0, 0, 1, 1, 0])
    assert rows.figures.status[-1] == Status.REPAID


def test_the_formula_may_name_any_column():
    formula = "`Bankrupt?` == 'yes' or DAYS_PAST_DUE > 0"
    same(column("Bankrupt?", ["Y", "N", ""], default_when=formula).figures.in_default, [1, 0, 0])


def test_a_closed_loan_with_a_loss_was_written_off_and_one_paid_down_was_repaid():
    rows = read(
        "id,as_of,status,loss,balance,term\n"
        "a,1,closed,50,0,36\nb,1,closed,0,0,36\nc,1,,,0,36\nd,1,,,0,\n"
    )
    same(rows.figures.status, [Status.WRITTEN_OFF, Status.REPAID, Status.REPAID, Status.UNSAID])


def test_a_bad_row_spoils_no_other():
    sound = {"id": 7.0, "as_of": 0, "days_past_due": 95}
    faults = {
        "JSON object": 3,
        "id: is missing": sound | {"id": " "},
        "one line": sound | {"id": "a\nb"},
        "as_of: is missing": sound | {"as_of": None},
        "not a date": sound | {"as_of": 2.5},
        "whole year": sound | {"as_of": 2024},
        "could be": sound | {"as_of": "01/02/2024"},
        "before the loan": sound | {"as_of": "2024-01", "booked_on": "2024-02-01"},
        "negative": sound | {"amount": -5},
        "not a number": sound | {"days_past_due": "many"},
        "neither text": sound | {"loss": [1]},
        "finite": sound | {"status": "\ud800"},
        "cannot show a default": {"id": 1, "as_of": 1, "dpd": 95},
    }
    rows = read([*faults.values(), sound])
    assert list(rows.errors) == list(range(len(faults)))
    for words, error in zip(faults, rows.errors.values(), strict=True):
        assert words in error
    assert rows.ids[-1].as_py() == "7"
    assert rows.figures.in_default[-1]
    assert len(read([])) == 0


@pytest.mark.parametrize(
    ("header", "settings", "words"),
    [
        ("acct,as_of,status", {}, "which loan"),
        ("id,month,status", {}, "which month"),
        ("id,as_of,balance", {}, "could not show any default"),
        ("id,as_of,status", {"default_when": "days_past_due > 60"}, "could not show any default"),
        ("id,as_of,status", {"default_when": "status == 'x' or flag"}, "no column 'flag'"),
        ("id,as_of,status", {"amount": "PRINCIPAL"}, "no column 'PRINCIPAL'"),
    ],
)
def test_a_table_that_lacks_a_column_is_refused(header, settings, words):
    with pytest.raises(UnreadableTable, match=words):
        read(f"{header}\na,1,1\n", **settings)


@pytest.mark.parametrize(
    "settings",
    [
        {"default_when": "days_past_due >"},
        {"default_when": "1 > 0"},
        {"default_when": "days_past_due == 'late'"},
        {"open": "C", "repaid": "c"},
        {"month_zero": "soon"},
    ],
)
def test_settings_that_make_no_sense_are_refused(settings):
    with pytest.raises(InvalidSetting):
        read([], **settings)
