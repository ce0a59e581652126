import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score

from loanscore import statistics
from loanscore_training.recipes.calibration import calibrate

random = np.random.default_rng(0)
y = random.integers(0, 2, 300)
first, second = (y + random.normal(size=300)).round(1), (y + 2 * random.normal(size=300)).round(1)


def placements(risk):
    wins = (risk[y == 1, None] > risk[y == 0]) + 0.5 * (risk[y == 1, None] == risk[y == 0])
    return wins.mean(axis=1), wins.mean(axis=0)


def error_of(parts):
    return sum(part.var(ddof=1) / len(part) for part in parts) ** 0.5


def test_auc_and_its_error_match_the_count_of_pairs():
    area = statistics.auc(y, first)
    assert area.value == pytest.approx(roc_auc_score(y, first))
    assert area.error == pytest.approx(error_of(placements(first)))


def test_delong_matches_the_count_of_pairs():
    gaps = [a - b for a, b in zip(placements(first), placements(second), strict=True)]
    expected = 2 * stats.norm.sf(abs(gaps[0].mean()) / error_of(gaps))
    assert statistics.delong(y, first, second)[1] == pytest.approx(expected)
    assert statistics.delong(y, first, first)[1] == 1


def test_mcnemar_ks_and_jeffreys_match_scipy():
    a, b = (first > 0.5) == y, (second > 0.5) == y
    assert statistics.mcnemar(a, b) == pytest.approx(
        stats.binomtest(sum(a & ~b), sum(a != b)).pvalue
    )
    assert statistics.ks(y, first)[0] == pytest.approx(
        stats.ks_2samp(first[y == 1], first[y == 0]).statistic
    )
    assert statistics.jeffreys(0.05, 9, 100) == pytest.approx(stats.beta.cdf(0.05, 9.5, 91.5))


def test_psi_is_zero_for_a_sample_with_itself_and_finite_but_alarming_for_an_empty_bin():
    full, holed = np.full(10, 100), np.array([0] + [111] * 9)
    assert statistics.psi(holed, holed) == 0
    for pair in ((full, holed), (holed, full)):
        assert 0.1 < statistics.psi(*pair) < 1


@pytest.mark.parametrize("rows", [200, 1000, 20_000])
def test_samples_of_one_population_pass_the_psi_limit_about_as_often_as_it_says(rows):
    pairs = np.random.default_rng(0).multinomial(rows, [0.1] * 10, (3000, 2))
    passed = [statistics.psi(*pair) > statistics.psi_limit(*pair, 0.05) for pair in pairs]
    assert 0.01 < np.mean(passed) < 0.06


@given(st.integers(0, 99), st.sampled_from([-3, 0, 3, 300]), st.booleans())
def test_a_calibration_rises_strictly_and_is_never_certain(seed, slope, share):
    random = np.random.default_rng(seed)
    raw = random.integers(0, 6, 200) / 5
    labels = (slope * (raw - 0.5) + random.logistic(size=200) > 0).astype(int)
    probability = calibrate(raw, labels, share=share).apply(np.linspace(0, 1, 21))[1]
    assert (np.diff(probability) > 0).all()
    assert 0 < probability[0] < probability[-1] < 1
