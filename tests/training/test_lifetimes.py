"""The curve that training learns, against a simulated book whose lifetimes are known."""

from functools import cache

import numpy as np
import pytest

import loanscore
from loanscore.lifetime.prospects import lifetime_probability
from loanscore.tables.typed import from_frame
from tests.lifetimes import AGES, TERMS, simulated_book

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
