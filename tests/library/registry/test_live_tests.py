"""Starting and ending tests on live traffic, and how applications fall into the arms."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest, chi2_contingency

from loanscore.errors import DamagedVersion, InvalidSetting
from loanscore.registry.catalogue import catalogue
from loanscore.registry.deployment import Deployment
from loanscore.registry.live_tests import LiveTest
from loanscore.registry.promotion import promote, rollback
from loanscore.registry.registry import Registry


@pytest.fixture
def registry(small_registry, tmp_path):
    return Registry(shutil.copytree(small_registry, tmp_path / "models"))


def strategy_file(registry, text):
    (file := registry.root / "tried.toml").write_text(text)
    return file


def test_arms_are_in_proportion_and_independent_from_test_to_test():
    deployment = Deployment("v", "boosted")
    first = LiveTest("t-1", deployment, deployment, 0.1, "a" * 32, "2027-01-01")
    second = replace(first, salt="b" * 32)
    ids = [str(number) for number in range(20_000)]
    in_first, in_second = (np.array([test.takes(key) for key in ids]) for test in (first, second))
    assert binomtest(int(in_first.sum()), len(ids), 0.1).pvalue > 0.01
    for one, other in ((in_first, in_second), (in_first[1:], in_first[:-1])):
        counts = np.bincount(2 * one + other).reshape(2, 2)
        assert chi2_contingency(counts).pvalue > 0.01
    assert first.takes("\ud800") in (True, False)


def test_a_rollback_ends_a_test_and_undoes_nothing_else(registry):
    before = registry.promotions()
    assert json.loads(registry.promotions_file.read_text())["format"] == 2
    test = promote(registry, None, cutoff=0.6, share=0.25).test
    assert registry.promotions().test == test
    assert (test.against, test.deployment.strategy.cutoff) == (before.live, 0.6)
    assert json.loads(registry.promotions_file.read_text())["format"] == 3
    assert test.salt not in json.dumps(catalogue(registry))

    rollback(registry)
    after = registry.promotions()
    assert (after.stack, after.test) == (before.stack, None)
    assert after.tests[0].ended_at
    assert [change["action"] for change in after.history[-2:]] == ["start test", "end test"]
    assert promote(registry, None, cutoff=0.6, share=0.25).test.salt != test.salt


@pytest.mark.parametrize(("cutoff", "promotions"), [(0.6, 1), (0.4, 1), (0.5, 0)])
def test_any_promotion_ends_a_test(registry, cutoff, promotions):
    before = registry.promotions()
    promote(registry, None, cutoff=0.6, share=0.25)
    assert "has ended" in promote(registry, None, cutoff=cutoff).notes[-1]
    after = registry.promotions()
    assert (after.test, after.live.strategy.cutoff) == (None, cutoff)
    assert len(after.stack) == len(before.stack) + promotions


def test_a_running_test_is_never_replaced(registry):
    test = promote(registry, None, cutoff=0.6, share=0.25).test
    assert promote(registry, None, cutoff=0.6, share=0.25).test == test
    with pytest.raises(InvalidSetting, match="only one can run"):
        promote(registry, None, cutoff=0.6, share=0.5)
    assert registry.promotions().tests == (test,)


@pytest.mark.parametrize("share", [0, 1, 10, -0.1, float("nan")])
def test_a_share_is_between_none_and_all(registry, share):
    with pytest.raises(InvalidSetting, match="--share is between"):
        promote(registry, None, cutoff=0.6, share=share)


def test_a_test_is_checked_as_a_promotion_is(registry):
    with pytest.raises(InvalidSetting, match="decide alike"):
        promote(registry, None, cutoff=0.5, share=0.1)
    rule = '[[rules]]\ncode = "R1"\nwhen = "savings < 100"\nthen = "refer"\ntext = "Savings"'
    file = strategy_file(registry, rule)
    with pytest.raises(InvalidSetting, match="--accept-new-inputs"):
        promote(registry, None, strategy_file=file, share=0.1)
    test = promote(registry, None, strategy_file=file, share=0.1, accept_new_inputs=True).test
    assert registry.promotions().test.deployment.strategy == test.deployment.strategy


@pytest.mark.parametrize("damage", [{"share": 7}, {"salt": "x" * 99}, {"share": "0.1"}])
def test_a_damaged_test_is_refused(registry, damage):
    promote(registry, None, cutoff=0.6, share=0.25)
    stored = json.loads(registry.promotions_file.read_text())
    stored["tests"][0] |= damage
    registry.promotions_file.write_text(json.dumps(stored))
    with pytest.raises(DamagedVersion):
        registry.promotions()
