import re

import numpy as np
import pandas as pd
import pytest

import loanscore
from loanscore.errors import InvalidSetting
from loanscore_training.data.simulation import TARGET
from tests.books import small_book


def card_of(book, **options):
    return loanscore.train(book, TARGET, search="none", only=["scorecard"], **options)


def holds(label, value):
    """Reads a line of the card as a person would."""
    if pd.isna(value) or label == "(empty)":
        return pd.isna(value) and label == "(empty)"
    if isinstance(value, str):
        return value in label.split(", ")
    low, high = (re.search(rf"{word} (-?[\d,.]*\d)", label) for word in ("over", "up to"))
    return (not low or value > float(low[1].replace(",", ""))) and (
        not high or value <= float(high[1].replace(",", ""))
    )


def test_the_card_added_up_by_hand_is_the_served_score():
    book = small_book(3000)
    book = book.assign(income=(book.income / 12).mask(book.index % 9 == 0))
    version = card_of(book)
    lines = list(version.scorecard.itertuples())
    edges = [float(edge) for edge in version.summary.scorecard[0].bins]
    rows = pd.concat([book[:500], *(book[1:2].assign(income=edge) for edge in edges)])
    by_hand = [
        sum(line.points for line in lines if holds(line.bin, row[line.input]))
        for row in rows.to_dict("records")
    ]
    assert version.score(rows).score.tolist() == by_hand
    for _, own in version.scorecard.groupby("input"):
        assert own.loans.sum() == version.summary.training_rows
        good, bad = (own.loans * share for share in (1 - own.default_rate, own.default_rate))
        evidence = np.log(good / good.sum() / (bad / bad.sum())).dropna()
        assert own.weight_of_evidence[evidence.index].tolist() == pytest.approx(evidence.tolist())


def test_a_committee_sets_bins_a_least_size_and_a_cap():
    book = small_book(3000)
    book["monthly_income"] = (book.income / 12).round(-1)
    fields = {"amount": {"bins": [5000, 20_000]}}
    card = card_of(book, fields=fields, scorecard={"least_bin": 0.15, "most_inputs": 3}).scorecard
    assert card.bin[card.input == "amount"].tolist() == [
        "up to 5,000",
        "over 5,000, up to 20,000",
        "over 20,000",
        "(empty)",
    ]
    assert card.input.nunique() == 3
    assert len({"income", "monthly_income"} & set(card.input)) == 1
    assert card.loans[(card.input != "amount") & (card.loans > 0)].min() >= 0.15 * 2400


def test_an_input_that_is_only_noise_gets_no_zigzag():
    noise = np.random.default_rng(3).normal(size=(3000, 3))
    book = small_book(3000).assign(a=noise[:, 0], b=noise[:, 1], c=noise[:, 2])
    card = card_of(book, directions=dict.fromkeys("abc", "free")).scorecard
    assert card[card.input.isin(list("abc")) & (card.loans > 0)].bin.size <= 4


def test_a_misspelt_category_among_set_bins_is_refused():
    with pytest.raises(InvalidSetting, match=r"'rennt'.*'rent'"):
        card_of(small_book(), fields={"home": {"bins": [["rennt"], ["own"]]}})
