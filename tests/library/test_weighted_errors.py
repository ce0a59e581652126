"""Errors and tests under weights that follow the outcome, against many simulated samples."""

from typing import NamedTuple

import numpy as np
import pytest
from scipy.special import expit

from loanscore import statistics

SAMPLES = 600


class Sample(NamedTuple):
    y: np.ndarray
    risk: np.ndarray
    weight: np.ndarray
    noise: np.ndarray


def one_good_loan_in_ten(y, risk):
    return np.where(y == 1, 1.0, 10.0)


def few_of_the_safe_loans(y, risk):
    return np.where((y == 0) & (risk < 0.06), 20.0, 1.0)


@pytest.fixture(scope="module", params=[one_good_loan_in_ten, few_of_the_safe_loans])
def samples(request):
    random, drawn = np.random.default_rng(0), []
    for _ in range(SAMPLES):
        risk = expit(random.normal(-3.3, 1, 8000))
        y = (random.random(len(risk)) < risk).astype(int)
        weight = request.param(y, risk)
        kept = random.random(len(y)) < 1 / weight
        noise = random.lognormal(0, 0.5, (2, kept.sum()))
        drawn.append(Sample(y[kept], risk[kept], weight[kept], noise))
    return drawn


@pytest.mark.parametrize(
    "figure",
    [
        lambda one: statistics.mean(one.y, one.weight),
        lambda one: statistics.mean((one.risk - one.y) ** 2, one.weight),
        lambda one: statistics.auc(one.y, one.risk, one.weight),
        lambda one: statistics.delong(one.y, *(one.risk * one.noise), one.weight)[0],
    ],
    ids=["default rate", "Brier score", "AUC", "gap between AUCs"],
)
def test_a_stated_error_is_the_spread_between_samples(samples, figure):
    estimates = [figure(one) for one in samples]
    stated = np.mean([estimate.error for estimate in estimates])
    spread = np.std([estimate.value for estimate in estimates])
    assert stated == pytest.approx(spread, rel=0.1)


def test_the_interval_of_a_share_holds_the_truth_95_times_in_100(samples):
    truth = np.mean([np.average(one.risk < 0.15, weights=one.weight) for one in samples])
    intervals = [statistics.share_interval(one.risk < 0.15, one.weight) for one in samples]
    covered = np.mean([low <= truth <= high for low, high in intervals])
    assert covered == pytest.approx(0.95, abs=0.025)


def test_a_share_of_none_or_all_still_has_an_interval():
    weight = np.array([1.0, 10.0] * 20)
    assert 0.05 < statistics.share_interval(np.zeros(40, bool), weight)[1] < 0.2
    assert 0.8 < statistics.share_interval(np.ones(40, bool), weight)[0] < 0.95


def test_two_equal_models_are_told_apart_about_once_in_twenty(samples):
    by_delong, by_mcnemar = [], []
    for one in samples:
        first, second = one.risk * one.noise
        by_delong.append(statistics.delong(one.y, first, second, one.weight)[1])
        right = [(risk > 0.1) == (one.y == 1) for risk in (first, second)]
        by_mcnemar.append(statistics.mcnemar(*right, one.weight))
    assert 0.02 < np.mean(np.array(by_delong) < 0.05) < 0.075
    assert 0.02 < np.mean(np.array(by_mcnemar) < 0.05) < 0.075
