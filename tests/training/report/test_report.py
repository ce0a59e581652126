import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import loanscore
from loanscore.registry.registry import Registry
from loanscore.tables.typed import from_frame
from loanscore_training.data.simulation import TARGET
from loanscore_training.data.sources import Sources
from loanscore_training.pipeline import train
from loanscore_training.report.fairness import fairness
from loanscore_training.settings import Settings
from tests.books import run_on, train_on


def test_the_report_is_self_contained_and_opens_with_the_verdict(trained):
    page = (trained.path / "report.html").read_text()
    assert not re.search(r"<script|(src|href)=\"(?!#|data:)", page)
    assert re.findall(r"<h2[^>]*>([^<]+)", page)[0] == "Verdict"
    assert trained.version.summary.data.sha256 in page


def test_the_scorecards_printed_points_add_up_to_its_score(book, tmp_path):
    trained = train_on(book, tmp_path / "models", only=["scorecard"], inputs=["home", "term"])
    page = (trained.path / "report.html").read_text().split("<h3>The scorecard</h3>")[1]
    points = dict(re.findall(r'long">([^<]+)</td>(?:<td>[^<]*</td>){3}<td>([-\d]+)', page))
    rent = next(value for label, value in points.items() if "rent" in label)
    longest = next(value for label, value in points.items() if label.startswith("over"))
    answer = loanscore.load(trained.path).predict({"home": "rent", "term": 60})
    assert int(rent) + int(longest) == answer["score"]


def test_fairness_figures_match_a_plain_count_and_leave_no_group_out(book):
    race = np.where(book.index % 25, "White", np.where(book.index % 250, "Black", "Asian"))
    run = run_on(book.assign(race=race), only=["scorecard"])
    parts = run.contenders["scorecard"].out_of_fold, run.tested
    approved = np.concatenate([(p.worst < run.strategy.cutoff) & ~p.referred for p in parts])
    members = [
        *race[run.audit.rows[run.search.study.held_out]],
        *run.test.sheet.table["race"].to_pylist(),
    ]
    expected = pd.Series(approved).groupby(np.array(members)).agg(["sum", "size"])
    found = {column.column: column.groups for column in fairness(run)}
    assert [(g.label, g.rows, g.too_small) for g in found["race"]] == [
        ("Asian", 10, True),
        ("Black", 90, False),
        ("White", 2400, False),
    ]
    for group, (count, rows) in zip(found["race"], expected.to_numpy(), strict=True):
        assert group.approval_rate == count / rows
        assert group.interval == pytest.approx(
            binomtest(count, rows).proportion_ci(method="wilson"), abs=1e-4
        )
    assert found["age"][-1].label == "over 61"


def test_stand_ins_are_measured_on_known_values_or_not_at_all(book):
    joined = book.index % 3 > 0
    frame = book.assign(
        age=book.age.where(joined),
        debt_to_income=book.debt_to_income.where(joined),
        disabled=book.index < 8,
    )
    found = {
        column.column: column.stand_ins for column in fairness(run_on(frame, only=["scorecard"]))
    }
    assert dict(found["age"]).get("debt_to_income", 0.5) < 0.7
    assert found["disabled"] == []


def test_a_strong_stand_in_goes_in_the_verdict(book, tmp_path):
    height = np.where(book.sex == "male", 178, 165) + np.random.default_rng(0).normal(
        0, 6, len(book)
    )
    page = (
        train_on(book.assign(height=height), tmp_path / "models").path / "report.html"
    ).read_text()
    assert "height is a strong proxy for the protected sex" in page.split('id="data"')[0]


def test_the_verdict_counts_approvals_as_the_service_would(book, fresh, tmp_path):
    """A referral is no approval, on any page of the report."""
    held = fresh.assign(home=np.where(fresh.index % 4, fresh.home, "castle"))
    settings = Settings(target=TARGET, only=["scorecard"], search="none")
    trained = train(Sources(from_frame(book), from_frame(held)), settings)
    assert not list(tmp_path.iterdir())
    served = loanscore.load(trained.save(Registry(tmp_path)).folder).score(held).decision
    assert not Registry(tmp_path).promotions().live
    assert (served == "refer").mean() >= 0.25
    assert f"it would approve {(served == 'approve').mean():.0%} of" in trained.report
