import json

import pandas as pd
import pytest

from loanscore_training.data.simulation import ID, TARGET
from tests.books import train_on
from tests.running import installed_loanscore, loanscore


@pytest.fixture
def table(book, tmp_path):
    book[:700].to_csv(tmp_path / "book.csv", index=False)
    return tmp_path / "book.csv"


def test_train_prints_one_document_and_options_override_the_config_file(table, tmp_path):
    config, models = tmp_path / "lender.toml", tmp_path / "models"
    config.write_text(f'target = "{TARGET}"\nonly = ["knn"]\ncutoff = 0.5\nexclude = "home"\n')
    options = ["--config", config, "--models", models, "--json"]
    trained = json.loads(
        installed_loanscore("train", table, *options, "--approval-rate", 0.7, "--no-joblib").stdout
    )
    assert (trained["champion"], trained["cutoff_rule"], trained["live"]) == (
        "knn",
        "approval_rate",
        True,
    )
    assert {"column": "home", "kind": "excluded", "why": "It was named with --exclude."} in trained[
        "withheld"
    ]
    assert not list(models.rglob("*.joblib"))
    audited = json.loads(loanscore("audit", table, *options).stdout)
    assert (audited["withheld"], audited["dropped_rows"]) == (
        trained["withheld"],
        trained["dropped_rows"],
    )
    assert (
        json.loads(loanscore("versions", "--json", models=models).stdout)["live"]["version"]
        == trained["version"]
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "{table}", "--target", "defalted"], "nearest name is 'defaulted'"),
        (["train", "{table}", "--target", TARGET, "--cutoff", "7"], "cutoff"),
        (["train", "{table}"], "--target"),
        (["score", "{table}", "-o", "{table}.out.csv"], "loanscore train"),
        (["promote", "nothing"], "no version"),
    ],
)
def test_a_mistake_exits_with_2_and_one_message(table, tmp_path, arguments, message):
    done = loanscore(
        *(part.format(table=table) for part in arguments), code=2, models=tmp_path / "none"
    )
    assert message in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr


def test_score_keeps_identifiers_and_a_bad_row_spoils_no_other(trained, fresh, tmp_path):
    frame = fresh[:4].assign(
        **{ID: ["007", "NA", "1e5", "=1+1"], "income": [50_000, "lots", 1, None]}
    )
    frame.to_csv(tmp_path / "in.csv", index=False)
    done = installed_loanscore(
        "score",
        tmp_path / "in.csv",
        "-o",
        tmp_path / "out.csv",
        "--reasons",
        models=trained.path.parent,
    )
    out = pd.read_csv(tmp_path / "out.csv", dtype=str, keep_default_na=False)
    assert out.id.tolist() == ["007", "NA", "1e5", "'=1+1"]
    assert (
        [bool(error) for error in out.error]
        == [not decision for decision in out.decision]
        == [False, True, False, False]
    )
    assert "line 3: income" in done.stderr


def test_score_leaves_the_old_output_when_the_file_is_cut_short(trained, table, tmp_path):
    table.write_text(table.read_text()[:-40])
    (out := tmp_path / "out.csv").write_text("yesterday")
    assert (
        "cut short"
        in loanscore("score", table, "-o", out, code=2, models=trained.path.parent).stderr
    )
    assert out.read_text() == "yesterday"


@pytest.mark.long
def test_compare_runs_nested_cross_validation(table):
    options = ["--only", "knn,scorecard", "--folds", 3, "--repeats", 2, "--json"]
    result = json.loads(loanscore("compare", table, "--target", TARGET, *options).stdout)
    assert all(
        0.55 < m["auc"]["mean"] < 0.9 and m["auc"]["sd"] > 0 < m["train_seconds"]
        for m in result["models"].values()
    )
    (pair,) = result["pairs"]
    assert 0 < pair["delong_p"] <= 1 >= pair["mcnemar_p"] > 0


def test_compare_shows_what_a_promotion_would_change(models, trained, book, fresh, tmp_path):
    import loanscore as library

    second = train_on(book, models, exclude=["home"], report=False)
    fresh.to_csv(tmp_path / "later.csv", index=False)
    names = trained.version.name, second.version.name
    result = json.loads(
        loanscore("compare", *names, tmp_path / "later.csv", "--json", models=models).stdout
    )
    before, after = (library.load(models / name).score(fresh).decision for name in names)
    assert sum(flip["count"] for flip in result["flips"]) == (before != after).sum() > 0
    assert result["versions"][1]["approval_rate"] == (after == "approve").mean()
    assert result["inputs"]["removed"] == ["home"]
