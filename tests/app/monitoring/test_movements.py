"""A drift alarm names what moved, with the training rows' own figure beside it."""

import re
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa

import loanscore
from loanscore.registry.promotion import adopt_first
from loanscore.registry.registry import Registry
from loanscore.registry.storage import load_version, save_version
from loanscore.schema.fields import NumberField
from loanscore.version.yardstick import yardstick_of
from loanscore_app.log.tables import tallies
from loanscore_training.data.simulation import TARGET
from loanscore_training.data.sources import read_sources
from loanscore_training.pipeline import train
from loanscore_training.settings import Settings
from tests.app.monitoring.lender import lending
from tests.books import ROOT, small_book

DEALERS = [f"D{first}{second}" for first in "ABCDEFGHIJ" for second in "VWXYZ"]


def loans(rows, seed):
    """It has one input with one code, one with two, and one with more categories than bins."""
    random = np.random.default_rng(seed)
    bureau_score = random.normal(690, 45, rows).round()
    months_clear = random.integers(0, 80, rows)
    return small_book(rows, seed=seed + 100).assign(
        bureau_score=np.where(random.random(rows) < 0.03, -9, bureau_score),
        months_clear=np.where(
            random.random(rows) < 0.06, random.choice([-8, -7], rows), months_clear
        ),
        savings=np.where(random.random(rows) < 0.6, np.nan, random.integers(1, 900, rows)),
        dealer=random.choice(DEALERS, rows),
    )


def with_share(table, name, value, share):
    chosen = np.arange(len(table)) < share * len(table)
    return table.assign(**{name: table[name].mask(chosen, value)})


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    """One version as it is trained today, and the same as 0.2.0 would have stored it."""
    folder, table = tmp_path_factory.mktemp("movements"), loans(5000, seed=0)
    table.to_csv(folder / "book.csv", index=False)
    settings = Settings(target=TARGET, search="none", only=["boosted"])
    trained = train(read_sources(settings, folder / "book.csv"), settings)
    version = trained.version
    for name, stored in (("new", version), ("old", replace(version, profiles=None))):
        registry = Registry(folder / name)
        registry.create()
        save_version(stored, registry, lambda folder: None)
        adopt_first(registry, stored)
    rows = pd.DataFrame(trained.run.audit.loans.X, columns=version.schema.names)
    return SimpleNamespace(folder=folder, rows=rows, schema=version.schema)


@pytest.fixture
def models(training, tmp_path):
    return shutil.copytree(training.folder / "new", tmp_path / "models")


@pytest.fixture
def old_lender(training, tmp_path):
    with lending(shutil.copytree(training.folder / "old", tmp_path / "old"), tmp_path) as lender:
        yield lender


@pytest.mark.parametrize(
    ("name", "code"), [("bureau_score", -9), ("months_clear", -8), ("months_clear", -7)]
)
def test_a_code_that_spreads_is_named(lender, training, name, code):
    table = with_share(loans(1000, seed=1), name, code, 1 / 3)
    lender.send(table)
    alarm = lender.alarms()[name]
    assert f"its share of the code {code} has risen" in alarm["detail"]
    assert alarm["before"] == pytest.approx((training.rows[name] == code).mean())
    assert alarm["now"] == pytest.approx((table[name] == code).mean())


@pytest.mark.parametrize("dealer", DEALERS[::7])
def test_a_category_that_shares_a_bin_is_named_alone(lender, training, dealer):
    table = with_share(loans(1000, seed=2), "dealer", dealer, 0.27)
    lender.send(table)
    alarm = lender.alarms()["dealer"]
    assert re.findall(r"\bD[A-Z]{2}\b", alarm["detail"]) == [dealer]
    code = training.schema.fields[training.schema.names.index("dealer")].parse(dealer)
    assert alarm["before"] == pytest.approx((training.rows.dealer == code).mean())
    assert alarm["now"] == pytest.approx((table.dealer == dealer).mean())


@pytest.mark.parametrize(
    ("name", "value"),
    [("bureau_score", score) for score in (560, 650, 690, 720, 800)] + [("savings", 450)],
)
def test_an_input_that_sticks_is_named_with_its_value(lender, name, value):
    lender.send(loans(300, seed=3).assign(**{name: value}))
    detail = lender.alarms()[name]["detail"]
    assert "100%" in detail
    assert re.search(rf"mean (is|has .* to) {value}\b", detail)
    assert "as in training" not in detail


def test_a_category_that_sticks_is_named(lender):
    lender.send(loans(300, seed=3).assign(home="rent"))
    assert "its share of rent has risen" in lender.alarms()["home"]["detail"]


def test_scores_that_stick_near_their_usual_mean_are_named(lender):
    table = loans(300, seed=3).dropna()
    scores = loanscore.load(lender.registry.root).score(table).score.to_numpy()
    usual = table.iloc[[np.abs(scores - scores.mean()).argmin()] * 200]
    lender.send(usual.reset_index(drop=True))
    alarm = lender.alarms("score_drift")["score"]
    assert alarm["measure"].startswith("share of scores")
    assert alarm["now"] == 1


@pytest.mark.parametrize("stretch", [0.3, 2.5])
def test_a_change_of_spread_is_told_as_a_share_that_the_traffic_bears_out(lender, stretch):
    table = loans(2000, seed=4)
    amounts = table.bureau_score > 0
    table.loc[amounts, "bureau_score"] = (690 + stretch * (table.bureau_score - 690)).round()
    lender.send(table)
    alarm = lender.alarms()["bureau_score"]
    low, high = (re.search(rf"{word} (\d+)", alarm["measure"]) for word in ("over", "up to"))
    assert low or high
    inside = table.bureau_score.between(
        int(low[1]) if low else -np.inf, int(high[1]) if high else np.inf, inclusive="right"
    )
    assert alarm["now"] == pytest.approx(inside.mean())
    assert abs(alarm["now"] - alarm["before"]) > 0.05


def test_the_mean_in_training_is_that_of_the_training_rows(lender, training):
    table = loans(1000, seed=5)
    lender.send(table.assign(income=2 * table.income))
    alarm = lender.alarms()["income"]
    assert alarm["measure"] == "mean"
    assert alarm["before"] == pytest.approx(training.rows.income.mean(), rel=1e-12)


def test_an_older_version_says_what_its_figures_allow(old_lender, training):
    table = with_share(loans(1000, seed=6), "bureau_score", -9, 1 / 3)
    table = with_share(with_share(table, "months_clear", -7, 1 / 3), "dealer", "DEY", 0.27)
    old_lender.send(table.assign(income=2 * table.income))
    alarms = old_lender.alarms()
    assert alarms["bureau_score"]["measure"] == "share of the code -9"
    assert alarms["months_clear"]["measure"] == "share of the codes -8 and -7"
    named = re.findall(r"\bD[A-Z]{2}\b", alarms["dealer"]["detail"])
    assert "DEY" in named
    assert alarms["dealer"]["now"] == pytest.approx(table.dealer.isin(named).mean())
    assert "in a sample of the training rows" in alarms["income"]["detail"]
    assert alarms["income"]["before"] == pytest.approx(training.rows.income.mean(), rel=0.03)


def test_every_stored_version_has_a_yardstick():
    registry = Registry(ROOT / "tests/formats/cases")
    for name in registry.names():
        yardstick = yardstick_of(load_version(registry.folder(name)))
        for field in yardstick.schema.fields:
            if isinstance(field, NumberField):
                assert field.seen.low <= yardstick.profiles[field.name].mean <= field.seen.high


def test_tallies_that_lack_the_finer_counts_are_not_misread(lender):
    """An older replica writes no counts by value, and the oldest wrote no sums."""
    table = with_share(loans(1000, seed=7), "dealer", "DEY", 0.27)
    table = table.assign(bureau_score=table.bureau_score.where(lambda s: s < 0, lambda s: s + 40))
    lender.send(table)
    with lender.database.writing() as connection:
        row = dict(connection.execute(sa.select(tallies)).mappings().one())
        bins_only = row["bins"][: 4 * 21 * (len(lender.served.live.schema.names) + 1)]
        older = row | {"writer": "00c0ffee00c0ffee", "bins": bins_only, "sums": None}
        connection.execute(sa.insert(tallies), older)
    alarms = lender.alarms()
    assert alarms["bureau_score"]["measure"] == "mean"
    named = re.findall(r"\bD[A-Z]{2}\b", alarms["dealer"]["detail"])
    assert alarms["dealer"]["now"] == pytest.approx(table.dealer.isin(named).mean())
    assert "DEY" in named
