"""SAS and Stata store numbers, and show labels and dates. The same rows in CSV are the oracle."""

import numpy as np
import pandas as pd
import pytest

from loanscore.schema.fields import CategoryField, DateField, NumberField
from loanscore.schema.schema import Schema
from loanscore_training.data.recognition import recognise
from tests.library.tables.saving import as_sas_transport, as_stata, read

LABELS = {"home": {1: "own", 2: "rent", 3: "family"}, "term": {1: "36 months", 2: "60 months"}}


def parsed(content, field):
    applications = Schema((field,)).parse(read(content))
    assert not applications.errors
    return applications.X[:, 0].tolist()


def labelled(codes, labels):
    return as_stata(pd.DataFrame({"x": codes}), variable_value_labels={"x": labels})


@pytest.mark.parametrize("column", LABELS)
@pytest.mark.parametrize("unlabelled", [1, 25])
def test_a_code_with_no_label_changes_only_its_own_row(scores_of, applicants, column, unlabelled):
    codes = {name: {text: code for code, text in LABELS[name].items()} for name in LABELS}
    coded = applicants.assign(**{name: applicants[name].map(codes[name]) for name in codes})
    coded.loc[: unlabelled - 1, column] = 99
    applicants.loc[: unlabelled - 1, column] = "99"
    scores = scores_of(as_stata(coded, variable_value_labels=LABELS))
    pd.testing.assert_frame_equal(
        scores.drop(columns="line"), scores_of(applicants.to_csv(index=False)).drop(columns="line")
    )


def test_training_keeps_the_labels_beside_a_code_that_has_none():
    (column,) = recognise(read(labelled([1, 2, 3] * 20 + [99], LABELS["home"])), ["x"])
    assert column.field.categories == ("99", "family", "own", "rent")


def test_a_label_on_one_code_among_amounts_leaves_them_amounts():
    (column,) = recognise(read(labelled([0] * 50 + [5, 8, 13], {0: "no arrears"})), ["x"])
    assert (column.field.kind, column.values[-4:].tolist()) == ("number", [0, 5, 8, 13])
    assert parsed(labelled([0, 0], {0: "no arrears"}), column.field) == [0, 0]


@pytest.mark.parametrize("codes", [[2, 1], [2, 1, 99]])
def test_a_version_that_was_trained_on_the_codes_reads_the_codes(codes):
    content = labelled(codes, LABELS["home"])
    assert parsed(content, NumberField(name="x")) == codes
    assert parsed(content, CategoryField(name="x", categories=("99", "1", "2")))[:2] == [2, 1]


def test_a_stata_float_is_the_number_that_it_shows(tmp_path):
    shown = [43.2, 0.1, 12345.67, 36.0]
    pd.DataFrame({"x": np.float32(shown)}).to_stata(tmp_path / "x.dta", write_index=False)
    assert parsed((tmp_path / "x.dta").read_bytes(), NumberField(name="x")) == shown


DAY = (pd.Timestamp("2017-07-01") - pd.Timestamp("1960-01-01")).days
SAS_DAYS = ["MONYY7.", "YYMMN6.", "YYQ6.", "WORDDATE18.", "DDMMYYP10.", "DATE9.", "NLDATE20."]


@pytest.mark.parametrize(
    ("save", "display_format", "stored"),
    [
        *((as_sas_transport, name, DAY) for name in SAS_DAYS),
        (as_sas_transport, "DTMONYY7.", DAY * 86_400),
        (as_sas_transport, "DATETIME20.", DAY * 86_400 + 3600),
        *((as_stata, name, DAY) for name in ("%td", "%tdNN/DD/CCYY", "%-td", "%dD_m_Y")),
        (as_stata, "%tcCCYY-NN-DD_HH:MM", DAY * 86_400_000),
        (as_stata, "%tm", 57 * 12 + 6),
        (as_stata, "%tq", 57 * 4 + 2),
        (as_stata, "%th", 57 * 2 + 1),
    ],
)
def test_a_date_is_a_date_under_every_display_format(save, display_format, stored):
    frame = pd.DataFrame({"x": [stored, np.nan]})
    content = save(frame, variable_format={"x": display_format})
    (column,) = recognise(read(content), ["x"])
    assert column.field.kind == "date"
    expected = [(pd.Timestamp("2017-07-01") - pd.Timestamp(0)).days, np.nan]
    np.testing.assert_array_equal(column.values, expected)
    np.testing.assert_array_equal(parsed(content, column.field), expected)


def test_a_version_that_took_dates_for_numbers_keeps_its_scores():
    content = as_stata(pd.DataFrame({"x": [690.0, 700.0]}), variable_format={"x": "%tm"})
    assert parsed(content, NumberField(name="x")) == [690, 700]


def test_a_date_outside_the_calendar_fails_only_its_own_row():
    content = as_stata(pd.DataFrame({"x": [DAY, 1e12]}), variable_format={"x": "%td"})
    assert list(Schema((DateField(name="x"),)).parse(read(content)).errors) == [1]
