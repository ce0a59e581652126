import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

import loanscore as library
from loanscore.registry.loading import load_from_registry
from loanscore_training.data.simulation import TARGET
from tests.books import small_book, train_on
from tests.running import Server, loanscore

QUICK = ["--search", "none", "--only", "scorecard"]


def printed(*arguments, **settings):
    return json.loads(loanscore(*arguments, "--json", **settings).stdout)


@pytest.fixture(scope="module")
def first_registry(tmp_path_factory):
    models = tmp_path_factory.mktemp("first") / "models"
    train_on(small_book(3000), models, id=None, only=["boosted", "scorecard"])
    return models


@pytest.fixture
def models(first_registry, tmp_path):
    return shutil.copytree(first_registry, tmp_path / "models")


def test_recalibration_moves_the_level_and_keeps_the_ranking(models, tmp_path):
    recent = small_book(3000, extra=0.8, seed=5)
    recent.to_csv(tmp_path / "recent.csv", index=False)
    made = printed("recalibrate", tmp_path / "recent.csv", models=models)
    old, new = library.load(models), library.load(made["path"])
    assert old.name != new.name
    card = Path(made["path"], "report.html").read_text().split("<h3>The scorecard</h3>")[1]
    points = [
        line.points for part in load_version(made["path"]).summary.scorecard for line in part.lines
    ]
    assert list(map(int, re.findall(r"<td>(-?\d+)</td></tr>", card))) == points
    for model in ("boosted", "scorecard"):
        before, after = (version.score(recent, model=model).probability for version in (old, new))
        assert before.mean() < 0.75 * recent[TARGET].mean()
        assert after.mean() == pytest.approx(recent[TARGET].mean(), rel=0.03)
        assert (np.diff(after.to_numpy()[before.argsort()]) > -1e-12).all()


def tiles(version):
    page = Path(version, "report.html").read_text()
    found = re.findall(r"<div><b>([\d.]+)(%?)</b>([A-Za-z ]+)", page)
    return {name.strip(): float(number) / (100 if sign else 1) for number, sign, name in found}


@pytest.mark.parametrize("kept", ["all", "a sample", "the approved"])
def test_a_recalibrated_versions_report_has_its_own_figures(models, tmp_path, kept):
    recent = table = small_book(6000, extra=1.2, seed=5)
    options = []
    if kept == "a sample":
        table = recent[(recent[TARGET] == 1) | (recent.index % 2 == 0)]
        options = ["--base-rate", recent[TARGET].mean()]
    if kept == "the approved":
        lent = library.load(models).score(recent).decision == "approve"
        table = recent.assign(**{TARGET: recent[TARGET].where(lent)})
    table.to_csv(tmp_path / "recent.csv", index=False)
    made = printed("recalibrate", tmp_path / "recent.csv", *options, models=models)
    approved = library.load(made["path"]).score(recent).decision == "approve"
    shown = tiles(made["path"])
    assert tiles(models / made["of_version"])["Approved"] > approved.mean() + 0.2
    assert shown["Approved"] == pytest.approx(approved.mean(), abs=0.015)
    assert shown["Bad rate"] == pytest.approx(recent[TARGET][approved].mean(), abs=0.015)
    assert shown["AUC"] == pytest.approx(made["auc"], abs=0.001)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda book: book.assign(**{TARGET: 1 - book[TARGET]}), "the right way round"),
        (lambda book: book.assign(income=None), "mostly for income"),
        (lambda book: book.assign(w=10 - 9 * book[TARGET]), "add --weight w"),
        (
            lambda book: (
                book.assign(income=40_000, amount=9000, utilisation=book.utilisation // 5 * 5)
                .value_counts()
                .reset_index()
            ),
            "add --weight count",
        ),
    ],
)
def test_recalibration_refuses_a_table_that_would_mislead_it(models, tmp_path, spoil, message):
    spoil(small_book(seed=5)).to_csv(tmp_path / "recent.csv", index=False)
    assert (
        message in loanscore("recalibrate", tmp_path / "recent.csv", models=models, code=2).stderr
    )


def test_recalibration_asks_for_the_weights_that_training_had(tmp_path):
    models, recent = tmp_path / "models", tmp_path / "recent.csv"
    train_on(small_book().assign(w=2), models, id=None, only=["scorecard"], weight="w")
    small_book(seed=5).to_csv(recent, index=False)
    assert "--weight w" in loanscore("recalibrate", recent, models=models, code=2).stderr
    assert printed("recalibrate", recent, "--complete", models=models)["auc"] > 0.6


@pytest.mark.long
def test_the_log_recalibrates_and_its_export_trains(models, tmp_path):
    recent = small_book(1500, extra=0.8, seed=5).rename_axis("id").reset_index()
    with Server(models, horizon_days=0) as server:
        csv = {"headers": {"Content-Type": "text/csv"}}
        server.post("/predict/batch", content=recent.to_csv(index=False), **csv)
        server.post("/outcomes", content=recent[["id", TARGET]].to_csv(index=False), **csv)
        made = json.loads(server.run("recalibrate", "--json").stdout)
        server.run("log", "export", "-o", tmp_path / "log.csv")
    assert made["after"] == pytest.approx(recent[TARGET].mean(), rel=0.05)
    trained = printed("train", tmp_path / "log.csv", "--target", TARGET, *QUICK, models=models)
    assert set(trained["inputs"]) == {"income", "amount", "utilisation", "home"}


def test_frozen_bins_stay_for_next_month(models, tmp_path):
    small_book(seed=6).to_csv(tmp_path / "next.csv", index=False)
    made = printed(
        "train", tmp_path / "next.csv", "--target", TARGET, *QUICK, "--freeze-bins", models=models
    )
    old, new = (
        {part.input: part.bins for part in load_version(path).summary.scorecard}
        for path in (models, Path(made["path"]))
    )
    assert len(shared := old.keys() & new.keys()) >= 3
    assert all(old[name] == new[name] for name in shared)


@pytest.mark.long
def test_alternatives_finds_a_planted_proxy_and_says_how_to_train_without_it(tmp_path):
    random = np.random.default_rng(7)
    woman = random.random(8000) < 0.5
    book = small_book(8000, extra=0.7 * woman).assign(
        sex=np.where(woman, "F", "M"),
        shop_visits=(woman * 4 + random.normal(9, 1.5, 8000)).round(1),
    )
    book.to_csv(tmp_path / "book.csv", index=False)
    found = printed(
        "alternatives", tmp_path / "book.csv", "--target", TARGET, models=tmp_path / "m"
    )
    assert found["chosen"]["dropped"] == ["shop_visits"]
    assert found["confirmation"]["confirmed"]
    trained = printed(
        *shlex.split(found["command"])[1:],
        *QUICK[:2],
        "--only",
        found["chosen"]["model"],
        models=tmp_path / "m",
    )
    assert not {"sex", "shop_visits"} & set(trained["inputs"])


def load_version(path):
    return load_from_registry(Path(path)).version
