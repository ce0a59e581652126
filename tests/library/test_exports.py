import json
import shutil
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pytest

import loanscore
from loanscore.errors import InvalidSetting, LimitExceeded
from loanscore.exporting import export as exporting
from loanscore.registry.loading import load_from_registry
from tests.books import ROOT, gaps_are_safest, small_book, train_on
from tests.evaluators import ENGINES, assert_agree, exported, run
from tests.running import loanscore as command

NAME, LABEL = 'a"; DROP TABLE x; --<b>&', "O'Neil <&> \u00c9\\"
SHARING_A_SENTENCE = ("years_employed", "first_credit_line", "income")


@pytest.fixture(scope="module")
def loaded(book, tmp_path_factory):
    """With dates, codes, gaps, rare categories, a shared reason and hostile text."""
    home = np.where(book.index % 400, book.home.replace("rent", LABEL), "boat")
    table = book.drop(columns="home").assign(**{NAME: home})
    reasons = {"debts": {"inputs": ["debt_to_income", "card_utilisation"], "high": "It's <high>"}}
    reasons |= {name: {"low": "Too new", "missing": "Too new"} for name in SHARING_A_SENTENCE}
    models = tmp_path_factory.mktemp("exports") / "models"
    train_on(
        table, models, only=["forest", "boosted", "scorecard", "blend", "knn"], reasons=reasons
    )
    return load_from_registry(models)


def reconcile(loaded, model, engine, folder, request):
    postgres = request.getfixturevalue("postgres") if engine == "postgresql" else None
    file, cases = exported(loaded, model, engine, folder)
    rows = [case["inputs"] for case in cases]
    found = run(engine, file, loaded.version.schema, rows, postgres)
    assert_agree(engine, found, [case["expected"] for case in cases])


@pytest.mark.parametrize(
    "model",
    ["scorecard", *(pytest.param(name, marks=pytest.mark.long) for name in ("blend", "forest"))],
)
@pytest.mark.parametrize("engine", ENGINES)
def test_an_export_gives_the_served_answers_on_its_splits(loaded, model, engine, tmp_path, request):
    reconcile(loaded, model, engine, tmp_path, request)


@pytest.mark.parametrize("engine", ["postgresql", "sqlite", "duckdb", "pmml"])
def test_a_scorecards_export_gives_the_served_sentences(loaded, engine, tmp_path, request):
    postgres = request.getfixturevalue("postgres") if engine == "postgresql" else None
    file, cases = exported(loaded, "scorecard", engine, tmp_path)
    decider = loaded.decider("scorecard")
    rows = [case["inputs"] for case in cases if case["expected"]["reasons"]]
    rows += [row | {"applied_on": None} for row in rows[:40]]
    found = run(engine, file, loaded.version.schema, rows, postgres)

    parsed = decider.schema.parse([decider.schema.example() | row for row in rows])
    served = decider.decide(parsed, reasons=True).records()
    expected = [answer | {"reasons": [r["code"] for r in answer["reasons"]]} for answer in served]
    assert_agree(engine, found, expected)
    if engine != "pmml":
        texts = found.filter(regex="reason_._text").to_numpy().tolist()
        assert [[text for text in row if isinstance(text, str)] for row in texts] == [
            [reason["text"] for reason in answer["reasons"]] for answer in served
        ]


def test_the_points_add_up_to_the_served_score(loaded, tmp_path, request):
    reconcile(loaded, "scorecard", "points", tmp_path, request)


@pytest.mark.parametrize(
    ("model", "engine"), [("scorecard", "points"), ("scorecard", "sqlite"), ("scorecard", "onnx")]
)
def test_a_version_of_the_first_format_exports(model, engine, tmp_path, request):
    old = load_from_registry(shutil.copytree(ROOT / "tests/formats/1", tmp_path / "old"))
    reconcile(old, model, engine, tmp_path, request)


def test_the_command_writes_cases_with_the_answers_of_predict(trained, tmp_path):
    out = tmp_path / "model.sql"
    command(
        "export", "--format", "sql", "-o", out, "--carry", "loan id", models=trained.path.parent
    )
    version = loanscore.load(trained.path)
    for case in map(json.loads, (tmp_path / "model.sql.cases.jsonl").read_text().splitlines()):
        answer = version.predict(trained.version.schema.example() | case["inputs"], reasons=False)
        assert answer["probability"] == case["expected"]["probability"]
    assert 'AS "loan id"' in out.read_text()
    assert "Referrals" in (tmp_path / "model.sql.txt").read_text()


def test_what_a_format_cannot_hold_is_refused_by_name(loaded, tmp_path, monkeypatch):
    with pytest.raises(InvalidSetting, match="knn looks up past borrowers"):
        exported(loaded, "knn", "onnx", tmp_path)
    with pytest.raises(InvalidSetting, match="blend has no points"):
        exported(loaded, "blend", "points", tmp_path)
    monkeypatch.setitem(exporting.MOST_NODES, "sql", 100)
    with pytest.raises(LimitExceeded, match="forest has"):
        exported(loaded, "forest", "sqlite", tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("engine", ["sqlite", "pmml"])
def test_an_export_agrees_where_gaps_are_safer_than_any_amount(engine, tmp_path, request):
    train_on(gaps_are_safest(), tmp_path / "models", id=None, only=["scorecard"])
    reconcile(load_from_registry(tmp_path / "models"), "scorecard", engine, tmp_path, request)


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
def test_sql_takes_codes_as_numbers_and_words_as_text_and_stops_at_other_text(engine, tmp_path):
    book = small_book(3000)
    book["product"] = book.home.map(
        dict(zip(book.home.unique(), ["01", "02", "10", "20"], strict=False))
    )
    book = book.drop(columns="home").assign(
        income=book.income.astype(str).mask(book.index % 9 == 0, "refused")
    )
    train_on(
        book, tmp_path / "m", id=None, only=["scorecard"], fields={"product": {"kind": "category"}}
    )
    file, _ = exported(load_from_registry(tmp_path / "m"), "scorecard", engine, tmp_path)

    def scores(frame):
        frame = frame.assign(product=frame["product"].astype(float), row=frame.index)
        with closing(sqlite3.connect(":memory:") if engine == "sqlite" else duckdb.connect()) as db:
            frame.to_sql("applications", db) if engine == "sqlite" else db.register(
                "applications", frame
            )
            return [score for _, _, score, *_ in sorted(db.execute(file.read_text()).fetchall())]

    assert scores(book[:200]) == loanscore.load(tmp_path / "m").score(book[:200]).score.tolist()
    with pytest.raises((sqlite3.Error, duckdb.Error), match="54,000"):
        scores(book[:2].assign(income="54,000"))
