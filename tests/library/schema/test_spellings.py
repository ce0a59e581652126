"""A value is understood however its words are joined, and with or without its unit."""

import math

import numpy as np
import pandas as pd
import pytest

from loanscore.exporting.unpacked import codebook
from loanscore.schema.field_parts import ReadingRules, TrainingStatistics
from loanscore.schema.fields import NEW_CATEGORY, CategoryField, NumberField
from loanscore.schema.schema import Schema
from loanscore.tables.typed import from_frame
from loanscore_app.log.first_reading import first_reading
from loanscore_training.data.recognition import recognise

JOININGS = ["small_business", "small business", "Small-Business", "SmallBusiness"]


def recognised(**columns):
    (column,) = recognise(from_frame(pd.DataFrame(columns)), list(columns))
    return column


@pytest.mark.parametrize("trained", JOININGS)
def test_a_category_is_one_however_its_words_are_joined(trained):
    common = CategoryField(name="purpose", categories=("car", trained))
    rare = CategoryField(name="purpose", categories=("car",), rare=(trained,))
    assert {field.parse(sent) for field in (common, rare) for sent in JOININGS} == {1}


@pytest.mark.parametrize(
    ("trained", "sent"),
    [("A", "A-"), ("1", "-1"), ("12", "1-2"), ("A1", "A-1"), ("1.5", "1 5"), ("A low", "A- low")],
)
def test_a_sign_or_a_range_is_no_joint_between_words(trained, sent):
    assert CategoryField(name="grade", categories=(trained,)).parse(sent) == NEW_CATEGORY


def test_categories_that_a_version_knows_as_distinct_stay_distinct():
    field = CategoryField(name="purpose", categories=("small business", "small_business"))
    assert [field.parse(sent) for sent in ("Small Business", "SMALL_BUSINESS")] == [0, 1]
    assert field.parse("small-business") == NEW_CATEGORY


def test_training_takes_the_joinings_for_one_category():
    column = recognised(purpose=["car", "small_business"] * 30 + JOININGS)
    assert column.field.categories == ("car", "small_business")
    assert column.values[-4:].tolist() == [1] * 4


def test_an_export_knows_the_joinings_too():
    codes = codebook(CategoryField(name="purpose", categories=("car", "small_business"))).codes
    assert {codes.get(sent.lower()) for sent in JOININGS} == {1}


def test_a_word_among_numbers_is_one_however_it_is_joined():
    field = NumberField(
        name="score", reading=ReadingRules(words=(("no_record", -5.5),), strays=("not asked",))
    )
    assert field.parse("No Record") == -5.5
    assert math.isnan(field.parse("not_asked"))


def test_the_first_release_is_still_replayed_with_a_new_category():
    schema = Schema((CategoryField(name="purpose", categories=("car", "small_business")),))
    assert first_reading(schema, {"purpose": "small business"}, ()) == [NEW_CATEGORY]
    assert first_reading(schema, {"purpose": "Small_Business"}, ()) == [1]


@pytest.mark.parametrize(
    "field",
    [
        NumberField(name="emp_length", reading=ReadingRules(unit="years")),
        NumberField(name="years_employed"),
    ],
)
@pytest.mark.parametrize(
    ("sent", "years"),
    [("10+", 10), ("10 +", 10), ("10 or more", 10), ("10+ years", 10), ("<1", 0.5), (">= 3", 3)],
)
def test_a_bound_is_understood_in_a_field_that_counts_time(field, sent, years):
    assert field.parse(sent) == years


@pytest.mark.parametrize(
    ("name", "sent"),
    [
        ("income", "10+"),
        ("inquiries_6_months", "10+"),
        ("years_employed", "1-3"),
        ("years_employed", "5m"),
        ("years_employed", "3 4 days"),
    ],
)
def test_a_bound_elsewhere_and_a_range_are_refused(name, sent):
    with pytest.raises(ValueError, match="not a number"):
        NumberField(name=name).parse(sent)


def test_a_bound_that_training_took_for_a_code_stays_that_code():
    assert (
        NumberField(name="years_employed", reading=ReadingRules(words=(("10+", -20.5),))).parse(
            "10+"
        )
        == -20.5
    )


def test_training_reads_a_bare_bound_among_durations():
    column = recognised(employed=["2 years", "5 years", "10+ years", "10+", "<1"] * 9)
    assert column.values[:5].tolist() == [2, 5, 10, 10, 0.5]


def test_a_narrow_float_is_the_number_that_it_shows():
    assert NumberField(name="utilisation").parse(np.float32(43.2)) == 43.2


def test_zero_and_a_code_with_a_decimal_comma_are_not_taken_for_slips():
    field = NumberField(
        name="score",
        reading=ReadingRules(codes=(-9,)),
        seen=TrainingStatistics(whole=True, sizes=(500, 800)),
    )
    assert [field.parse(sent) for sent in ("0,00", "-9,00", "690,00")] == [0, -9, 690]
    with pytest.raises(ValueError, match="mistyped"):
        field.parse("6,90")
