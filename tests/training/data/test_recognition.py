import numpy as np
import pandas as pd
import pytest

import loanscore
from loanscore.errors import LoanscoreError
from loanscore.schema.field_parts import ReadingRules
from loanscore.schema.fields import NumberField
from tests.books import audited, records, run_on, small_book, train_on

random = np.random.default_rng(0)


def field_of(frame, name, **settings):
    return next(field for field in audited(frame, **settings).schema.fields if field.name == name)


@pytest.mark.parametrize(
    ("text", "months"),
    [
        ("1yrs 11mon", 23),
        ("2 years, 3 months", 27),
        ("1y 2m", 14),
        ("6 mths", 6),
        ("< 1 year", 6),
        ("10+ years", 120),
        ("5 years or more", 60),
    ],
)
def test_a_duration_in_words_is_a_number(text, months):
    assert NumberField(name="history", reading=ReadingRules(unit="months")).parse(text) == months


def test_a_history_in_words_trains_the_model_that_it_does_in_months():
    months = random.integers(0, 260, 2000)
    book = small_book(extra=(130 - months) / 60)
    worded = [f"{m // 12}yrs {m % 12}mon" for m in months]
    first, second = (run_on(book.assign(history=h), only=["scorecard"]) for h in (months, worded))
    assert (first.probabilities["scorecard"] == second.probabilities["scorecard"]).all()


@pytest.mark.parametrize("special", ["LT 1 year", "inf", 365243])
@pytest.mark.parametrize("model", ["boosted", "scorecard"])
def test_a_frequent_word_or_a_distant_code_is_a_value_of_its_own(special, model, tmp_path):
    marked = random.random(2000) < 0.06
    years = pd.Series(random.integers(1, 25, 2000), dtype=object).mask(marked, special)
    book = small_book(extra=2.5 * marked).assign(years=years)
    version = loanscore.load(train_on(book, tmp_path / "models", id=None, only=[model]).path)
    scored = version.score(book, reasons=True)
    assert scored.error.isna().all()
    assert scored.probability[marked].mean() == pytest.approx(
        book.defaulted[marked].mean(), abs=0.15
    )
    assert scored.reason_1_code[marked].mode()[0] == "YEARS_SPECIAL"
    assert version.predict(records(book)[0] | {"years": 9000})["decision"] == "refer"


def test_a_rare_infinity_is_a_gap_in_scoring_as_in_training(tmp_path):
    book = small_book().assign(ratio=np.where(np.arange(2000) % 400, random.random(2000), np.inf))
    version, row = loanscore.load(train_on(book, tmp_path / "models", id=None).path), book[:1]
    empty = version.predict(records(row)[0] | {"ratio": None})["probability"]
    assert version.score(row).probability[0] == empty
    assert version.predict(row.to_dict("records")[0])["probability"] == empty


def test_a_category_that_is_kept_as_a_number_is_a_category(tmp_path):
    codes = random.choice([1, 2, 3, 4, 6, 7, 9, 10, 12, 15], 2000)
    book = small_book().assign(
        purpose_code=codes,
        typed=pd.Categorical(codes),
        padded=[f"{code:02d}" for code in codes],
        declared=codes,
        years_in_state=codes,
        dependants=codes,
    )
    fields = audited(book, fields={"declared": {"kind": "category"}}).schema.fields
    assert [field.kind for field in fields[4:]] == ["category"] * 4 + ["number"] * 2
    version = loanscore.load(train_on(book, tmp_path / "models", id=None).path)
    (warning,) = version.predict(records(book)[0] | {"purpose_code": 5})["warnings"]
    assert (warning["code"], warning["feature"]) == ("new_category", "purpose_code")


def test_a_declared_code_among_the_amounts_stands_apart():
    book = small_book().assign(months=random.choice([*range(200), *[99] * 20], 2000))
    field = field_of(book, "months", fields={"months": {"codes": [99]}})
    assert field.parse(99) == field.parse("99") < field.seen.low
    assert (field.parse(98), field.code_label(field.parse(99))) == (98, "99")


def test_one_slip_in_a_training_table_changes_no_other_cell():
    book = small_book()
    slipped = book.assign(
        amount=["15,00", *book.amount[1:].map("{:,}".format)],
        utilisation=book.utilisation.astype(str),
    )
    assert field_of(slipped, "amount").seen.high == field_of(book, "amount").seen.high
    with pytest.raises(LoanscoreError, match="decimal="):
        audited(slipped.drop(columns="utilisation"))


def test_a_target_with_decimals_is_read():
    book = small_book()
    written = book.assign(defaulted=np.where(book.defaulted, "1.00", ".00"))
    for settings in ({}, {"bad": 1, "good": 0}):
        assert (audited(written, **settings).loans.y == audited(book).loans.y).all()
