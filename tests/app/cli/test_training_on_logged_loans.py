"""`train --log`, `recalibrate` and `backtest` on a log that has been given a tape."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import loanscore as library
from loanscore.registry.promotion import promote
from loanscore.registry.registry import Registry
from loanscore.registry.storage import load_version
from loanscore.tables.reading import read_table
from loanscore.tables.sheet import ReadOptions
from loanscore_app.cli.option_groups import Reading
from loanscore_app.cli.past_tables import read_logged_loans
from loanscore_training.data.logged import logged_loans
from tests.books import records, small_book, train_on
from tests.running import Server, loanscore
from tests.tapes import outcomes_by_pandas, simulated_tape

QUICK = ("--search", "none", "--only", "scorecard")
STRATEGY = """
cutoff = 0.3
amount = "amount"
[offer]
least = 1000
step = 100
recompute = { burden = "amount / income" }
"""


def applications(rows, seed):
    book = small_book(rows, seed=seed)
    random = np.random.default_rng(seed)
    earlier = [
        json.dumps([{"owed": int(owed)} for owed in random.integers(100, 5000, count)])
        for count in random.integers(0, 3, rows)
    ]
    terms = random.choice(["24 months", "36 months", "60 months"], rows)
    return book.assign(burden=book.amount / book.income, term=terms, earlier=earlier)


@pytest.fixture(scope="module")
def lender(tmp_path_factory):
    """It lends on every approval and offer, over two years and a half."""
    models = tmp_path_factory.mktemp("lender") / "models"
    told = {"derived": {"owed": "sum(e.owed for e in earlier) / amount"}, "exclude": ["home"]}
    told |= {
        "lists": {"earlier": {"search": 0, "all_known": True}},
        "directions": {"term": "raises"},
    }
    train_on(applications(2000, 1), models, id=None, only=["scorecard"], **told)
    (strategy := models / "offers.toml").write_text(STRATEGY)
    promote(Registry(models), None, strategy_file=strategy)

    asked = applications(2000, 2).drop(columns="defaulted")
    asked["earlier"] = asked.earlier.map(json.loads)
    asked.insert(0, "id", [f"L{number:04}" for number in asked.index])
    with Server(models) as server:
        server.post("/predict/batch?trial=true", json=records(asked[:100]))
        server.post("/predict/batch", json=records(asked[:100].assign(amount=29_000)))
        answers = pd.json_normalize(server.post("/predict/batch", json=records(asked)).json())
        amount = answers["offer.amount"].mask(answers.decision == "approve", asked.amount)
        lent = asked.assign(amount=amount, burden=amount / asked.income).dropna().set_index("id")

        tape = simulated_tape(answers.probability.clip(upper=0.3) / 3)
        tape = tape[tape.id.isin(lent.index)]
        tape["amount"] = tape.id.map(lent.amount)
        tape["decision_id"] = tape.id.map(answers.set_index("id").decision_id)
        # The tape's last month is this one, though the loans were decided only now.
        shift = pd.Timestamp.now().to_period("M").ordinal - pd.Period(tape.as_of.max()).ordinal
        for column in "as_of", "booked_on":
            tape[column] = (pd.PeriodIndex(tape[column], freq="M") + shift).astype(str)
        assert server.post("/loans", json=records(tape)).json()["rejected"] == []

    lent["term"] = tape.groupby("id").term.first()
    booked = pd.PeriodIndex(tape.groupby("id").booked_on.first()[lent.index], freq="M")
    lent["age"] = pd.Period(tape.as_of.max()).ordinal - booked.asi8
    assert answers["offer.amount"].count() > 100
    return SimpleNamespace(models=models, strategy=strategy, lent=lent, tape=tape)


def printed(lender, *arguments):
    return json.loads(loanscore(*arguments, "--json", models=lender.models).stdout)


def judged(lender, horizon=12):
    """The outcomes of the loans that were booked long enough ago."""
    is_old_enough = lender.lent.age >= horizon
    return outcomes_by_pandas(lender.tape, horizon)[lender.lent.index][is_old_enough]


def assert_has_the_loans_as_lent(table, lender):
    found = table.to_pandas().set_index("id").loc[lender.lent.index]
    for name in "amount", "burden", "income":
        np.testing.assert_allclose(found[name].astype(float), lender.lent[name])
    assert found.term.str.removesuffix(" months").astype(int).tolist() == lender.lent.term.tolist()
    assert found.earlier.map(json.loads).tolist() == lender.lent.earlier.tolist()
    assert found.defaulted.dropna().astype(float).to_dict() == judged(lender).to_dict()


def test_the_log_gives_one_row_for_each_loan_at_the_terms_that_were_lent(lender):
    sheet = read_logged_loans(lender.models, None, None, Reading(), horizon=None)
    assert len(sheet) == len(lender.lent)
    assert_has_the_loans_as_lent(logged_loans(sheet, ()).table, lender)


def test_its_export_gives_the_same(lender, tmp_path):
    loanscore("log", "export", "-o", tmp_path / "log.csv", models=lender.models)
    export = read_table(tmp_path / "log.csv", ReadOptions())
    applications = logged_loans(export, ())
    assert len(applications) == 2000
    assert_has_the_loans_as_lent(applications.table, lender)


def test_training_takes_the_live_settings_over_and_leaves_a_trace(lender):
    trained = printed(lender, "train", "--log", "--horizon", 9, "--benchmark", "score", *QUICK)
    assert trained["training_rows"] + trained["test_rows"] == len(judged(lender, 9))
    assert trained["test_default_rate"] == pytest.approx(judged(lender, 9).mean(), rel=0.03)
    assert {"derived: owed", "directions: term"} <= set(trained["inherited"])
    assert set(trained["inputs"]) == {"income", "amount", "utilisation", "burden", "term", "owed"}
    accesses = loanscore("log", "accesses", "--json", models=lender.models).stdout
    latest = json.loads(accesses)[-1]
    assert (latest["action"], latest["decisions"]) == ("train", len(lender.lent))

    life = load_version(Path(trained["path"])).life
    ever_defaulted = outcomes_by_pandas(lender.tape, horizon=99) == 1
    assert trained["life"]["defaults"] == pytest.approx(0.8 * ever_defaulted.sum(), rel=0.1)
    assert (life.horizon, life.usual_term) == (9, 36)
    assert life.curve.repayment


def test_recalibration_scores_the_same_loans_at_the_same_terms(lender):
    outcomes = judged(lender)
    scores = library.load(lender.models).score(lender.lent.loc[outcomes.index])
    outcomes, scores = outcomes[scores.decision != "refer"], scores[scores.decision != "refer"]
    result = printed(lender, "recalibrate")
    assert result["loans"] == len(outcomes)
    assert result["default_rate"] == pytest.approx(outcomes.mean())
    assert result["before"] == pytest.approx(scores.probability.mean())


def test_a_backtest_counts_no_young_outcome_and_no_superseded_decision(lender, tmp_path):
    (strategy := tmp_path / "all.toml").write_text("cutoff = 0.999")
    result = printed(lender, "backtest", strategy)
    young = outcomes_by_pandas(lender.tape, 12).count() - len(judged(lender))
    assert any(note.startswith(f"{young} outcomes are not counted") for note in result["notes"])
    assert result["rows"] == 2000
    approved = result["proposed"]["approved"]
    assert approved["outcomes"] == pytest.approx(len(judged(lender)), rel=0.005)
    assert approved["default_rate"] == pytest.approx(judged(lender).mean(), rel=0.02)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((), "Give a TABLE of past loans, or --log"),
        (("--log", "--target", "status"), "leave out --target"),
        (("--log", "--default-when", "loss > 0"), "leave out --default-when"),
        (("--log", "--horizon", 60), "too few"),
        (("--log", "--until", "2020-01-01"), "no loan"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(lender, arguments, words):
    refused = loanscore("train", *arguments, models=lender.models, code=2)
    assert words in " ".join(refused.stderr.split())
