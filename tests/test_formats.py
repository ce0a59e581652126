"""What released formats stored must open whole. The samples are never regenerated."""

import json
import pickle
import shutil
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest

import loanscore
from loanscore.registry.registry import Registry
from loanscore.registry.storage import load_version
from loanscore.schema.schema import Schema
from loanscore.version.settings import VersionSettings
from loanscore_app.log.database import Database
from loanscore_app.log.listing import Wanted, page_of
from loanscore_app.log.loans.reading import outcomes_of
from loanscore_app.log.lookup import between, of_applicant
from loanscore_app.monitoring.overview import overview
from loanscore_app.served_models import ServedModels
from loanscore_app.service.keys import Keys, digest
from loanscore_app.settings import ServiceSettings, sqlite_url
from tests.books import ROOT
from tests.running import Server
from tests.running import loanscore as run_command

SAMPLES = sorted((ROOT / "tests/formats").glob("[0-9]*"), key=lambda path: int(path.name))
CASES = ROOT / "tests/formats/cases"
"""Versions of format 1, and a log at revision 2 of decisions on awkward files and applications."""
EXPECTED = json.loads((CASES / "expected.json").read_text())


def restored(sample, folder):
    for layer in SAMPLES[: SAMPLES.index(sample) + 1]:  # Each holds only the files that changed.
        models = shutil.copytree(layer, folder / "models", dirs_exist_ok=True)
    return models


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
def test_a_stored_registry_and_log_open_and_score_the_same(sample, tmp_path):
    models = restored(sample, tmp_path)
    expected, version = json.loads((models / "expected.json").read_text()), loanscore.load(models)
    for model, probability in expected["probabilities"].items():
        assert version.predict(expected["application"], model=model)[
            "probability"
        ] == pytest.approx(probability, abs=1e-12)
    assert digest(b"sample") in Keys(Registry(models)).current()
    settings, served = (
        ServiceSettings(models=models, horizon_days=0),
        ServedModels(Registry(models), None),
    )
    served.refresh()
    with closing(Database(settings.url)) as database:
        decisions = list(between(database, 0, 2**43))
        assert len(decisions) == expected["decisions"]
        assert all(
            logged.replayed(served.decider_of(logged.made_by))["agrees"] for logged in decisions
        )
        assert of_applicant(database, decisions[0].record["id"])
        summary = overview(database, served, settings, expected["at"])
    # Monitoring goes on counting a decision that was erased.
    assert summary["decisions"] == expected["decisions"] + ("erased" in expected)
    assert summary["outcomes"]["models"][0]["loans"] == expected["outcomes"]


def test_a_stored_review_and_a_key_into_a_shared_entry_still_hold(tmp_path):
    models = restored(SAMPLES[2], tmp_path)
    sent, answer = json.loads((models / "expected.json").read_text())["keyed"].values()
    with Server(models) as server:
        assert (
            server.post("/predict", json=sent, headers={"Idempotency-Key": answer["id"]}).json()
            == answer
        )
        (reviewed,) = server.get("/decisions?reviewed=true").json()
        assert reviewed["review"]["why"] == "Payslips seen"


def test_a_json_batch_that_was_stored_by_column_is_as_it_was_sent(tmp_path):
    models = restored(SAMPLES[2], tmp_path)
    shutil.copytree(ROOT / "tests/formats/columns", models, dirs_exist_ok=True)
    sent, answers = json.loads((models / "expected.json").read_text()).values()
    served = ServedModels(Registry(models), None)
    served.refresh()
    with closing(Database(ServiceSettings(models=models).url)) as database:
        decisions = list(between(database, 0, 2**43))
    assert decisions[0].entry.answer_records() == answers
    assert all(one.replayed(served.decider_of(one.made_by))["agrees"] for one in decisions)
    kept = [one.record["inputs"] | {"application_id": one.record["id"]} for one in decisions]
    decided = [one for one, answer in zip(sent, answers, strict=True) if "error" not in answer]
    assert json.dumps(kept, sort_keys=True) == json.dumps(decided, sort_keys=True)


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    models = shutil.copytree(CASES, tmp_path_factory.mktemp("cases") / "models")
    with Server(models, key=None) as server:
        yield server


def test_decisions_on_awkward_inputs_replay_as_they_were_made(cases):
    expected = f"Replayed {EXPECTED['decisions']:,} decisions, of which 0 differ."
    assert expected in cases.run("log", "replay").stdout


def test_a_retry_of_a_stored_request_gets_its_stored_answer(cases):
    before, keyed = cases.run("log", "replay").stdout, EXPECTED["keyed"]
    single = cases.post("/predict", json=keyed["single"], headers={"Idempotency-Key": "single"})
    table = cases.post(
        "/predict/batch?reasons=true",
        content=keyed["table"],
        headers={"Idempotency-Key": "table", "Content-Type": "text/csv"},
    )
    assert (single.json()["id"], table.text.count("\n")) == ("A-0", 21)
    assert cases.run("log", "replay").stdout == before


@pytest.mark.parametrize("model", ["wfvann", "hybrid"])
def test_a_saved_pipeline_loads_and_predicts_the_same(model):
    saved = EXPECTED["pipelines"]
    raw = joblib.load(CASES / f"{model}.joblib.xz").predict_proba(
        pd.DataFrame(saved["applications"])
    )
    assert raw[:, 1] == pytest.approx(saved["raw"][model], abs=1e-12)


@pytest.mark.parametrize(
    ("name", "count"), [("20240000001", 1), ("4711", 2), ("4712 ", 2), ("4712", 2)]
)
def test_a_stored_id_is_found_by_todays_rule(cases, name, count):
    with closing(Database(ServiceSettings(models=cases.models).url)) as database:
        assert len(of_applicant(database, name)) == count


FAULTS = ROOT / "tests/formats/faults"
"""A registry, a log and a backup of release 0.2.0, on inputs that it got wrong."""
GIVEN = json.loads((FAULTS / "expected.json").read_text())
MENDED = {"term as a number", "negative zero", "limit over zero"}
"""The cases whose stored values a rule or a limit now judges otherwise."""


@pytest.fixture(scope="module", params=["as it was", "restored"])
def faults(request, tmp_path_factory):
    """A server on the registry and log, or on what the backup gives back once both are lost."""
    copy = shutil.copytree(FAULTS, tmp_path_factory.mktemp("faults") / "copy")
    run = partial(run_command, models=copy / "models")
    if request.param == "restored":
        run("backup", copy / "backup")
        shutil.rmtree(copy / "models")
    run("restore", copy / "backup", "--overwrite")
    with Server(copy / "models", key=run("keys", "rotate", "lender").stdout.strip()) as server:
        yield server


@pytest.mark.parametrize("saved_again", [False, True])
def test_a_pipeline_with_codes_words_units_and_dates_reads_and_predicts_the_same(saved_again):
    saved = json.loads((FAULTS / "wfvann.json").read_text())
    applications = pd.DataFrame(saved["applications"])
    pipeline = joblib.load(FAULTS / "wfvann.joblib.xz")
    if saved_again:
        pipeline[0].schema.parse(saved["applications"])
        pipeline = pickle.loads(pickle.dumps(pipeline))
    read = pipeline[0].transform(applications)
    np.testing.assert_array_equal(read, np.array(saved["read"], dtype=float))
    assert pipeline.predict_proba(applications)[:, 1] == pytest.approx(saved["raw"], abs=1e-12)


@pytest.mark.parametrize("manifest", sorted(FAULTS.glob("models/*/version.json")))
def test_fields_are_written_as_they_were_stored(manifest):
    stored = json.loads(manifest.read_text())["schema"]
    written = json.loads(json.dumps(Schema.from_stored(stored).stored()))
    for field, stored_field in zip(written["fields"], stored["fields"], strict=True):
        assert list(field.items()) == list(stored_field.items())


def test_a_stored_version_knows_which_input_counts_inquiries():
    (manifest,) = SAMPLES[2].glob("*/version.json")
    fields = load_version(manifest.parent).schema.fields
    counting = [field.name for field in fields if field.wording.counts_inquiries]
    assert counting == ["recent_inquiries"]


def test_answers_that_were_wrong_stay_as_they_were_given(faults):
    for given in GIVEN["decisions"]:
        answer = given["answer"]
        reply = faults.get(f"/decisions/{answer['decision_id']}")
        if answer["decision_id"] in GIVEN["erased_since_the_backup"]:
            assert reply.status_code == 404
        else:
            assert reply.json().items() >= answer.items()
    assert [key.name for key in Keys(Registry(faults.models)).stored() if key.revoked_at] == [
        "leaver"
    ]


def test_a_retry_still_gets_the_answer_that_was_wrong(faults):
    for given in GIVEN["decisions"]:
        if "sent" in given and given["case"] != "a revoked key's":
            headers = {"Idempotency-Key": given["sent"]["id"]}
            assert (
                faults.post("/predict", json=given["sent"], headers=headers).json()
                == given["answer"]
            )
    for retry in GIVEN["retries"]:
        headers = {"Idempotency-Key": retry["key"], "Content-Type": "text/csv"}
        reply = faults.post("/predict/batch", content=retry["table"], headers=headers)
        kept = [line for line in retry["reply"].splitlines() if '"H-2"' not in line]
        assert [line for line in reply.text.splitlines() if "was erased" not in line] == kept


def test_a_replay_gives_the_logged_score_and_says_what_a_mended_fault_changes(faults):
    changed, short_offers = set(), 0
    for given in GIVEN["decisions"]:
        answer = given["answer"]
        if answer["decision_id"] in GIVEN["erased_since_the_backup"]:
            continue
        path = f"/decisions/{answer['decision_id']}"
        replayed = faults.get(f"{path}/replay").json()
        assert replayed["probability"] == pytest.approx(answer["probability"], abs=1e-12)
        assert replayed["score"] == answer["score"]
        assert faults.get(f"{path}/explanation").json().items() >= answer.items()
        if replayed["agrees"]:
            continue
        if replayed["decision"] == answer["decision"]:
            assert f"offer was {answer['offer']['amount']}" in replayed["mended"]
            assert replayed["offer"]["amount"] > answer["offer"]["amount"]
            short_offers += 1
        else:
            assert f'decision was "{answer["decision"]}"' in replayed["mended"]
            changed.add(given["case"])
    assert changed == MENDED
    summary = faults.run("log", "replay").stdout
    assert "of which 0 differ" in summary
    assert f"{len(MENDED) + short_offers} would get another answer" in summary


@pytest.mark.parametrize(
    "manifest",
    sorted((ROOT / "tests/formats").rglob("version.json")),
    ids=lambda path: path.parent.name,
)
def test_stored_settings_are_written_again_as_they_were(manifest):
    stored = json.loads(manifest.read_text())["record"]["settings"]
    loaded = load_version(manifest.parent).summary.settings
    assert json.dumps(loaded.as_json()) == json.dumps(stored)


def test_a_setting_of_a_later_release_is_carried_along():
    stored = {"target": "defaulted", "of_a_later_release": [1, 2]}
    assert VersionSettings.model_validate(stored).as_json() == stored


def test_a_stored_notice_reprints_alike_and_a_stored_erasure_holds(tmp_path):
    models = restored(SAMPLES[3], tmp_path)
    expected = json.loads((models / "expected.json").read_text())
    (models / "config.toml").unlink()
    with Server(models) as server:
        reprint = server.get(f"/decisions/{expected['notice']['decision_id']}/notice")
        assert reprint.text == expected["notice"]["page"]
        assert server.get(f"/decisions/{expected['erased']}").status_code == 404


def test_a_stored_version_with_a_list_derives_and_decides_the_same(tmp_path):
    models = restored(SAMPLES[4], tmp_path)
    cases = json.loads((models / "expected.json").read_text())["cases"]
    version = loanscore.load(models)
    frame = pd.DataFrame([case["application"] for case in cases])
    derived = pd.DataFrame([case["derived"] for case in cases], dtype=float)
    found = version.score(frame, derived=True)[list(version.derived)]
    pd.testing.assert_frame_equal(found, derived, rtol=1e-12)

    for case in cases:
        answer, given = version.predict(case["application"]), case["answer"]
        assert answer["probability"] == pytest.approx(given["probability"], abs=1e-12)
        assert (answer["score"], answer["decision"]) == (given["score"], given["decision"])
        # Offers used to fall short of the largest amount that passes.
        assert ("offer" in answer) == ("offer" in given)
        assert "offer" not in given or answer["offer"]["amount"] >= given["offer"]["amount"]

    raw = joblib.load(models / "knn.joblib.xz").predict_proba(frame)[:, 1]
    assert raw == pytest.approx([case["pipeline"] for case in cases], abs=1e-12)


def test_logged_lists_are_shown_as_they_were_sent_and_replay(tmp_path):
    """The sample has the stored version's cases twice: sent as JSON, and then as CSV."""
    models = restored(SAMPLES[4], tmp_path)
    shutil.copy(ROOT / "tests/formats/lists/decisions.sqlite", models / "log")
    cases = json.loads((models / "expected.json").read_text())["cases"]
    with closing(Database(ServiceSettings(models=models).url)) as database:
        lists = [logged.record["inputs"]["earlier"] for logged in between(database, 0, 2**43)]
    assert lists == 2 * [case["application"]["earlier"] for case in cases]
    assert f"{2 * len(cases)} decisions" in run_command("log", "replay", models=models).stdout


def test_a_stored_test_proposal_and_limited_key_still_hold(tmp_path):
    """The sample has registry.json and keys.json in format 3. Each key's secret is its name."""
    models = restored(SAMPLES[4], tmp_path)
    shutil.copytree(ROOT / "tests/formats/approvals", models, dirs_exist_ok=True)
    expected = json.loads((models / "expected.json").read_text())
    registry, run = Registry(models), partial(run_command, models=models)
    test = registry.promotions().test
    assert [name for name in map(str, range(40)) if test.takes(name)] == expected["in_the_test"]

    run("promote", "--cutoff", 0.9, code=2)
    listed = json.loads(run("approvals", "list", "--json").stdout)
    assert [proposal["state"] for proposal in listed] == ["rejected", "lapsed", "approved", "open"]
    assert listed[-1] == expected["open_proposal"]
    approve = ["approvals", "approve", listed[-1]["id"], "--key"]
    assert "another name" in run(*approve, "ann", code=2).stderr
    assert "not for the product" in run(*approve, "of-cards", code=2).stderr
    run(*approve, "bob")
    assert (registry.live(), registry.promotions().test) == (test.deployment, None)


LOANS = ROOT / "tests/formats/loans"
"""A log at revision 10 with two products, a version with a curve, and a strategy with a term."""


def test_stored_applications_stand_as_they_did_and_replay(tmp_path):
    models = shutil.copytree(LOANS, tmp_path / "models")
    expected = json.loads((models / "expected.json").read_text())
    with Server(models) as server:
        for path, applications in expected["applications"].items():
            assert server.get(path).json() == applications
        queue = server.get("/decisions?decision=refer&reviewed=false").json()
        assert [referral["id"] for referral in queue] == ["referred"]
        assert "8 decisions, of which 0 differ" in server.run("log", "replay").stdout


def test_stored_loans_are_forecast_alike_by_a_stored_curve_and_economy(tmp_path):
    models = shutil.copytree(LOANS, tmp_path / "models")
    expected = json.loads((models / "expected.json").read_text())["forecast"]
    recession = tmp_path / "recession.csv"
    recession.write_text("month,unemployment\n1,6\n6,9\n18,6\n")
    printed = run_command("forecast", "--scenario", recession, "--json", models=models).stdout
    for span in ("twelve_months", "lifetime"):
        assert json.loads(printed)[span] == pytest.approx(expected[span])


@pytest.mark.parametrize(
    "stored",
    sorted(
        file
        for file in (ROOT / "tests/formats").rglob("decisions.sqlite")
        if LOANS not in file.parents
    ),
    ids=lambda path: "/".join(path.parts[path.parts.index("formats") + 1 : -1]),
)
def test_a_log_of_any_earlier_revision_keeps_its_referrals_and_outcomes(stored, tmp_path):
    file = Path(shutil.copy(stored, tmp_path))
    with closing(sqlite3.connect(file)) as before:
        tables = {name for (name,) in before.execute("SELECT name FROM sqlite_master")}
        reported = dict(before.execute("SELECT decision_id, defaulted FROM outcomes"))
        ruled = "reviews" in tables and before.execute("SELECT decision_id FROM reviews").fetchall()

    with closing(Database(sqlite_url(file))) as database:
        records = [logged.record for logged in between(database, 0, 2**43)]
        queue, _ = page_of(database, Wanted("refer", False, 0, 2**43, 1000), after=None)
        decision_ids = [record["decision_id"] for record in records]
        assert outcomes_of(database, decision_ids, horizon_days=0) == reported
    referrals = [one for one in records if one["decision"] == "refer" and "trial" not in one]
    assert [one["decision_id"] for one in queue] == [
        one["decision_id"] for one in referrals if (one["decision_id"],) not in (ruled or ())
    ]
