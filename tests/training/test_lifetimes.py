"""The curve that training learns, against a simulated book whose lifetimes are known."""

import json
from functools import cache

import numpy as np
import pytest

import loanscore
from loanscore.errors import InvalidSetting
from loanscore.lifetime.economy import multiples
from loanscore.lifetime.prospects import lifetime_probability
from loanscore.registry.storage import load_version
from loanscore.tables.typed import from_frame
from tests import lifetimes, running
from tests.lifetimes import AGES, TERMS, simulated_book, simulated_economy

pytestmark = pytest.mark.long

QUICK = {"search": "none", "only": ["boosted"], "id": "id", "horizon": 12}
BY_MONTHS = QUICK | {"target": "status", "bad": ["default"], "good": ["repaid"], "months": "months"}


def version_of(table, **settings):
    return loanscore.train(table, **settings)._trained.version


def served(version, table):
    return version.models[version.champion].probability(version.schema.parse(from_frame(table)).X)


@cache
def large_book():
    return simulated_book(24_000, risk=2)


@cache
def learnt_from(source):
    book = large_book()
    if source == "tape":
        return version_of(book.applications(), history=book.tape(), **QUICK)
    return version_of(book.table(), **BY_MONTHS)


def aalen_johansen(table, ages):
    """The shares that have defaulted, and that have been repaid early, by each age."""
    lasting, shares = 1.0, [np.zeros(2)]
    for age in range(1, ages + 1):
        at_risk = table[table.months >= age]
        ends = at_risk.status.where(at_risk.months == age)
        is_early = at_risk.term > age
        chances = np.array([(ends == "default").mean(), ((ends == "repaid") & is_early).mean()])
        shares.append(shares[-1] + lasting * chances)
        lasting *= 1 - ends.isin(["default", "repaid"]).mean()
    return np.array(shares[1:])


def by_the_curve(version, table):
    default, repayment = version.life.chances(served(version, table), table.term.to_numpy(float))
    lasting = np.cumprod(1 - default - repayment, axis=1) / (1 - default - repayment)
    repayment *= table.term.to_numpy()[:, None] > AGES
    return np.column_stack([(lasting * one).mean(axis=0).cumsum() for one in (default, repayment)])


def test_the_curve_agrees_with_a_competing_risks_estimate():
    table = large_book().table()
    found = by_the_curve(learnt_from("months"), table)
    assert found[:-1] == pytest.approx(aalen_johansen(table, 59), abs=0.005)


@pytest.mark.parametrize("source", ["months", "tape"])
def test_lifetime_probabilities_are_within_five_per_cent_for_each_term(source):
    version, fresh = learnt_from(source), simulated_book(4000, seed=1, risk=2)
    term = fresh.loans.term.to_numpy(float)
    found = lifetime_probability(version.life, served(version, fresh.loans), term)
    for months in TERMS:
        truth = fresh.probability()[term == months].mean()
        assert found[term == months].mean() == pytest.approx(truth, rel=0.05)
    assert version.summary.life.assumptions == []


@cache
def small_book():
    return simulated_book(5000, seed=4, risk=3)


def lifetime_multiple(version, book):
    """The defaults of a whole life over those of a year, by the curve, as a share of the truth."""
    in_a_year = book.probability(12)
    found = lifetime_probability(version.life, in_a_year, book.loans.term.to_numpy(float))
    return found.mean() / book.probability().mean()


def test_a_sample_with_weights_or_a_base_rate_gives_the_whole_books_curve():
    book = large_book()
    table = book.table().assign(weight=lambda table: np.where(table.status == "default", 1, 6))
    sample = table[(table.status == "default") | (table.index % 6 == 0)]
    weighted = version_of(sample, weight="weight", **BY_MONTHS)
    base_rate = book.probability(12).mean()
    at_a_rate = version_of(sample.drop(columns="weight"), base_rate=base_rate, **BY_MONTHS)
    assert lifetime_multiple(weighted, book) == pytest.approx(1, abs=0.05)
    assert lifetime_multiple(at_a_rate, book) == pytest.approx(1, abs=0.05)


def test_young_loans_count_as_they_should_when_the_latest_are_the_test_rows():
    version = version_of(small_book().table(), date="booked_on", **BY_MONTHS)
    assert lifetime_multiple(version, small_book()) == pytest.approx(1, abs=0.06)


def test_loans_that_join_a_tape_late_count_only_from_then():
    book = small_book()
    tape = book.tape()
    age = tape.groupby("id").cumcount()
    joins_late = tape.id.str[-1] < "7"
    version = version_of(book.applications(), history=tape[~joins_late | (age >= 9)], **QUICK)
    found = version.life.chances(book.probability(12), book.loans.term.to_numpy(float)).default
    shape = found[:, :9].mean() / found[:, 9:24].mean()
    assert shape == pytest.approx(
        book.default[:, :9].mean() / book.default[:, 9:24].mean(), rel=0.2
    )


def test_a_target_of_ones_and_zeros_shows_no_repayments():
    table = small_book().table()
    table["status"] = (table.status == "default").astype(int)
    version = version_of(table, target="status", months="months", **QUICK)
    assert version.life_curve.repayment is None
    assert "so none is assumed to be" in version.summary.life.account


def test_terms_are_read_in_their_own_unit_and_never_in_a_wrong_one():
    table = small_book().table()
    years = table.term // 12
    written = version_of(table.assign(term=years.astype(str) + " years"), **BY_MONTHS)
    assert written.summary.life.assumptions == []
    assert lifetime_multiple(written, small_book()) == pytest.approx(1, abs=0.06)

    bare = version_of(table.assign(term=years), **BY_MONTHS)
    assert "terms in months were not found" in bare.summary.life.account
    truth = small_book().probability().mean() / small_book().probability(12).mean()
    assert bare.summary.life.lifetime_multiple == pytest.approx(truth, rel=0.08)


def test_ages_that_were_not_seen_are_said_to_be_assumed():
    young_book = simulated_book(3000, booked=(0, 24), last_month=24, risk=2)
    trained = loanscore.train(young_book.table(), **BY_MONTHS)
    assert "Too few loans were seen after month 24" in trained.summary.life.account
    assert trained.report.count("<td>assumed</td>") == 3


def test_a_target_that_stops_at_the_horizon_does_not_end_the_risk_there():
    table = small_book().table()
    table.loc[(table.status == "default") & (table.months > 12), "status"] = "current"
    version = version_of(table, **BY_MONTHS)
    assert version.life_curve.oldest_age == 12
    assert version.summary.life.lifetime_multiple > 2


def test_too_few_defaults_give_no_curve_and_no_economy():
    table = simulated_book(600, booked=(0, 8), last_month=14).table()
    version = version_of(table, economy=simulated_economy(), **BY_MONTHS)
    assert (version.life_curve, version.economy) == (None, None)
    assert version.summary.life.account.startswith("No curve of a loan's life is learnt")
    assert "there is no curve" in version.summary.economy[0].account


def test_the_economy_is_recovered_and_foretells_the_next_recession():
    economy = simulated_economy(recessions=(40, 112))
    months = np.arange(len(economy))
    given = economy.assign(
        policy_rate=3 + 0.05 * np.sin(months), wages=100 * 1.003**months, debt=1 + months / 20
    )
    table = simulated_book(24_000, economy=economy).table()
    version = version_of(table, economy=given, **BY_MONTHS)

    jobs, houses = version.economy.effects.values()
    assert jobs.default.level == pytest.approx(lifetimes.PER_POINT_OF_UNEMPLOYMENT, abs=0.03)
    assert jobs.default.change == pytest.approx(0, abs=0.03)
    on_repayment = lifetimes.REPAYMENT_PER_POINT_OF_UNEMPLOYMENT
    assert jobs.repayment.level == pytest.approx(on_repayment, abs=0.03)
    assert houses.default.change == pytest.approx(lifetimes.PER_RISE_IN_HOUSE_PRICES, abs=0.5)
    said = {series.name: series.account for series in version.summary.economy}
    assert "hardly varied" in said["policy_rate"]
    assert "moved so steadily" in said["wages"]
    assert "moved so steadily" in said["debt"]

    later = simulated_book(3000, seed=1, booked=(96, 102), last_month=102, economy=economy)
    plain = version.life.chances(served(version, later.loans), later.loans.term.to_numpy(float))
    booked = lifetimes.FIRST_MONTH.ordinal + later.booked[:, None]
    foretold = multiples(version.economy, {}, booked, AGES).applied_to(plain)
    truth = later.default[:, :24].mean()
    assert foretold.default[:, :24].mean() == pytest.approx(truth, rel=0.1)
    assert plain.default[:, :24].mean() < 0.8 * truth


def test_the_command_stores_the_economy_and_changes_nothing_that_is_served(tmp_path):
    table = small_book().table()
    table.to_csv(tmp_path / "loans.csv", index=False)
    economy = simulated_economy()[::3]
    economy.assign(early=economy.unemployment[:3]).to_csv(tmp_path / "economy.csv", index=False)
    outcomes = "--target status --bad default --good repaid --months months --horizon 12"
    quickly = "--id id --search none --only boosted --json"
    arguments = [tmp_path / "loans.csv", *outcomes.split(), *quickly.split()]
    done = running.loanscore(
        "train", *arguments, "--economy", tmp_path / "economy.csv", models=tmp_path / "models"
    )
    printed = json.loads(done.stdout)
    assert [series["fitted"] for series in printed["economy"]] == [True, True, False]
    assert "it runs from 2010-01 to 2010-0" in printed["economy"][2]["account"]

    stored = load_version(tmp_path / "models" / printed["version"])
    without = version_of(table, **BY_MONTHS)
    assert list(stored.economy.effects) == ["unemployment", "house_prices"]
    assert (stored.life_curve, stored.cutoffs) == (without.life_curve, without.cutoffs)


def test_the_economy_needs_months_and_dates():
    table, economy = small_book().table()[:1000], simulated_economy()
    with pytest.raises(InvalidSetting, match="when each loan was made"):
        version_of(table.drop(columns="booked_on"), economy=economy, **BY_MONTHS)
    with pytest.raises(InvalidSetting, match="when each loan ended"):
        version_of(table, economy=economy, **BY_MONTHS | {"months": None, "horizon": None})
