"""One version with a list and derived inputs, through every command that works offline."""

import html
import json
import re
import shutil
import subprocess
import sys
import tomllib
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow.csv
import pytest

import loanscore
from loanscore.errors import InvalidApplication, InvalidSetting
from loanscore.registry.loading import load_from_registry
from loanscore_training.data.simulated_lists import carried
from loanscore_training.data.simulation import ID, TARGET
from tests.books import records
from tests.evaluators import assert_agree, exported, run
from tests.running import Server
from tests.running import loanscore as command

SETTINGS = """
target = "defaulted"
id = "application_id"
search = "none"
only = ["knn", "boosted", "scorecard"]
champion = "boosted"
exclude = ["share", "income"]

[derived]
share = "loan_amount / income"
loan_to_income = "100 * share"
owed = "sum(e.amount for e in earlier if missing(e.repaid)) / loan_amount"

[fields.owed]
label = "Unpaid <earlier> loans"

[lists.earlier]
date = "opened"
search = 2
"""
READERS = {
    "csv": pd.read_csv,
    "parquet": pd.read_parquet,
    "jsonl": partial(pd.read_json, lines=True),
    "xlsx": partial(pd.read_excel, engine="openpyxl"),
}


@pytest.fixture(scope="module")
def lender(tmp_path_factory):
    """Its registry must not be changed. `new` and `earlier` are tables that it never saw."""
    folder = tmp_path_factory.mktemp("lender")
    models = folder / "models"
    (folder / "training.toml").write_text(SETTINGS)
    for name, rows, seed in ("loans", 2000, 0), ("new", 400, 1):
        files = [folder / f"{name}.csv", "--earlier-loans", folder / f"{name}-earlier.csv"]
        command("simulate", *files, "--rows", rows, "--seed", seed)
    training = [
        *(folder / "loans.csv", "--config", folder / "training.toml"),
        *("--list", f"earlier={folder / 'loans-earlier.csv'}"),
    ]
    printed = command("train", *training, models=models).stdout
    version = loanscore.load(models)
    new, earlier = pd.read_csv(folder / "new.csv"), pd.read_csv(folder / "new-earlier.csv")
    return SimpleNamespace(
        folder=folder,
        models=models,
        run=partial(command, models=models),
        training=training,
        printed=printed,
        version=version,
        new=new,
        earlier=earlier,
        nested=new.assign(earlier=pd.Series(carried(new, earlier))),
        table=[folder / "new.csv", "--list", f"earlier={folder / 'new-earlier.csv'}"],
    )


@pytest.fixture(scope="module")
def served(lender, tmp_path_factory):
    """The service's answers to the new applications."""
    models = shutil.copytree(lender.models, tmp_path_factory.mktemp("served") / "models")
    with Server(models) as server:
        reply = server.post("/predict/batch?reasons=true", json=records(lender.nested))
    return pd.DataFrame(reply.json())


@pytest.fixture
def models(lender, tmp_path):
    return shutil.copytree(lender.models, tmp_path / "models")


def read_scores(file):
    """Arrow reads every digit of a probability."""
    return pyarrow.csv.read_csv(file).to_pandas()


def with_dates_of_applications(lender):
    return lender.earlier.merge(lender.new[[ID, "applied_on"]])


def test_simulate_writes_the_same_loans_with_or_without_their_list(lender, tmp_path):
    command("simulate", tmp_path / "alone.csv", "--rows", 400, "--seed", 1)
    assert (tmp_path / "alone.csv").read_bytes() == (lender.folder / "new.csv").read_bytes()
    refused = command("simulate", tmp_path / "b.csv", "--earlier-loans", lender.table[0], code=2)
    assert "exists already" in refused.stderr
    assert not (tmp_path / "b.csv").exists()


def test_score_gives_the_served_answers_and_counts_what_it_left_out(lender, served, tmp_path):
    done = lender.run("score", *lender.table, "--derived", "-o", tmp_path / "out.csv")
    scores = read_scores(tmp_path / "out.csv")
    assert scores.probability.tolist() == served.probability.tolist()
    assert scores.decision.tolist() == served.decision.tolist()

    dated = with_dates_of_applications(lender)
    known = dated[dated.opened < dated.applied_on]
    assert f"{len(known):,} records were used, and {400 - known[ID].nunique()} rows" in done.stderr
    assert f"left out: {len(dated) - len(known)} as later than the application." in done.stderr
    unpaid = known[known.repaid >= known.applied_on].groupby(ID).amount.sum()
    owed = lender.new[ID].map(unpaid).fillna(0) / lender.new.loan_amount
    assert scores.owed.tolist() == pytest.approx(owed.tolist())


def test_a_folder_is_scored_with_one_list_that_may_lie_in_it(lender, served, tmp_path):
    (folder := tmp_path / "in").mkdir()
    lender.new[:150].to_csv(folder / "a.csv", index=False)
    lender.new[150:].to_csv(folder / "b.txt", index=False)
    lender.earlier.to_csv(folder / "earlier.csv", index=False)
    given = ["--list", f"Earlier={folder / 'earlier.csv'}"]
    done = lender.run("score", folder, *given, "-o", tmp_path / "out")
    scores = pd.concat(map(read_scores, sorted((tmp_path / "out").iterdir())))
    assert scores.probability.tolist() == served.probability.tolist()
    assert "earlier.csv: It holds the list earlier." in done.stderr
    dated = with_dates_of_applications(lender)
    assert f"{(dated.opened >= dated.applied_on).sum()} as later" in done.stderr


@pytest.mark.long
def test_a_cluster_scores_a_folder_with_its_list(lender, served, tmp_path):
    from distributed import LocalCluster

    (folder := tmp_path / "in").mkdir()
    lender.new[:150].to_csv(folder / "a.csv", index=False)
    lender.new[150:].to_csv(folder / "b.csv", index=False)
    with LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None) as cluster:
        where = ["--scheduler", cluster.scheduler_address, "-o", tmp_path / "out"]
        done = lender.run("score", folder, *lender.table[1:], *where)
    scores = pd.concat(map(read_scores, sorted((tmp_path / "out").iterdir())))
    assert scores.probability.tolist() == served.probability.tolist()
    assert "records were used" in done.stderr


@pytest.mark.parametrize("suffix", READERS)
def test_a_column_of_lists_is_scored_and_carried(lender, served, tmp_path, suffix):
    nested = lender.nested[:40].copy()
    nested.loc[0, "earlier"] = None
    nested.to_parquet(tmp_path / "in.parquet")
    out = tmp_path / f"out.{suffix}"
    done = lender.run("score", tmp_path / "in.parquet", "--carry", "earlier", "-o", out)
    scores = READERS[suffix](out)
    assert scores.decision.tolist() == ["refer", *served.decision[1:40]]
    assert list(map(json.loads, scores.earlier[1:])) == nested.earlier[1:].tolist()
    assert "For 1 row it is unknown." in done.stderr


def test_a_list_that_is_unused_misspelt_or_absent_is_named(lender, tmp_path):
    table, _, given = lender.table
    out = ["-o", tmp_path / "out.csv"]
    unused = lender.run("score", *lender.table, "--list", "cards=nowhere.csv", *out)
    assert "cards is not read" in unused.stderr
    misspelt = lender.run(
        "score", table, "--list", given.replace("earlier=", "earler="), *out, code=2
    )
    assert "the nearest name is 'earlier'" in misspelt.stderr
    assert "--list" in lender.run("score", table, *out, code=2).stderr
    over_the_list = lender.run("score", *lender.table, "-o", given.partition("=")[2], code=2)
    assert "is the list earlier" in over_the_list.stderr
    assert "needs a TABLE" in lender.run("recalibrate", "--list", given, code=2).stderr


def test_python_takes_a_list_as_a_frame_a_path_or_a_column(lender, served):
    version = lender.version
    typed = lender.earlier.astype(dict.fromkeys(["opened", "due", "repaid"], "datetime64[s]"))
    for given in typed, str(lender.folder / "new-earlier.csv"):
        answers = version.score(lender.new, lists={"earlier": given})
        assert answers.probability.tolist() == served.probability.tolist()
    assert version.score(lender.nested).probability.tolist() == served.probability.tolist()
    dated = with_dates_of_applications(lender)
    assert answers.attrs["lists"]["earlier"]["later"] == (dated.opened >= dated.applied_on).sum()

    points = version.explain(lender.new, lists={"earlier": typed})
    total = points.sum(axis=1) + points.attrs["base_score"]
    assert total.tolist() == pytest.approx(served.score.tolist(), abs=0.51)
    assert set(version.derived) < set(points)

    for row, application in enumerate(records(lender.nested[version.inputs][:10])):
        as_frame = application | {"earlier": typed[typed[ID] == lender.new[ID][row]]}
        for sent in application, as_frame:
            assert version.predict(sent)["probability"] == served.probability[row]
    assert {"earlier", "income"} <= set(version.inputs)
    assert not set(version.derived) & set(version.inputs)


def test_python_names_a_mistake_in_a_list(lender):
    with pytest.raises(InvalidSetting, match="`lists=`: there is no list 'earler'"):
        lender.version.score(lender.new, lists={"earler": lender.earlier})
    with pytest.warns(UserWarning, match="cards is not read"):
        lender.version.score(lender.nested[:2], lists={"cards": lender.earlier})
    application = dict(lender.nested.loc[0])
    with pytest.raises(InvalidApplication, match=r"earlier\[1\]\.amount"):
        lender.version.predict(
            application | {"earlier": lender.earlier[:2].assign(amount=[1, "x"])}
        )
    assert lender.version.predict(application | {"earlier": None})["decision"] == "refer"


def test_a_saved_pipeline_scores_a_column_of_lists_in_a_fresh_process(lender, tmp_path):
    lender.nested.to_pickle(tmp_path / "frame.pickle")
    script = (
        "import sys, joblib, pandas\n"
        "raw = joblib.load(sys.argv[1]).predict_proba(pandas.read_pickle(sys.argv[2]))\n"
        "print(raw[:, 1].tolist())"
    )
    files = [lender.models / lender.version.name / "knn.joblib", tmp_path / "frame.pickle"]
    printed = subprocess.check_output([sys.executable, "-c", script, *files])
    expected = lender.version.score(lender.nested, "knn").raw
    assert json.loads(printed) == pytest.approx(expected.tolist(), abs=1e-12)


def test_a_back_test_reduces_a_list_that_only_the_strategy_knows(lender, served, tmp_path):
    cards = pd.DataFrame({ID: np.repeat(lender.new[ID][:30], 2), "balance": 600})
    cards.to_csv(tmp_path / "cards.csv", index=False)
    (tmp_path / "strategy.toml").write_text(
        'cutoff = 0.3\n[[rules]]\ncode = "CARDS"\nthen = "decline"\ntext = "Card debts"\n'
        'when = "sum(c.balance for c in cards) > 1000"'
    )
    given = [*lender.table, "--list", f"cards={tmp_path / 'cards.csv'}"]
    result = json.loads(lender.run("backtest", tmp_path / "strategy.toml", *given, "--json").stdout)
    caught = {step["code"]: step["count"] for step in result["proposed"]["waterfall"]}
    assert caught["CARDS"] == 30
    assert result["live"]["shares"]["approve"] == (served.decision == "approve").mean()


def test_a_back_test_says_when_a_rule_names_a_leak(lender, tmp_path):
    (tmp_path / "strategy.toml").write_text(
        'cutoff = 0.3\n[[rules]]\ncode = "LOST"\nthen = "decline"\ntext = "Lost"\n'
        'when = "recoveries > 0"'
    )
    printed = lender.run("backtest", tmp_path / "strategy.toml", *lender.table).stdout
    assert "names recoveries, which the audit found" in " ".join(printed.split())


def test_a_recalibration_keeps_the_formulas_and_leaves_out_unknown_lists(lender, models, tmp_path):
    recalibrate = partial(command, "recalibrate", "--json", models=models)
    whole = json.loads(recalibrate(*lender.table).stdout)
    new = loanscore.load(whole["path"])
    assert new.derived == lender.version.derived
    assert new.score(lender.nested).raw.equals(lender.version.score(lender.nested).raw)
    assert (models / new.name / "derived.toml").exists()

    partly_unknown = lender.nested.assign(earlier=lender.nested.earlier.mask(lender.new.index < 50))
    partly_unknown.to_json(tmp_path / "partly.jsonl", orient="records", lines=True)
    partly = json.loads(recalibrate(tmp_path / "partly.jsonl").stdout)
    warnings = lender.version.score(partly_unknown).warnings
    unjudged = [
        any("might have" not in one.get("refer", "might have") for one in own) for own in warnings
    ]
    assert partly["left_out"] == sum(unjudged) >= 50


def test_compare_says_what_callers_must_now_send(lender, served, models):
    plain = ["--target", TARGET, "--id", ID, "--only", "scorecard", "--search", "none", "--fresh"]
    command("train", lender.training[0], *plain, models=models)
    done = command("compare", "latest", "live", *lender.table, "--json", models=models)
    result = json.loads(done.stdout)
    assert result["versions"][1]["approval_rate"] == (served.decision == "approve").mean()
    assert result["inputs"]["added"] == list(lender.version.derived)
    assert "callers must now send earlier, earlier.opened" in result["inputs"]["changed"][-1]


@pytest.mark.long
def test_nested_comparison_and_the_search_for_alternatives_use_the_list(lender):
    quick = ["--only", "scorecard", "--champion", "scorecard", "--folds", 2, "--repeats", 1]
    nested = json.loads(lender.run("compare", *lender.training, *quick, "--json").stdout)
    assert nested["models"]["scorecard"]["auc"]["mean"] > 0.78
    found = json.loads(lender.run("alternatives", *lender.training, "--json").stdout)
    dropped = {name for candidate in found["candidates"] for name in candidate["dropped"]}
    assert dropped & set(lender.version.derived)


@pytest.mark.parametrize(
    ("model", "engine"),
    [("scorecard", "points"), ("scorecard", "sqlite"), ("boosted", "onnx"), ("scorecard", "pmml")],
)
def test_an_export_agrees_on_its_cases_and_on_ready_made_values(lender, model, engine, tmp_path):
    loaded = load_from_registry(lender.models)
    schema = loaded.version.schema
    file, cases = exported(loaded, model, engine, tmp_path)
    scores = lender.version.score(lender.nested, model, derived=True, reasons=True)
    plain = lender.new.assign(term=lender.new.term.str.removesuffix(" months").astype(int))
    table = plain.join(scores[list(schema.derived)])
    rows = table.astype(object).where(table.notna(), None).to_dict("records")

    found = run(engine, file, schema, [case["inputs"] for case in cases])
    assert_agree(engine, found, [case["expected"] for case in cases])
    found = run(engine, file, schema, rows)
    assert_agree(engine, found, scores[["probability", "score"]].to_dict("records"))
    if engine == "sqlite":
        declined = (scores.decision == "decline").to_numpy()
        assert found.reason_1_text[declined].tolist() == scores.reason_1_text[declined].tolist()


def test_an_export_states_every_formula(lender, tmp_path):
    printed = lender.run("export", "--format", "sql", "-o", tmp_path / "model.sql").stdout
    for text in printed, (tmp_path / "model.sql.txt").read_text():
        assert "ready-made" in text
        for name, formula in (lender.version.derived | tomllib.loads(SETTINGS)["derived"]).items():
            assert f"{name} = {formula}" in text


def test_the_report_and_the_terminal_show_the_list_and_the_formulas(lender):
    folder = lender.models / lender.version.name
    page = (folder / "report.html").read_text()
    assert "<earlier>" not in page
    text = " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())
    summary = load_from_registry(lender.models).version.summary
    verdict = text[text.index("Verdict") : text.index("What was withheld")]
    assert f"and without them {summary.lists_gain.without:.3f}" in verdict
    assert "lists: earlier (date opened, search 2)" in text
    assert "Unpaid <earlier> loans owed" in text
    assert "share loan_amount / income is not scored" in text
    assert "loan_to_income 100 * share raises the risk" in text
    for shown in text, " ".join(lender.printed.split()):
        assert summary.lists_gain.account in shown
        assert summary.lists[0].account in shown
        assert all(formula in shown for formula in lender.version.derived.values())
    assert str(folder / "derived.toml") in lender.printed


def test_the_starter_files_serve_and_an_offer_holds_when_it_is_taken_up(lender, served, models):
    strategy = models / "strategy.toml"
    lines = r"^# (amount =|\[offer\]|least =|step =)"
    strategy.write_text(re.sub(lines, r"\1", strategy.read_text(), flags=re.MULTILINE))
    command("promote", "--strategy", strategy, models=models)
    version = loanscore.load(models)
    offers = version.score(lender.nested).offer.dropna()
    taken_up = lender.nested.loc[offers.index].assign(loan_amount=[one["amount"] for one in offers])
    assert len(offers) > 3
    assert version.score(taken_up).probability.tolist() == [one["probability"] for one in offers]

    # The config file shows the sentence that is served, and an edit of it takes effect.
    cited = next(
        reason
        for reasons in served.reasons
        for reason in reasons
        if reason["features"][0].startswith("earlier") and reason["code"].endswith("HIGH")
    )
    shown = f'# high = "{cited["text"].rpartition(": ")[0]}: {{value}}"'
    config = models / "config.toml"
    config.write_text(config.read_text().replace(shown, 'high = "Late before"'))
    answers = loanscore.load(models).score(lender.nested, reasons=True)
    assert "Late before" in answers.reason_1_text.tolist()
