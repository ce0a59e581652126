"""Slices that are far purer than their neighbours and the other inputs would have them."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import loanscore
from loanscore_training.data.simulation import TARGET
from tests.books import audited, records, small_book, train_on

ROWS = 6000
BOOK = small_book(ROWS).rename(columns={"income": "v1", "amount": "v2", "utilisation": "v3"})
BOOK["v4"] = np.random.default_rng(8).uniform(0, 100, ROWS).round(1)
chance = np.random.default_rng(7).random(ROWS)
is_default = BOOK[TARGET] == 1
SMALL = {"good": ~is_default & (chance < 0.05), "bad": is_default & (chance < 0.03)}
MARKS = {
    "a code": ("v2", 88_888_888),
    "an ordinary amount": ("v2", 15_050),
    "a gap": ("v1", np.nan),
    "a category": ("home", "x"),
    "a range": ("v4", 150 + 1000 * chance),
}


def marked(is_marked, name, value):
    return BOOK.assign(**{name: BOOK[name].mask(is_marked, value)})


@pytest.mark.parametrize("outcome", SMALL)
@pytest.mark.parametrize("mark", MARKS)
def test_a_small_pure_slice_loses_its_rows_and_keeps_its_column(mark, outcome):
    result = audited(marked(SMALL[outcome], *MARKS[mark]))
    assert not result.withheld
    assert [segment.column for segment in result.segments] == [MARKS[mark][0]]
    assert not SMALL[outcome].to_numpy()[result.rows].any()
    assert len(result.rows) >= 0.99 * 0.8 * (~SMALL[outcome]).sum()


@pytest.mark.parametrize("mark", MARKS)
def test_a_large_slice_of_good_loans_loses_its_column(mark):
    result = audited(marked(~is_default & (chance < 0.15), *MARKS[mark]))
    assert [(found.column, found.kind) for found in result.withheld] == [(MARKS[mark][0], "leak")]
    assert not result.dropped


def test_a_flag_that_most_good_loans_have_is_a_leak_despite_a_few_slips():
    flag = np.where(is_default, chance < 0.012, chance < 0.7)
    assert [found.column for found in audited(BOOK.assign(v9=flag)).withheld] == ["v9"]


def test_a_rare_flag_on_defaults_is_a_leak_though_they_looked_risky():
    flagged = BOOK[is_default & (BOOK.v3 > 90) & (BOOK.v2 > 20_000)].index[:18]
    book = BOOK.assign(v9=BOOK.index.isin(flagged))
    assert [found.column for found in audited(book).withheld] == ["v9"]


def test_two_codes_do_not_vouch_for_each_other():
    book = marked(SMALL["good"], "home", "x")
    book.loc[~is_default & (chance > 0.95), "home"] = "y"
    assert len(audited(book).segments) == 2


def test_such_an_application_is_referred_unless_the_column_is_kept(tmp_path):
    book = marked(SMALL["good"], *MARKS["a code"])
    version = loanscore.load(train_on(book, tmp_path / "models", id=None).path)
    answer = version.predict(records(BOOK)[0] | {"v2": 88_888_888})
    assert (answer["decision"], answer["warnings"][0]["code"]) == ("refer", "excluded_segment")
    assert not audited(book, keep=["v2"]).dropped


def test_a_price_with_a_pure_slice_stays_withheld_and_costs_no_rows():
    result = audited(BOOK.assign(interest_rate=np.where(SMALL["good"], 0, 5 + BOOK.v3 / 10)))
    assert [found.column for found in result.withheld] == ["interest_rate"]
    assert not result.dropped


def test_a_jump_in_risk_at_the_end_of_an_input_is_no_leak():
    result = audited(BOOK.assign(**{TARGET: (is_default & (BOOK.v4 > 15)) | (BOOK.v4 > 99)}))
    assert not result.withheld
    assert not result.dropped


def strong_book(rows, shift, seed):
    """An honest book whose best scores never default, and whose worst arrears always do."""
    random = np.random.default_rng(seed)
    standing = random.normal(size=rows)
    score = (690 + 60 * standing).clip(500, 800).round()
    arrears = random.geometric(0.65, rows) - 1
    log_odds = shift - 1.7 * standing + 1.1 * arrears + 0.8 * random.normal(size=rows)
    return pd.DataFrame(
        {
            "v1": score,
            "v2": arrears,
            "v3": np.array(list("pqrstuv"))[np.digitize(score, [580, 630, 680, 720, 750, 780])],
            "v4": score >= 770,
            "v5": random.integers(10, 300, rows) * 100,
            TARGET: (random.random(rows) < expit(log_odds)).astype(int),
        }
    )


@pytest.mark.parametrize("rows", [1000, 20_000])
@pytest.mark.parametrize("shift", [-4.5, -3, -1.5])
def test_the_ends_of_strong_honest_inputs_are_no_leaks(rows, shift):
    result = audited(strong_book(rows, shift, seed=rows))
    assert not result.withheld
    assert not result.dropped
