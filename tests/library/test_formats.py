"""What released formats stored must open whole. The samples are never regenerated."""

import json
import shutil
from contextlib import closing

import pytest

import loanscore
from app.decisions.database import Database
from app.decisions.searching import between, of_applicant
from app.keys import Keys, digest
from app.lineup import Lineup
from app.monitoring.overview import overview
from app.settings import ServiceSettings
from loanscore.registry import Registry
from tests.books import ROOT

SAMPLES = sorted((ROOT / "tests/formats").iterdir(), key=lambda path: int(path.name))


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
def test_a_stored_registry_and_log_open_and_score_the_same(sample, tmp_path):
    for layer in SAMPLES[: SAMPLES.index(sample) + 1]:  # Each holds only the files that changed.
        models = shutil.copytree(layer, tmp_path / "models", dirs_exist_ok=True)
    expected, version = json.loads((models / "expected.json").read_text()), loanscore.load(models)
    for model, probability in expected["probabilities"].items():
        assert version.predict(expected["application"], model=model)[
            "probability"
        ] == pytest.approx(probability, abs=1e-12)
    assert digest(b"sample") in Keys(Registry(models)).current()
    settings, lineup = (
        ServiceSettings(models=models, horizon_days=0),
        Lineup(Registry(models), None),
    )
    lineup.refresh()
    with closing(Database(settings.url)) as database:
        decisions = list(between(database, 0, 2**43))
        assert len(decisions) == expected["decisions"]
        assert all(
            logged.replayed(lineup.decider(*logged.made_by))["agrees"] for logged in decisions
        )
        assert of_applicant(database, decisions[0].record["id"])
        summary = overview(database, lineup, settings, expected["at"])
    assert summary["decisions"] == expected["decisions"]
    assert summary["outcomes"]["models"][0]["loans"] == expected["outcomes"]
