"""Training on a table whose outcomes are on a tape."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import loanscore as library
from loanscore.errors import LoanscoreError
from loanscore.registry.registry import Registry
from loanscore.tables.typed import from_frame
from loanscore_app.served_models import ServedModels
from loanscore_training.audit.audit import audit
from loanscore_training.data.book import open_book
from loanscore_training.data.sources import read_sources
from loanscore_training.settings import Settings
from tests.running import loanscore
from tests.tapes import ages, outcomes_by_pandas, simulated_tape

LOANS = 2500
QUICK = ("--search", "none", "--only", "scorecard")


@pytest.fixture(scope="module")
def utilisation():
    return np.random.default_rng(0).uniform(0, 100, LOANS).round(1)


@pytest.fixture(scope="module")
def whole_tape(utilisation):
    """It goes on until every loan is over a year old."""
    return simulated_tape(0.25 * expit(utilisation / 20 - 4), months=30, then=13)


@pytest.fixture(scope="module")
def tape(whole_tape):
    return whole_tape[whole_tape.as_of < "2023-07"]


@pytest.fixture(scope="module")
def table(tape, utilisation):
    """Every fourth applicant asked for twice as much as was lent, and for a year longer."""
    lent = tape.groupby("id", as_index=False).first()
    got_an_offer = np.arange(LOANS) % 4 == 0
    return pd.DataFrame(
        {
            "id": lent.id,
            "utilisation": utilisation,
            "loan_amount": lent.amount * (1 + got_an_offer),
            "term": [f"{months} months" for months in lent.term + 12 * got_an_offer],
        }
    )


def book_of(table, tape, **options):
    settings = Settings.of({"history": "tape", "horizon": 12} | options, None)
    sources = read_sources(settings, from_frame(table), history=from_frame(tape))
    return open_book(sources.loans, settings)


def outcomes_in(book):
    return dict(zip(book.closed.sheet.table["id"].to_pylist(), book.closed.y, strict=True))


@pytest.mark.parametrize("horizon", [6, 12])
def test_the_outcomes_agree_with_pandas_in_any_order(table, tape, horizon):
    shuffled = table.sample(frac=1, random_state=1), tape.sample(frac=1, random_state=2)
    book = book_of(*shuffled, horizon=horizon)
    expected = outcomes_by_pandas(tape, horizon)
    assert outcomes_in(book) == expected.dropna().to_dict()
    counts = book.tape.defaults, book.tape.good, book.tape.young
    assert counts == ((expected == 1).sum(), (expected == 0).sum(), expected.isna().sum())


def test_young_loans_do_not_bend_the_default_rate(table, tape, whole_tape):
    closed = book_of(table, tape).closed
    truth = outcomes_by_pandas(whole_tape, 12).mean()
    assert closed.y.mean() > 1.15 * truth
    assert np.average(closed.y, weights=closed.weight) == pytest.approx(truth, rel=0.05)


def test_the_amount_and_the_term_are_those_that_were_lent(table, tape):
    closed = book_of(table, tape).closed
    lent = tape.groupby("id").first().loc[closed.sheet.table["id"].to_pylist()]
    np.testing.assert_array_equal(closed.columns["loan_amount"].values, lent.amount)
    np.testing.assert_array_equal(closed.columns["term"].values, lent.term)


def test_an_amount_in_another_unit_is_left_alone(table, tape):
    book = book_of(table, tape.assign(amount=100 * tape.amount))
    assert book.closed.columns["loan_amount"].values.max() <= table.loan_amount.max()
    assert any("quite another size" in note for note in book.tape.notes)


def test_nothing_of_the_tape_becomes_an_input(table, tape):
    # These copies tell too little for the hunt for leaks to find them.
    tape = tape.assign(balance=np.random.default_rng(0).integers(100, 9000, len(tape)))
    copied = table.assign(Balance=tape.groupby("id").balance.last().to_numpy())
    audited = audit(book_of(copied, tape))
    assert set(audited.schema.names) == {"utilisation", "loan_amount", "term"}
    withheld = {finding.column: finding.kind for finding in audited.withheld}
    assert withheld == {"id": "identifier", "Balance": "leak"}
    assert "Balance" in audit(book_of(copied, tape, keep=["Balance"])).schema.names


def test_another_kind_of_default(table, tape):
    book = book_of(table, tape, default_when="days_past_due >= 60 or loss > 0")
    sooner = tape.assign(days_past_due=tape.days_past_due + 30)
    assert outcomes_in(book) == outcomes_by_pandas(sooner, 12).dropna().to_dict()


def test_applications_with_no_loan_and_loans_seen_too_late_are_left_out(table, tape):
    shown = tape[(tape.id >= "L0100") & ((tape.id >= "L0400") | (ages(tape) > 12))]
    book = book_of(table, shown)
    expected = outcomes_by_pandas(tape[tape.id >= "L0400"], 12)
    assert outcomes_in(book) == expected.dropna().to_dict()
    assert sum(rows.count for rows in book.dropped[:2]) == 400


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        (lambda table: table, {"horizon": None}, "within how many months"),
        (lambda table: table, {"target": "utilisation"}, "leave out .*target"),
        (lambda table: table.rename(columns={"id": "ref"}), {}, "holds the same ids"),
        (lambda table: table.assign(id="x" + table.id), {}, "such as 'L0000'.*such as 'xL0000'"),
        (lambda table: pd.concat([table, table[:1]]), {}, "'L0000' is on line 1 too"),
        (lambda table: table, {"default_when": "days_past_due > 999"}, "0 defaults.*default.when"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(table, tape, change, options, words):
    with pytest.raises(LoanscoreError, match=words):
        book_of(change(table), tape, **options)


def test_a_version_is_trained_from_data_frames(table, tape):
    trained = library.train(table, history=tape, horizon=12, search="none", only="scorecard")
    assert trained.inputs == ["utilisation", "loan_amount", "term"]
    assert "up to month 12" in trained.report


def test_every_command_reads_a_tape_by_the_lenders_own_names(table, tape, whole_tape, tmp_path):
    models, loans, history = tmp_path / "models", tmp_path / "loans.csv", tmp_path / "tape.csv"
    table.rename(columns={"id": "account"}).to_csv(loans, index=False)
    tape.rename(columns={"id": "ACCT_NO", "as_of": "MONTH"}).to_csv(history, index=False)
    (config := tmp_path / "train.toml").write_text('[tape]\nid = "ACCT_NO"\nas_of = "MONTH"')
    (strategy := tmp_path / "all.toml").write_text("cutoff = 0.99")

    def printed(*arguments):
        done = loanscore(*arguments, loans, "--history", history, "--json", models=models)
        return json.loads(done.stdout)

    expected = outcomes_by_pandas(tape, 9)
    truth = pytest.approx(outcomes_by_pandas(whole_tape, 9).mean(), rel=0.06)
    first = printed("train", "--horizon", 9, "--id", "account", "--config", config, *QUICK)
    assert first["tape"]["defaults"] == expected.sum()
    # The horizon and the tape's names are taken over from the live version.
    assert printed("audit", "--id", "account")["tape"] == first["tape"]

    assert printed("recalibrate")["default_rate"] == truth
    approved = printed("backtest", strategy)["proposed"]["approved"]
    assert approved["default_rate"] == truth
    assert approved["outcomes"] / approved["count"] == pytest.approx(expected.notna().mean(), 0.03)
    assert printed("compare", "live", "latest")["versions"][0]["auc"] > 0.7
    assert "--history" in loanscore("recalibrate", loans, models=models, code=2).stderr

    # A version that reads no tape must not make the log forget how tapes are read.
    table.assign(bad=expected.to_numpy()).dropna().to_csv(loans, index=False)
    loanscore("train", loans, "--target", "bad", *QUICK, models=models)
    loanscore("promote", "latest", "--yes", "--accept-new-inputs", models=models)
    served = ServedModels(Registry(models), None)
    assert not served.version(Registry(models).live().version).summary.tape
    assert served.tape_settings().as_of == "MONTH"
