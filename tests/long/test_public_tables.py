"""Real lenders' tables, with no flags but the target and its values."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

from loanscore.registry.loading import LoadedVersion
from loanscore.tables.reading import read_table
from loanscore_training import pipeline
from loanscore_training.data.sources import read_sources
from loanscore_training.fitting.run import run_training
from loanscore_training.papers.loan_paper import reproduce_loan_paper
from loanscore_training.settings import Settings
from tests.books import public
from tests.evaluators import ENGINES, assert_agree, exported
from tests.evaluators import run as evaluate
from tests.true_reasons import assert_reasons_are_true

pytestmark = pytest.mark.long
TARGETS = {
    "hmeq.csv": "BAD",
    "taiwan.csv.gz": "default.payment.next.month",
    "german.csv": "creditability",
    "lending_club_applications.csv.gz": "loan_status",
}
LENDING_CLUB = {"target": "loan_status", "bad": "Charged Off", "good": "Fully Paid"}


def run(name, target, **settings):
    settings = Settings(**{"target": target, "search": "none", "only": ["boosted"]} | settings)
    return run_training(
        read_table(public(f"credit/{name}"), settings.read_options),
        settings,
        progress=lambda step: None,
    )


def withheld(result, kind):
    return {finding.column for finding in result.audit.withheld if finding.kind == kind}


def aucs(result):
    return [roc_auc_score(result.test.loans.y, risk) for risk in result.probabilities.values()]


@pytest.mark.parametrize("name", ["hmeq.csv", "taiwan.csv.gz"])
def test_served_models_equal_their_pipelines_and_stock_scikit_learn(name):
    result = run(name, TARGETS[name], only=["knn", "forest", "hybrid"], search="grid")
    frame, X = result.test.sheet.table.to_pandas(), result.test.loans.X
    for model, entry in result.contenders.items():
        saved = result.fitted[model].pipeline.predict_proba(frame)[:, 1]
        np.testing.assert_allclose(entry.model.raw(X), saved, rtol=0, atol=1e-9)
        assert result.probabilities[model].mean() == pytest.approx(
            result.test.loans.y.mean(), rel=0.1
        )
    pipeline = result.fitted["knn"].pipeline
    knn, queries = pipeline[-1], result.fitted["knn"].encoding.apply(X)
    stock = KNeighborsClassifier(knn.n_neighbors).fit(knn.X_, knn.y_)
    untied = np.diff(stock.kneighbors(queries, knn.n_neighbors + 1)[0])[:, -1] > 1e-9
    assert untied.mean() > 0.5
    served = result.contenders["knn"].model.raw(X)
    np.testing.assert_allclose(
        served[untied], stock.predict_proba(queries[untied])[:, 1], atol=1e-9
    )


@pytest.mark.parametrize("name", TARGETS)
def test_an_honest_table_loses_nothing_as_a_leak_and_few_are_referred(name):
    result = run(name, TARGETS[name])
    assert not withheld(result, "leak")
    assert not result.audit.segments
    assert result.tested.referred.mean() < (0.12 if name == "hmeq.csv" else 0.05)


def test_the_loan_papers_table_loses_its_prices_and_its_leaking_rows():
    result = run("loan_default.csv.gz", "Status")
    assert withheld(result, "leak") >= {
        "rate_of_interest",
        "Interest_rate_spread",
        "Upfront_charges",
    }
    assert withheld(result, "protected") == {"Gender", "age"}
    assert set(result.audit.schema.names) >= {"income", "LTV", "dtir1"}
    assert (
        "EQUI"
        not in result.book.closed.sheet.table["credit_type"].take(result.audit.rows).to_pylist()
    )
    assert 0.80 < aucs(result)[0] < 0.85


def test_a_raw_export_loses_all_that_was_filled_in_later():
    result = run(
        "lending_club_raw.csv", "loan_status", bad="Charged Off", good="Fully Paid", only=[]
    )
    later = (
        "total_pymnt",
        "total_rec_",
        "out_",
        "last_",
        "next_",
        "recover",
        "collection_",
        "hardship",
        "pymnt_",
    )
    later += ("settlement", "debt_settlement", "deferral", "payment_plan", "orig_projected")
    assert not [name for name in result.audit.schema.names if name.startswith(later)]
    assert set(result.audit.schema.names) >= {"loan_amnt", "annual_inc", "dti", "fico_range_low"}
    assert max(aucs(result)) < 0.80


def test_a_workbook_with_two_headers_gives_the_same_probabilities_as_its_csv():
    first, second = (
        run(name, "default payment next month") for name in ("taiwan.xls", "taiwan.csv.gz")
    )
    assert (first.probabilities["boosted"] == second.probabilities["boosted"]).all()


def test_decimal_commas_are_read_as_numbers():
    fields = {field.name: field for field in run("bankloan.csv", "default").audit.schema.fields}
    assert [fields[name].kind for name in ("debtinc", "creddebt", "othdebt")] == ["number"] * 3
    assert fields["debtinc"].seen.high < 100


def test_the_loan_papers_untuned_figures_are_met_to_a_point_of_f1():
    sheet = read_table(public("credit/loan_default.csv.gz"), Settings(target="Status").read_options)
    for result in reproduce_loan_paper(sheet, tuned=False, progress=lambda step: None):
        assert result["ours"]["f1"] == pytest.approx(result["paper"]["f1"], abs=0.01)
        assert result["audited"]["auc"] < 0.85


@pytest.mark.parametrize("name", ["hmeq.csv", "german.csv", "lending_club_applications.csv.gz"])
def test_exports_give_the_served_answer_on_every_test_row_and_split(name, postgres, tmp_path):
    settings = Settings(target=TARGETS[name], only=["scorecard", "boosted", "blend", "forest"])
    trained = pipeline.train(read_sources(settings, public(f"credit/{name}")), settings)
    loaded, schema = LoadedVersion(trained.version, None, {}), trained.version.schema
    sheet = trained.run.test.sheet
    parsed = schema.parse(sheet)
    # Categories go in as they are. Other text, such as "36 months", is the sender's to parse.
    columns = {
        field.name: sheet.column(field.name).text.to_pylist()
        if field.kind == "category"
        else [
            None if np.isnan(v := field.parse(cell)) else int(v) if field.kind == "date" else v
            for cell in sheet.column(field.name).text.to_pylist()
        ]
        for field in schema.fields
    }
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    for model in settings.only:
        served = loaded.decider(model).decide(parsed).records()
        for engine in ENGINES:
            file, cases = exported(loaded, model, engine, tmp_path)
            assert_agree(engine, evaluate(engine, file, schema, rows, postgres), served)
            found = evaluate(engine, file, schema, [case["inputs"] for case in cases], postgres)
            assert_agree(engine, found, [case["expected"] for case in cases])


@pytest.mark.parametrize(
    ("name", "told"),
    [
        *((f"credit/{name}", {"target": target}) for name, target in TARGETS.items()),
        ("credit/bankloan.csv", {"target": "default"}),
        ("credit/loan_default.csv.gz", {"target": "Status"}),
        ("credit/lending_club_dated.csv", LENDING_CLUB),
        ("credit/lending_club_raw.csv", LENDING_CLUB),
        ("linked/home_credit/application.parquet", {"target": "target"}),
    ],
)
def test_every_declines_reasons_are_true(name, told):
    settings = Settings(**told, search="none", only=["boosted", "scorecard"])
    trained = pipeline.train(read_sources(settings, public(name)), settings)
    applicants = read_table(public(name), settings.read_options)
    applicants = applicants.take(np.random.default_rng(0).permutation(len(applicants))[:4000])
    for model in settings.only:
        decider = LoadedVersion(trained.version, None, {}).decider(model)
        assert assert_reasons_are_true(decider, applicants) > 50


def test_outcomes_from_a_real_tape_agree_with_pandas():
    table = public("linked/card_approval/applications.csv.gz")
    history = public("linked/card_approval/history.csv.gz")
    names = {"id": "ID", "as_of": "MONTHS_BALANCE"}
    options = {"history": str(history), "horizon": 12, "tape": names, "default_when": "STATUS >= 2"}
    settings = Settings.of(options | {"search": "none", "only": "scorecard"}, None)
    trained = pipeline.train(read_sources(settings, table), settings)

    tape = pd.read_csv(history, dtype={"ID": str, "STATUS": str})
    age = tape.MONTHS_BALANCE - tape.groupby("ID").MONTHS_BALANCE.transform("min")
    is_bad = (tape.STATUS.isin(list("2345")) & (age <= 12)).groupby(tape.ID).any()
    is_judged = is_bad | (age.groupby(tape.ID).max() >= 12)
    closed = trained.run.book.closed
    found = dict(zip(closed.sheet.column("ID").text.to_pylist(), closed.y, strict=True))
    assert found == is_bad[is_judged].astype(int).to_dict()
    assert set(trained.version.schema.names) < set(pd.read_csv(table, nrows=0).columns[1:])
