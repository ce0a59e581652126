import io
import json
import math
import pickle
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loanscore.registry.storage import load_version
from loanscore.schema.field_parts import ReadingRules, TrainingStatistics
from loanscore.schema.fields import NEW_CATEGORY, CategoryField, DateField, NumberField
from loanscore.schema.schema import Schema
from loanscore.tables.reading import read_stream
from loanscore.tables.sheet import ReadOptions
from loanscore.values.notation import Notation
from tests.books import small_book, train_on

number = NumberField(name="n", seen=TrainingStatistics(high=1e6))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("83.70%", 83.7),
        ("$1,200", 1200),
        ("1.200,50 €", 1200.5),
        ("1 200,5", 1200.5),
        ("1'200", 1200),
        ("12,34,567", 1234567),
        ("17,7", 17.7),
        ("(40)", -40),
        ("\u22123", -3),
        ("45.000,-", 45000),
        ("1e5", 1e5),
        ("2.991", 2.991),
    ],
)
def test_numbers_are_read_as_people_write_them(text, value):
    assert number.parse(text) == value


@pytest.mark.parametrize(
    "value", ["NaN", "inf", True, [1], {}, math.inf, math.nan, 10**400, "1e999", "1,2,3", "12 34"]
)
def test_what_is_not_a_number_is_refused(value):
    with pytest.raises(ValueError, match="number"):
        number.parse(value)


@given(st.integers(-(10**12), 10**12))
def test_sums_of_money_survive_both_notations(cents):
    text = f"{cents / 100:,.2f}"
    assert (
        number.parse(text) == number.parse(text.translate(str.maketrans(",.", ".,"))) == cents / 100
    )


def test_an_ambiguous_number_needs_the_files_notation_or_the_versions():
    with pytest.raises(ValueError, match=r"could be 1200 or 1\.2"):
        number.parse("1,200")
    assert number.parse("1,200", Notation(",")) == 1.2
    assert NumberField(name="n", reading=ReadingRules(grouped=True)).parse("1,200") == 1200
    assert NumberField(name="n", reading=ReadingRules(decimal=",")).parse("1.200") == 1.2


def test_a_unit_is_never_silently_taken_for_another():
    assert NumberField(name="term", reading=ReadingRules(unit="months")).parse("3 years") == 36
    with pytest.raises(ValueError, match="unit"):
        NumberField(name="income", reading=ReadingRules(unit="$")).parse("3000 €")
    with pytest.raises(ValueError, match=r"could be 45 or 0\.45"):
        NumberField(name="share", seen=TrainingStatistics(typical=0.3, high=120)).parse("45%")
    assert (
        NumberField(name="months_employed", seen=TrainingStatistics(high=300)).parse("3 years")
        == 36
    )
    term = NumberField(name="term", seen=TrainingStatistics(low=12, high=60, typical=36))
    assert term.parse(" 36 months") == 36
    with pytest.raises(ValueError, match="unit"):
        term.parse("3 years")
    assert (
        NumberField(name="monthly_rate", seen=TrainingStatistics(low=0.15, high=1.25)).parse("1.1%")
        == 1.1
    )
    assert NumberField(name="share", seen=TrainingStatistics(high=1)).parse("83.7%") == 0.837


@pytest.mark.parametrize(
    "text",
    [
        "2012-07-01",
        "2012-07-01T10:00:00Z",
        "Jul-2012",
        "Jul-12",
        "Q3 2012",
        "2012Q3",
        "1 July 2012",
        "01JUL2012",
        "1.7.2012",
        "2012年7月1日",
        "Sunday, July 01, 2012",
        20120701,
        41091,
    ],
)
def test_dates_are_read_as_people_write_them(text):
    assert DateField(name="d").parse(text) == (date(2012, 7, 1) - date(1970, 1, 1)).days


def test_an_ambiguous_date_names_both_readings():
    with pytest.raises(ValueError, match=r"2024-02-01 or 2024-01-02"):
        DateField(name="d").parse("01/02/2024")


def test_a_category_is_one_whatever_its_case_spacing_or_type():
    field = CategoryField(name="c", categories=("3", "None", "Own home"))
    assert {field.parse(value) for value in (3, 3.0, "3", "3.0")} == {0}
    assert field.parse("None") == 1
    assert field.parse(" OWN  HOME") == 2
    assert field.parse("castle") == NEW_CATEGORY
    assert math.isnan(field.parse("n/a"))


def test_the_input_that_counts_inquiries_is_known_after_training_and_after_loading(tmp_path):
    book = small_book(400).assign(hard_pulls=[0, 1, 2, 3] * 100)
    trained = train_on(book, tmp_path / "models", id=None, only=["scorecard"])
    schema = trained.version.schema
    counting = [field.name for field in schema.fields if field.wording.counts_inquiries]
    assert counting == ["hard_pulls"]
    assert load_version(trained.path).schema == schema


def trained_with_a_sentence_for_inquiries(sentence, folder):
    vocabulary = folder / "words.toml"
    vocabulary.write_text(f'[inputs.inquiries]\nhigh = "{sentence}"\n')
    book = small_book(400).assign(hard_pulls=[0, 1, 2, 3] * 100)
    settings = {"id": None, "only": ["scorecard"], "vocabulary": [str(vocabulary)]}
    return train_on(book, folder / "models", **settings)


def test_a_version_stores_which_input_counts_inquiries_however_it_is_worded(tmp_path):
    trained = trained_with_a_sentence_for_inquiries("Too many credit searches", tmp_path)
    schema = load_version(trained.path).schema
    for fields in (schema.fields, pickle.loads(pickle.dumps(schema.fields))):
        assert [field.name for field in fields if field.wording.counts_inquiries] == ["hard_pulls"]
    stored = json.loads((trained.path / "version.json").read_text())["schema"]["fields"]
    assert [field["name"] for field in stored if "counts_inquiries" in field] == ["hard_pulls"]


@pytest.mark.parametrize(
    ("sentences", "counts"),
    [
        ([["high", "Number of recent inquiries on credit bureau report"]], True),
        ([["high", "Too many inquiries"]], True),
        ([["high", "Too many credit searches"]], False),
        ([["low", "Number of recent inquiries on credit bureau report"]], False),
        ([], False),
    ],
)
def test_a_field_that_was_stored_without_the_flag_is_known_by_its_sentence(sentences, counts):
    stored = {"fields": [{"name": "pulls", "kind": "number", "sentences": sentences}]}
    (field,) = Schema.from_stored(stored).fields
    assert field.wording.counts_inquiries is counts


def test_a_point_in_a_file_with_semicolons_is_not_guessed_to_be_a_decimal_point():
    """Training has seen nothing of a field that only a rule names, so no size can settle it."""
    schema = Schema((NumberField(name="debt"), NumberField(name="age")))

    def parsed(delimiter, **options):
        text = "debt;age\n1.000;30\n2.5;40\n".replace(";", delimiter)
        (sheet,) = read_stream(io.BytesIO(text.encode()), "the file", ReadOptions(**options))
        return schema.parse(sheet)

    assert list(parsed(";").errors) == [0]
    assert "could be 1 or 1000" in parsed(";").errors[0]
    assert parsed(";", decimal="comma").X[0, 0] == 1000
    assert parsed(";", decimal="point").X[0, 0] == parsed(",").X[0, 0] == 1
