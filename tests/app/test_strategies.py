"""One strategy, through every interface."""

import json
import random
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import tomli_w

import loanscore
from loanscore.registry.loading import load_from_registry
from loanscore.registry.promotion import promote
from loanscore.registry.registry import Registry
from loanscore_training.data.simulation import ID, TARGET
from tests.books import records
from tests.conftest import seeds
from tests.running import Server, eventually
from tests.strategy_oracle import RandomStrategy


@pytest.fixture(scope="module")
def table(fresh):
    draw, rows = np.random.default_rng(0), len(fresh)
    return fresh.assign(
        savings=np.where(draw.random(rows) < 0.1, np.nan, draw.integers(0, 8000, rows)),
        channel=draw.choice(["web", "broker", "branch", None], rows),
        flagged=draw.choice([False] * 8 + [True, None], rows),
        purpose=fresh.purpose.mask(draw.random(rows) < 0.05, "yacht"),
        debt_to_income=fresh.debt_to_income.mask(draw.random(rows) < 0.03, 900),
    )


@pytest.fixture(scope="module")
def lender(copy_registry):
    # The same ids are sent under many strategies, and no answer may depend on an earlier one.
    with Server(copy_registry(), application_days=0) as server:
        yield server


def oracle(strategy, models, rows):
    """The model's own figures are the product's. What the strategy makes of them is not."""
    decider = load_from_registry(models).decider()
    screened = decider.judge.assessor.screen.apply(decider.version.schema.parse(rows).X)
    risk = decider.model.probability(screened.X)
    figures = (
        risk.tolist(),
        screened.referred,
        decider.judge.assessor.worst(screened, risk).tolist(),
    )
    return list(map(strategy.answer, rows, *figures))


def terms(answers):
    return [(a["decision"], a.get("grade"), a.get("rules") or []) for a in answers]


def put_live(server, seed, folder):
    strategy, file = RandomStrategy(random.Random(seed)), folder / "strategy.toml"
    file.write_text(tomli_w.dumps(strategy.file()))
    live = promote(Registry(server.models), None, strategy_file=file, accept_new_inputs=True).live
    eventually(lambda: server.get("/schema").json()["strategy"] == live.strategy.id)
    return strategy, file


@pytest.mark.parametrize("seed", seeds(25, quick=8))
def test_http_and_python_decide_as_the_oracle_does_and_every_offer_holds(
    lender, table, tmp_path, seed
):
    (strategy, _), rows = put_live(lender, seed, tmp_path), records(table)
    expected = oracle(strategy, lender.models, rows)
    answers = lender.post("/predict/batch", json=rows).json()
    assert terms(answers) == expected
    assert terms(lender.post("/predict", json=row).json() for row in rows[:10]) == expected[:10]
    assert terms(records(loanscore.load(lender.models).score(table))) == expected
    declines = [
        (row, a) for row, a in zip(rows, answers, strict=True) if a["decision"] == "decline"
    ]
    for row, answer in declines[:8]:
        # Rules may leave a few amounts that pass among many that fail, so only some are sure.
        offer = answer.get("offer", {}).get("amount", 0)
        sure_to_be_tried = [1000, offer + strategy.step] if offer else [1000]
        larger = [n for n in sure_to_be_tried if offer < n < row["loan_amount"]]
        tried = [row | {"loan_amount": amount} for amount in larger]
        assert "approve" not in [one[0] for one in oracle(strategy, lender.models, tried)]
    offered = [(row, a["offer"]) for row, a in declines if "offer" in a]
    again = lender.post(
        "/predict/batch", json=[r | {"loan_amount": o["amount"]} for r, o in offered]
    )
    assert [(a["decision"], a["probability"], a.get("grade")) for a in again.json()] == [
        ("approve", offer["probability"], offer["grade"]) for _, offer in offered
    ]


@pytest.mark.parametrize("seed", [5, 31])
def test_score_backtest_and_replay_decide_as_the_oracle_does(models, table, tmp_path, seed):
    table.to_csv(csv := tmp_path / "june.csv", index=False)
    before = loanscore.load(models).score(table).decision == "approve"
    with Server(models, log_fields="savings,channel,flagged", horizon_days=0) as server:
        server.post(
            "/predict/batch", content=csv.read_bytes(), headers={"Content-Type": "text/csv"}
        )
        outcomes = table[[ID, TARGET]].set_axis(["id", "defaulted"], axis=1)
        server.post("/outcomes", json=records(outcomes))
        strategy, file = RandomStrategy(random.Random(seed)), tmp_path / "proposed.toml"
        file.write_text(tomli_w.dumps(strategy.file()))
        expected = oracle(strategy, models, records(table))
        server.run("score", csv, "-o", tmp_path / "out.jsonl", "--strategy", file)
        assert terms(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())) == expected
        approved = pd.Series([decision == "approve" for decision, *_ in expected])
        for source in ([csv], []):
            tested = json.loads(server.run("backtest", file, *source, "--json").stdout)
            shares = Counter(decision for decision, *_ in expected)
            assert {
                d: round(s * len(table)) for d, s in tested["proposed"]["shares"].items()
            } == shares
            steps = {step["code"]: step for step in tested["proposed"]["waterfall"]}
            fired = Counter(code for *_, codes in expected for code in codes)
            assert {code: steps[code]["count"] for code in fired} == fired
            assert sum(step["first"] for step in steps.values()) == (~approved).sum()
            lost = table[TARGET][before & ~approved]
            out = tested["swapped_out"]
            assert (out["count"], out["default_rate"]) == (len(lost), pytest.approx(lost.mean()))
            women = [g["proposed"] for g in tested["groups"] if g["group"] == "female"]
            assert women == [pytest.approx(approved[table.sex == "female"].mean())] * len(source)
        assert "What each step catches" in server.run("backtest", file, csv).stdout
        put_live(server, seed, tmp_path)
        server.post(
            "/predict/batch", content=csv.read_bytes(), headers={"Content-Type": "text/csv"}
        )
        server.post("/predict/batch", json=records(table))
        server.run("rollback")
        assert "900 decisions, of which 0 differ" in server.run("log", "replay").stdout
        assert server.get("/monitoring").is_success


def test_a_batch_on_which_too_many_rules_fire_is_refused_and_not_logged(models, fresh):
    rules = [
        {"code": f"R{n}", "when": "loan_amount > 0", "then": "refer", "text": "It fires"}
        for n in range(1000)
    ]
    (file := models / "many.toml").write_text(tomli_w.dumps({"rules": rules}))
    promote(Registry(models), None, strategy_file=file)
    with Server(models, max_batch_bytes=1 << 20) as server:
        refused = server.post("/predict/batch", json=records(fresh))
        assert (refused.status_code, "Send it in parts" in refused.text) == (413, True)
        assert server.post("/predict/batch", json=records(fresh[:50])).is_success
        assert server.get("/monitoring").json()["decisions"] == 50
