"""A tape is loaded over HTTP and by the command, under its product's own settings."""

import json
import shutil

import pandas as pd
import pytest

from tests.app.loan_book import SAFE, lending_registry
from tests.lenders import add_product
from tests.running import Server, loanscore

CSV = {"Content-Type": "text/csv"}
OWN_NAMES = '[tape]\nid = "ACCT"\nas_of = "MOB"\ndefault_when = "BUCKET >= 3"\n'


@pytest.fixture(scope="module")
def lender(small_registry, tmp_path_factory):
    """It has a second product, `cards`, whose tape has names of its own."""
    models = lending_registry(small_registry, tmp_path_factory.mktemp("lending"))
    cards = add_product(models, "cards", shutil.copytree(models, models.parent / "like"))
    cards.config_file.write_text(OWN_NAMES)
    with Server(models, horizon_days=0) as server:
        yield server


def decided(lender, name, prefix=""):
    return lender.post(f"{prefix}/predict", json=SAFE | {"id": name}).json()["decision_id"]


def exported_loans(lender, folder):
    lender.run("log", "export", "-o", folder / "log.jsonl")
    rows = map(json.loads, (folder / "log.jsonl").read_text().splitlines())
    return {row["decision_id"]: row["loan"] for row in rows}


def test_every_form_of_a_tape_gives_the_same_loan(lender, tmp_path):
    tape = pd.DataFrame({"as_of": [1, 2], "balance": [4800.5, 4600], "days_past_due": [0, 90]})
    forms = {
        "text/csv": lambda own: own.to_csv(index=False, sep=";", decimal=","),
        "application/parquet": lambda own: own.to_parquet(),
        "application/json": lambda own: own.to_json(orient="records"),
        "application/x-ndjson": lambda own: own.to_json(orient="records", lines=True),
    }
    decisions = [decided(lender, kind) for kind in forms]
    for kind, written in forms.items():
        body = written(tape.assign(id=kind))
        reply = lender.post("/loans", content=body, headers={"Content-Type": kind}).json()
        assert (reply["recorded"], reply["rejected"]) == (2, [])
    for loan in map(exported_loans(lender, tmp_path).get, decisions):
        assert (loan["amount"], loan["default_age"], loan["judged"]) == (5000, 2, True)
        assert [month["balance"] for month in loan["months"]] == [4800.5, 4600]


def test_the_command_names_each_rejected_line_and_its_loans_are_backed_up(lender, tmp_path):
    decision_id = decided(lender, "by command")
    tape = tmp_path / "tape.csv"
    tape.write_text("id,as_of\nby command,1\n")
    assert "days_past_due" in lender.run("loans", "load", tape, code=2).stderr
    assert exported_loans(lender, tmp_path)[decision_id] is None

    tape.write_text("id,as_of,status\nby command,1,open\nnobody,1,open\n")
    done = lender.run("loans", "load", tape, code=1)
    assert done.stdout == "Recorded 1 row, and rejected 1.\n"
    assert done.stderr == "Line 3: No live decision in the log has this id.\n"

    lender.run("backup", tmp_path / "backup")
    loanscore("log", "export", "-o", tmp_path / "kept.csv", models=tmp_path / "backup")
    kept = pd.read_csv(tmp_path / "kept.csv").set_index("decision_id").loan[decision_id]
    assert json.loads(kept)["status"] == "open"


def test_a_product_has_its_own_settings_and_its_own_loans(lender, tmp_path):
    of_default = decided(lender, "both")
    decided(lender, "both", "/products/cards")
    tape = "ACCT,MOB,BUCKET\nboth,4,3\n"
    assert lender.post("/loans", content=tape, headers=CSV).status_code == 422
    trial = lender.post("/products/cards/loans?trial=true", content=tape, headers=CSV).json()
    assert (trial["recorded"], trial["rejected"]) == (0, [])
    assert "book" not in lender.get("/products/cards/monitoring").json()

    (tmp_path / "tape.csv").write_text(tape)
    lender.run("loans", "load", tmp_path / "tape.csv", "--product", "cards")
    book = lender.get("/products/cards/monitoring").json()["book"]
    assert (book["loans"], book["amount"], book["defaults"]) == (1, 5000, 1)
    assert exported_loans(lender, tmp_path)[of_default] is None

    lender.post("/outcomes", json=[{"decision_id": of_default, "defaulted": False}])
    of_another = [{"decision_id": of_default, "as_of": 1, "BUCKET": 0}]
    assert lender.post("/products/cards/loans", json=of_another).json()["recorded"] == 0


def test_a_table_of_outcomes_keeps_its_sums_of_money(lender, tmp_path):
    decision_id = decided(lender, "lost")
    table = "id;defaulted;Amount;Loss\nlost;yes;4.500,00;1.200,50\nlost;yes;plenty;\n"
    (rejected,) = lender.post("/outcomes", content=table, headers=CSV).json()["rejected"]
    assert rejected["error"].startswith("amount: ")
    loan = exported_loans(lender, tmp_path)[decision_id]
    assert (loan["amount"], loan["loss"]) == (4500, 1200.5)
