"""Drift alarms follow the latest decisions, whoever made them and however slowly they came."""

import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import sqlalchemy as sa

from loanscore.values.dates import iso_date
from loanscore.version.yardstick import yardstick_of
from loanscore_app.log.ids import DAY
from loanscore_app.log.tables import tallies
from loanscore_app.log.tallies import Counted
from loanscore_app.monitoring.drift import FALSE_ALARMS, DriftCheck
from loanscore_app.monitoring.periods import period_start
from loanscore_app.monitoring.windows import Window
from loanscore_training.data.simulation import simulate
from tests.app.monitoring.lender import lending
from tests.books import train_on


def clean(rows=400, seed=20):
    return simulate(rows, seed=seed).table


def broken(rows=400, seed=21):
    return clean(rows, seed).assign(income=np.nan)


@pytest.fixture(scope="module")
def versions(copy_registry, book):
    """A registry that holds two more versions, one of which does not use the income."""
    models = copy_registry()
    second = train_on(book, models, seed=1, report=False).version.name
    without_income = train_on(book, models, exclude=["income"], report=False).version.name
    return SimpleNamespace(models=models, second=second, without_income=without_income)


@pytest.fixture
def models(versions, tmp_path):
    return shutil.copytree(versions.models, tmp_path / "models")


@pytest.mark.parametrize("days", [0, 1, 7, 21])
def test_an_input_that_is_still_broken_keeps_its_alarm_through_a_rollback(lender, versions, days):
    lender.send(clean(3000))
    lender.promote(versions.second)
    lender.send(broken(), days_later=days)
    alarms, psis = lender.alarms(), lender.input_psis()
    assert list(alarms) == ["income"]
    lender.roll_back()
    assert (lender.alarms(), lender.input_psis()) == (alarms, psis)
    lender.send(broken(5), days_later=days)
    assert lender.alarms() == alarms
    lender.send(broken(100))
    assert lender.alarms()["income"]["now"] == 1
    assert lender.alarms()["income"]["since"] == alarms["income"]["since"]


@pytest.mark.parametrize("days", [0, 1, 7, 21])
def test_a_rollback_brings_back_no_alarm_that_later_traffic_has_cleared(lender, versions, days):
    lender.send(broken().assign(bureau_score=560))
    assert {alarm["kind"] for alarm in lender.overview()["alarms"]} == {
        "input_drift",
        "score_drift",
    }
    lender.promote(versions.second)
    lender.send(clean(), days_later=days)
    lender.roll_back()
    assert lender.overview()["alarms"] == []
    for rows in (5, 100):
        lender.send(clean(rows, seed=22))
        assert lender.overview()["alarms"] == []


def test_a_worker_that_was_idle_under_the_other_version_counts_afresh(
    versions, models, tmp_path, new_log
):
    url = new_log()
    with lending(models, tmp_path, url) as idle, lending(models, tmp_path, url) as busy:
        idle.send(clean(5000))
        idle.promote(versions.second)
        busy.served.refresh()
        busy.send(clean())
        idle.roll_back()
        idle.send(broken(100))
        assert idle.alarms()["income"]["now"] == 1


def test_a_fault_in_the_registry_does_not_multiply_the_tallies(lender):
    lender.registry.config_file.write_text("[reasons\n")
    for _ in range(3):
        lender.served.refresh()  # A worker with a fault does this every two seconds.
        lender.send(clean(5))
    assert lender.served.fault
    with lender.database.reading() as connection:
        assert connection.scalar(sa.select(sa.func.count()).select_from(tallies)) == 1


@pytest.mark.parametrize(("weeks", "raised"), [(1, ["income"]), (3, [])])
def test_a_version_without_the_input_leaves_its_alarm_only_while_that_is_recent(
    lender, versions, weeks, raised
):
    lender.send(broken())
    lender.promote(versions.without_income)
    assert not lender.alarms()
    for _ in range(weeks):
        lender.send(broken(), days_later=7)
    lender.roll_back()
    assert list(lender.alarms()) == raised


def test_the_traffic_of_a_deleted_version_is_passed_over(lender, versions):
    lender.send(broken())
    lender.promote(versions.second)
    lender.send(clean())
    lender.roll_back()
    shutil.rmtree(lender.registry.folder(versions.second))
    assert lender.overview()["decisions"] == 800
    lender.send(broken())
    assert list(lender.alarms()) == ["income"]


def test_tallies_of_an_earlier_release_are_followed_too(lender, versions):
    lender.send(clean())
    lender.promote(versions.second)
    lender.send(broken(), days_later=1)
    with lender.database.writing() as connection:
        connection.execute(sa.update(tallies).values(writer="00c0ffee00c0ffee", sums=None))
    lender.roll_back()
    assert lender.alarms()["income"]["now"] == 1


@pytest.mark.parametrize(("weekly", "first_alarm"), [(80, 2), (30, 4), (7, 15)])
def test_thin_periods_are_pooled_until_they_can_be_judged(lender, weekly, first_alarm):
    began = iso_date(period_start(lender.at // DAY + 7, "week"))
    table = broken(20 * weekly)
    for week in range(1, 21):
        lender.send(table[(week - 1) * weekly : week * weekly], days_later=7)
        assert list(lender.alarms()) == ["income"] * (week >= first_alarm)
    assert lender.alarms()["income"]["since"] == began
    last = lender.overview()["drift"][-1]
    assert (last["decisions"], last["judged_decisions"]) == (weekly, weekly * first_alarm)
    assert last["judged"]
    assert last["inputs"]["income"]["psi"] == lender.input_psis()["income"]


def test_a_pooled_alarm_ends_once_the_input_is_mended(lender):
    for seed in range(4):
        lender.send(broken(80, seed=30 + seed), days_later=7)
    assert lender.alarms()
    for seed in range(3):
        lender.send(clean(80, seed=40 + seed), days_later=7)
    assert not lender.alarms()


def test_an_alarm_outlasts_periods_that_are_too_quiet_to_clear_it(lender):
    lender.send(broken())
    for _ in range(3):
        lender.send(broken(10), days_later=7)
    assert list(lender.alarms()) == ["income"]


def test_a_change_of_model_in_mid_week_leaves_one_psi_for_an_input(lender, trained):
    other = next(name for name in trained.version.models if name != lender.served.live.name)
    lender.send(broken())
    lender.promote(trained.version.name, model=other)
    for rows in (1, 400):
        lender.send(clean(rows))
        (period,) = lender.overview()["drift"]
        psi = period["inputs"]["income"]["psi"]
        assert f"PSI is {psi:.2f} against" in lender.alarms()["income"]["detail"]
        assert lender.input_psis()["income"] == psi


def test_pooling_keeps_the_stated_rate_of_false_alarms(trained):
    """Clean lenders of several sizes, each with its own training sample, are judged every week."""
    random, yardstick = np.random.default_rng(0), yardstick_of(trained.version)
    model, baseline = trained.version.champion, yardstick.baseline
    counts = np.vstack([baseline.counts, yardstick.score_counts[model]])
    truth = counts / counts.sum(axis=1, keepdims=True)
    judged = alarmed = 0
    for weekly in [15, 30, 50, 80] * 40:
        sample = random.multinomial(counts.sum(axis=1), truth)
        own = replace(
            yardstick,
            baseline=replace(baseline, counts=sample[:-1]),
            score_counts={model: sample[-1]},
        )
        traffic = [
            clean_week(own, model, week, random.multinomial(random.poisson(weekly), truth))
            for week in range(26)
        ]
        for period in DriftCheck(traffic, lambda version, own=own: own).periods(own):
            judged += period["judged"]
            alarmed += any(one["alarm"] for one in (period["score"], *period["inputs"].values()))
    assert judged > 3500
    assert alarmed <= FALSE_ALARMS * judged


def clean_week(yardstick, model, week, bins):
    decided, nothing = np.array([bins[0].sum(), 0, 0]), np.zeros(0)
    counted = Counted(decided=decided, bins=bins, itemised=nothing, sums=nothing)
    start = 7 * week
    return Window(
        version=yardstick.version, model=model, first=start, last=start, place=week, counted=counted
    )
