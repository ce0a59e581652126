import json

import pandas as pd
import typer.main

from loanscore_app.cli.main import cli
from tests.books import small_book, train_on
from tests.running import loanscore


def groups(group=None, path=()):
    group = group or typer.main.get_command(cli)
    yield path, group
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from groups(command, (*path, name))


def test_every_command_is_listed_with_its_whole_first_sentence():
    for path, group in groups():
        printed = " ".join(loanscore(*path, "--help").stdout.split())
        for name, command in group.commands.items():
            first_sentence = " ".join(command.help.split()).split(". ")[0]
            assert f" {name} {first_sentence}" in printed


def test_commands_are_grouped_by_job():
    sections = loanscore("--help").stdout.split("\n\n")
    (building,) = [section for section in sections if section.startswith("Build a model:")]
    assert "  train " in building
    assert "  serve " not in building


def test_simulate_writes_the_same_book_in_any_format_and_overwrites_nothing(tmp_path):
    for name in ("a.csv", "a.parquet"):
        loanscore("simulate", tmp_path / name, "--rows", 50, "--seed", 3)
    from_csv = pd.read_csv(tmp_path / "a.csv")
    pd.testing.assert_frame_equal(
        from_csv, pd.read_parquet(tmp_path / "a.parquet"), check_dtype=False
    )
    assert len(from_csv) == 50
    assert "exists already" in loanscore("simulate", tmp_path / "a.csv", code=2).stderr
    assert len(pd.read_csv(tmp_path / "a.csv")) == 50


def test_live_and_latest_stand_for_versions(tmp_path):
    models = tmp_path / "models"
    first, second = (
        train_on(small_book(600, seed=n), models, id=None, report=False).version for n in (1, 2)
    )
    newest = max(first.name, second.name)
    compared = loanscore(
        "compare", "live", "latest", tmp_path / "book.csv", "--json", models=models
    )
    assert [v["version"] for v in json.loads(compared.stdout)["versions"]] == [first.name, newest]
    assert newest in loanscore("promote", "latest", models=models).stdout


def test_every_option_and_argument_says_what_it_is_for():
    for path, group in groups():
        for name, command in group.commands.items():
            for parameter in command.params:
                about = (parameter.help or "").partition("[default")[0]
                assert len(about.split()) >= 2, (*path, name, parameter.name)
