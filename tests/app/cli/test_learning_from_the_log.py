"""A lender who reports defaults as they occur, and good loans when they are a year old."""

import json
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import loanscore as library
from loanscore.deciding.decider import Decider
from loanscore.deciding.decisions import as_records
from loanscore.errors import UnusableData
from loanscore.tables.typed import from_frame
from loanscore.values.notation import UNKNOWN_NOTATION
from loanscore_app.log.database import Database
from loanscore_app.log.ids import DAY, now
from loanscore_app.log.outcomes import store_outcomes
from loanscore_app.log.pending import DecisionRequest
from loanscore_app.log.writer import Writer
from loanscore_app.settings import ServiceSettings
from loanscore_training.data.simulation import TARGET
from tests.books import small_book, train_on
from tests.running import loanscore

QUICK = {"search": "none", "only": "scorecard"}
AGES_IN_DAYS = (500, 400, 300, 100)


def printed(*arguments, **settings):
    return json.loads(loanscore(*arguments, "--json", **settings).stdout)


def with_status(book):
    status = np.where(book[TARGET], "Charged Off", "Fully Paid")
    return book.drop(columns=TARGET).assign(status=status)


def log_loans(models, version, loans, days_ago):
    decider = Decider(version)
    decisions = decider.decide(decider.schema.parse(from_frame(loans)))
    request, decided_at = DecisionRequest(decider, "test"), now() - days_ago * DAY
    with closing(Database(ServiceSettings(models=models).url)) as database:
        with closing(Writer(database)) as writer:
            (answers,) = writer.write_batch(request, [decisions], at=decided_at)
        reports = [
            {"decision_id": answer["decision_id"], "defaulted": defaulted}
            for answer, defaulted in zip(as_records(answers), loans[TARGET], strict=True)
            if defaulted or days_ago >= 365
        ]
        store_outcomes(database, reports, UNKNOWN_NOTATION)


@pytest.fixture(scope="module")
def lender(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lender")
    models, export = folder / "models", folder / "log.csv"
    first = train_on(
        with_status(small_book()), models, id=None, target="status", report=False, **QUICK
    ).version
    cohorts = [small_book(1000, seed=days) for days in AGES_IN_DAYS]
    for days, loans in zip(AGES_IN_DAYS, cohorts, strict=True):
        log_loans(models, first, loans, days)
    loanscore("log", "export", "-o", export, models=models)
    mature = pd.concat(cohorts[:2], ignore_index=True)
    return SimpleNamespace(models=models, export=export, first=first.name, mature=mature)


@pytest.fixture(scope="module")
def retrained(lender):
    version = library.train(lender.export, TARGET, **QUICK)
    version.save(lender.models)
    return version


def test_training_on_the_export_leaves_young_loans_out(lender, retrained):
    probability = retrained.score(lender.mature).probability.mean()
    assert probability == pytest.approx(lender.mature[TARGET].mean(), rel=0.05)
    left_out = retrained.summary.dropped_rows[0]
    assert left_out.count == 2000
    assert "younger than its horizon of 365 days" in left_out.why


def test_recalibrating_on_the_export_or_the_log_leaves_young_loans_out(lender):
    from_export = printed("recalibrate", lender.export, models=lender.models)
    from_log = printed("recalibrate", models=lender.models)
    assert from_export["loans"] == from_log["loans"]
    assert from_export["after"] == pytest.approx(lender.mature[TARGET].mean(), rel=0.02)


def test_a_version_keeps_the_horizon_of_the_log_that_it_learnt_from(lender, tmp_path):
    export = tmp_path / "log.parquet"
    loanscore("log", "export", "-o", export, models=lender.models, horizon_days=450)
    summary = library.train(export, TARGET, **QUICK).summary
    assert (summary.horizon_days, summary.training_rows + summary.test_rows) == (450, 1000)


def test_an_export_with_no_date_of_its_own_is_as_old_as_its_last_decision(lender):
    earlier = pd.read_csv(lender.export).drop(columns=["exported_at", "horizon_days"])
    summary = library.train(earlier, TARGET, **QUICK).summary
    assert summary.training_rows + summary.test_rows == 1000


def test_an_export_that_was_tidied_by_hand_is_still_known(lender, retrained):
    export = pd.read_csv(lender.export).drop(columns="decision_id").assign(trial=" ")
    tidied = export.rename(columns=lambda name: name.replace("_", " ").title())
    assert library.train(tidied, TARGET, **QUICK).summary.models == retrained.summary.models


def test_an_export_of_young_loans_alone_is_refused_with_the_cause(lender):
    with pytest.raises(UnusableData, match=r"365 days.*LOANSCORE_HORIZON_DAYS"):
        library.train(pd.read_csv(lender.export)[2000:], TARGET, **QUICK)


def test_versions_with_different_targets_are_compared_on_eithers_table(lender, retrained, tmp_path):
    book = small_book(seed=9)
    tables = {
        "status.csv": with_status(book),
        "flags.csv": book,
        "words.csv": book.assign(**{TARGET: book[TARGET].map({0: "no", 1: "yes"})}),
    }
    found = []
    for name, table in tables.items():
        table.to_csv(tmp_path / name, index=False)
        versions = lender.first, retrained.name
        result = printed("compare", *versions, tmp_path / name, models=lender.models)
        found.append([side["auc"] for side in result["versions"]])
    assert found[0] == found[1] == found[2]
    assert min(found[0]) > 0.7


def test_a_comparison_with_no_auc_says_why_and_how_to_get_one(lender, retrained, tmp_path):
    book, table = small_book(seed=9), tmp_path / "loans.csv"
    book.assign(end=book.pop(TARGET).map({0: "A", 1: "B"})).to_csv(table, index=False)
    command = "compare", lender.first, retrained.name, table
    said = " ".join(loanscore(*command, models=lender.models).stdout.split())
    assert "no column defaulted or status" in said
    result = printed(*command, "--target", "end", models=lender.models)
    assert "--bad" in result["why_no_auc"]
    result = printed(*command, "--target", "end", "--bad", "B", models=lender.models)
    assert (result["why_no_auc"], result["versions"][0]["auc"] > 0.7) == (None, True)


@pytest.mark.parametrize(("gaps", "changes"), [(5, 0), (300, 1)])
def test_a_comparison_says_that_a_gap_has_changed_only_if_it_has(lender, tmp_path, gaps, changes):
    book = small_book()
    book.loc[: gaps - 1, "utilisation"] = np.nan
    newer = train_on(book, lender.models, id=None, report=False, **QUICK).version.name
    book.to_csv(tmp_path / "loans.csv", index=False)
    result = printed("compare", lender.first, newer, tmp_path / "loans.csv", models=lender.models)
    assert (
        result["inputs"]["changed"]
        == ["a gap in utilisation is no longer always referred"] * changes
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["recalibrate", "--base-rate", 0.04], "need a TABLE"),
        (["recalibrate", "loans.csv", "--since", "2024-01-01"], "--since chooses among logged"),
        (["backtest", "STRATEGY", "loans.csv", "--until", "2024-01-01"], "--until chooses among"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(small_registry, tmp_path, arguments, message):
    (strategy := tmp_path / "strategy.toml").write_text("cutoff = 0.3")
    arguments = [strategy if word == "STRATEGY" else word for word in arguments]
    assert message in loanscore(*arguments, models=small_registry, code=2).stderr
