"""Data dictionaries as lenders keep them, and what becomes of their descriptions."""

import csv
import json

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import loanscore as library
from loanscore.errors import LoanscoreError
from loanscore.registry.registry import Registry
from loanscore_training.audit.audit import audit
from loanscore_training.data.book import open_book
from loanscore_training.data.dictionary import read_dictionary
from loanscore_training.data.sources import read_sources
from loanscore_training.settings import Settings
from loanscore_training.starter_dictionary import filled_in, offer_dictionary
from tests.books import small_book
from tests.running import Server, eventually, loanscore

NAMES = ["v17", "loan_amount", "Tel Home", "name", "defaulted"]
SAID = {"v17": "Is it a woman?", "loan_amount": "Amount, in euros"}
TEXTS = {
    "plain": 'Var,Desc\nv17,Is it a woman?\nloan_amount,"Amount, in euros"',
    "no headings": 'v17,Is it a woman?\nloan_amount,"Amount, in euros"\n',
    "no quotes": "v17,Is it a woman?\nloan_amount,Amount, in euros\n",
    "descriptions first": "Is it a woman?\tV17\nAmount, in euros\tLoan Amount\n",
    "a title, other columns, gaps and strangers": (
        "Data dictionary\n\nNo;Field;Type;Description;Notes\n"
        "1; V17 ;flag;Is it a woman?;Taken from the form that the branch sends us\n"
        "2;LOAN-AMOUNT;number;Amount, in euros\n3;tel_home;flag;;Ask the data team\n"
        "4;elsewhere;text;Not in this table;\n5;defaulted;flag;n/a;\n"
    ),
    "unknown headings": (
        "Sarake|Tyyppi|Selite\nv17|character varying|Is it a woman?\n"
        "loan_amount|character varying|Amount, in euros\n"
    ),
    "a heading that is a column's name": (
        "name;description\nv17;Is it a woman?\nloan_amount;Amount, in euros\n"
    ),
    "a row for each value": (
        "Field;Value;Value label;Label\nv17;1;Yes;Is it a woman?\n"
        "v17;0;No;Is it a woman?\nloan_amount;;;Amount, in euros\n"
    ),
    "on its side": "v17;loan_amount;Tel Home\nIs it a woman?;Amount, in euros;\n",
    "one JSON object": json.dumps(SAID),
    "JSON records": json.dumps([{"column": name, "about": text} for name, text in SAID.items()]),
}


@pytest.mark.parametrize("form", TEXTS)
def test_a_dictionary_says_the_same_however_it_is_laid_out(form, tmp_path):
    (path := tmp_path / "dictionary.txt").write_text(TEXTS[form])
    assert read_dictionary(path, NAMES) == SAID


def test_every_tab_of_a_workbook_counts_and_the_tables_own_counts_first(tmp_path):
    tabs = {
        "About": [["Read me"]],
        "Empty": [],
        "Cards": [["loan_amount", "Balance on the card"], ["Tel Home", "Has a telephone"]],
        "Loans": [*SAID.items(), ("defaulted", "Went bad")],
    }
    with pd.ExcelWriter(path := tmp_path / "dictionary.xlsx") as book:
        for tab, rows in tabs.items():
            pd.DataFrame(rows).to_excel(book, sheet_name=tab, header=False, index=False)
    others = {"Tel Home": "Has a telephone", "defaulted": "Went bad"}
    assert read_dictionary(path, NAMES) == SAID | others


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,One thing\nb,Another\n", "names none of the table's columns, such as v17"),
        ("", "names none of the table's columns"),
        ("v17,number\nloan_amount,number\n", "no column that is plainly one of descriptions"),
        ('v17,"A woman\nloan_amount,Amount\n', "line 1"),
    ],
)
def test_a_file_that_describes_nothing_is_refused(text, cause, tmp_path):
    (path := tmp_path / "dictionary.csv").write_text(text)
    with pytest.raises(LoanscoreError, match=cause):
        read_dictionary(path, NAMES)


def coded_book():
    random = np.random.default_rng(2)
    codes = {name: random.integers(0, 2, 600) for name in ("v17", "v18", "v19")}
    return small_book(600).drop(columns="home").assign(**codes)


def audit_of(table, **settings):
    settings = Settings(target="defaulted", **settings)
    return audit(open_book(read_sources(settings, table).loans, settings))


def labels(result):
    return {field.name: field.wording.label for field in result.schema.fields}


@pytest.mark.parametrize("suffix", ["dta", "xpt"])
def test_a_label_outranks_a_dictionary_which_outranks_the_files_own_labels(suffix, tmp_path):
    write = {"dta": pyreadstat.write_dta, "xpt": pyreadstat.write_xport}[suffix]
    own = {"v17": "Applicant is female", "v18": "Has a telephone", "v19": "V19"}
    write(coded_book(), table := tmp_path / f"book.{suffix}", column_labels=own)
    alone = audit_of(table)
    assert [(found.column, found.kind) for found in alone.withheld] == [("v17", "protected")]
    assert labels(alone)["v18"] == "Has a telephone"
    assert alone.undescribed == ["v19"]

    (path := tmp_path / "d.csv").write_text("v17,Has a car\nv18,Has a fax\n")
    told = audit_of(table, dictionary=path, fields={"v18": {"label": "Fax"}})
    assert labels(told).items() >= {"v17": "Has a car", "v18": "Fax"}.items()


def test_no_harmless_description_hides_another_of_the_same_column(tmp_path):
    coded_book().to_csv(table := tmp_path / "book.csv", index=False)
    (path := tmp_path / "d.csv").write_text("v17,Flag 17\nv17,Is a woman\nv18,Is married\n")
    fields = {"v18": {"label": "Flag 18"}, "v19": {"label": "Is disabled"}}
    withheld = audit_of(table, dictionary=path, fields=fields).withheld
    assert [found.column for found in withheld] == ["v17", "v18", "v19"]


@pytest.mark.parametrize("form", [dict, lambda said: pd.DataFrame(said.items())])
def test_python_takes_a_dictionary_from_memory(form):
    dictionary = form({"V17": "Sex of the applicant", "v18": "Has a telephone"})
    trained = library.train(coded_book(), "defaulted", dictionary=dictionary, **QUICK_SETTINGS)
    assert "v17" not in trained.summary.inputs
    assert trained.summary.undescribed == ["v19"]


def test_the_registrys_dictionary_keeps_what_was_filled_in_and_runs_no_formula(tmp_path):
    registry = Registry(tmp_path)
    offer_dictionary(registry, ["v17", "=cmd()"])
    assert registry.dictionary_file.read_text("utf-8-sig").splitlines()[2] == '"\'=cmd()",""'
    assert filled_in(registry) == []

    saved = "owner;name;description\r\nRené;v17;Durée, en mois\r\n;'=cmd();Odd name\r\n"
    registry.dictionary_file.write_text(saved, "utf-16")
    offer_dictionary(registry, ["=cmd()", "v18"])
    with registry.dictionary_file.open(encoding="utf-8-sig") as file:
        assert list(csv.reader(file))[1:] == [
            ["René", "v17", "Durée, en mois"],
            ["", "'=cmd()", "Odd name"],
            ["", "v18", ""],
        ]
    said = {each.name: each.value for each in filled_in(registry)}
    assert said == {"v17": "Durée, en mois", "=cmd()": "Odd name"}


QUICK_SETTINGS = {"only": ["scorecard"], "search": "none", "joblib": False}
QUICK = ("--only", "scorecard", "--search", "none", "--no-joblib")


def test_a_description_of_a_live_input_raises_an_alarm_until_it_is_withheld(tmp_path):
    coded_book().to_csv(table := tmp_path / "book.csv", index=False)
    models = tmp_path / "models"

    def run(command, *options):
        done = loanscore(command, table, "--target", "defaulted", *options, "--json", models=models)
        return json.loads(done.stdout)

    first = run("train", *QUICK)
    assert first["undescribed"] == ["v17", "v18", "v19"]
    report = (models / first["version"] / "report.html").read_text()
    assert "v17, v18, v19" in report.partition("What to worry about")[2].partition("</ul>")[0]

    with Server(models) as server:

        def alarms():
            raised = server.get("/monitoring").json()["alarms"]
            return [(alarm["kind"], alarm["subject"]) for alarm in raised]

        assert alarms() == []
        own = "name,description\nv17,Is it a woman?\nv18,Has a telephone\nv19,\n"
        (models / "dictionary.csv").write_text(own)
        assert "scores v17" in run("audit")["alarms"][0]
        assert alarms() == [("protected_input", "v17")]
        series = server.get("/metrics", headers={"Accept": "text/plain"}).text
        assert 'kind="protected_input",subject="v17"' in series

        second = run("train", *QUICK)
        assert second["undescribed"] == ["v19"]
        assert "v17" not in second["inputs"]
        loanscore("promote", second["version"], models=models)
        eventually(lambda: alarms() == [])

    loanscore("backup", tmp_path / "backup", models=models)
    assert (tmp_path / "backup" / "dictionary.csv").read_text() == own
    assert "v17" in (tmp_path / "backup" / "protected.toml").read_text()

    (models / "dictionary.csv").unlink()
    inherited = run("audit")
    assert (inherited["inputs"], inherited["alarms"]) == (second["inputs"], [])
    assert inherited["inherited"] == ["descriptions"]
    assert "v17" in run("audit", "--fresh")["inputs"]
