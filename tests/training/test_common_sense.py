"""What a model must get right with no flags at all."""

import json

import numpy as np
import pytest

import loanscore
from loanscore.errors import InvalidSetting
from loanscore.registry import promotion
from loanscore.registry.declarations import live_declarations
from loanscore.registry.registry import Registry
from loanscore.tables.typed import from_frame
from loanscore.words.loading import load_vocabulary
from loanscore_training.data.simulation import TARGET
from loanscore_training.inheritance import inherit
from loanscore_training.settings import Settings
from tests.books import audited, gaps_are_safest, records, run_on, small_book, train_on
from tests.running import loanscore as command

pytestmark = pytest.mark.long

BOUND = ["boosted", "scorecard", "blend"]
ROWS = 5000


def lenders_book(seed):
    random = np.random.default_rng(seed)
    late, bands = random.poisson(0.7, ROWS), random.integers(0, 4, ROWS)
    months = np.where(random.random(ROWS) < 0.5, np.nan, random.integers(1, 80, ROWS))
    no_file, silent, middle = (
        random.random(ROWS) < 0.05,
        random.random(ROWS) < 0.1,
        random.normal(size=ROWS),
    )
    states = np.where(
        random.random(ROWS) < 0.01, random.integers(5, 40, ROWS), random.integers(0, 5, ROWS)
    )
    risk = (
        np.where(no_file, 3, 0.8 * late)
        - silent
        + np.nan_to_num(1 - months / 60)
        + 0.6 * middle**2
        - 0.3 * bands
    )
    book = small_book(ROWS, extra=risk - 1.5 + (states == 0) - 2 * (states > 4), seed=seed)
    return book.assign(
        delinquencies=np.where(no_file, -9, np.where(silent, np.nan, late)),
        mths_since_last_delinq=months,
        x1=middle,
        savings=np.array(["< 100", "100-499", "500-999", "1000+"])[bands],
        area=[f"area {chr(65 + n)}{chr(97 + n % 7)}" for n in states],
        utilisation=book.utilisation.mask(book.index % 500 == 7),
    )


@pytest.fixture(scope="module")
def defended(tmp_path_factory):
    return train_on(
        lenders_book(1), tmp_path_factory.mktemp("sense") / "models", id=None, only=[*BOUND, "knn"]
    )


@pytest.fixture(scope="module")
def version(defended):
    return loanscore.load(defended.path)


@pytest.fixture(scope="module")
def later():
    return lenders_book(2)[:1500]


def directions(frame, **settings):
    return {d.column: d.direction for d in audited(frame, **settings).directions}


def test_inputs_get_the_direction_that_the_trade_or_the_rows_give(defended):
    summary = defended.version.summary
    assert {d.column: d.direction for d in summary.directions} == {
        "income": "lowers",
        "amount": "raises",
        "utilisation": "raises",
        "delinquencies": "raises",
        "mths_since_last_delinq": "lowers",
        "x1": "free",
        "savings": "lowers",
    }
    assert summary.directions_cost.unbound == pytest.approx(
        summary.directions_cost.champion, abs=0.03
    )
    assert defended.version.champion in BOUND


def test_the_trade_wins_over_noise_but_not_over_evidence():
    book, random = small_book(), np.random.default_rng(0)
    noise = {f"inquiries_{n}": random.poisson(2, len(book)) for n in range(6)}
    found = directions(book.assign(**noise, income=300_000 - book.income))
    assert {found[name] for name in noise} == {"raises"}
    assert found["income"] == "raises"


def test_directions_can_be_lifted():
    assert directions(small_book(), directions={"income": "free"})["income"] == "free"
    assert directions(small_book(), no_directions=True, directions={"amount": "raises"}) == {
        "amount": "raises"
    }


def test_only_a_declared_direction_bars_one_of_the_papers_models():
    assert run_on(small_book(600), only=["knn", "scorecard"], champion="knn").champion == "knn"
    assert run_on(small_book(600), only=["knn"], directions={"income": "free"}).champion == "knn"


@pytest.mark.parametrize("model", BOUND)
@pytest.mark.parametrize(
    ("name", "worse"),
    [
        ("income", np.arange(120_000, 15_000, -1500)),
        ("delinquencies", range(7)),
        ("mths_since_last_delinq", range(80, 0, -3)),
        ("savings", ["1000+", "500-999", "100-499", "< 100"]),
    ],
)
def test_a_worse_value_never_lowers_the_risk(version, later, model, name, worse):
    risks = [
        version.score(later[:100].assign(**{name: value}), model).probability for value in worse
    ]
    assert np.diff(risks, axis=0).min() >= -1e-12
    assert (risks[-1] > risks[0]).mean() > 0.9


@pytest.mark.parametrize("model", BOUND)
def test_a_code_and_a_gap_keep_their_own_risk(version, later, model):
    no_file, none, gap = (
        version.score(later.assign(delinquencies=v), model).probability.mean()
        for v in (-9, 0, np.nan)
    )
    assert no_file > 2 * none > 2 * 0.6 * gap


@pytest.mark.parametrize("model", BOUND)
def test_no_reason_runs_against_a_direction(version, later, model):
    codes = {
        reason["code"]
        for reasons in version.score(later, model, reasons=True).reasons
        for reason in reasons
    }
    assert {"INCOME_LOW", "DELINQUENCIES_HIGH", "DELINQUENCIES_SPECIAL"} <= codes
    assert not codes & {"INCOME_HIGH", "DELINQUENCIES_LOW", "UTILISATION_LOW", "AMOUNT_LOW"}


def test_a_scorecards_points_run_one_way_over_bins_of_some_size():
    card = loanscore.train(small_book(), TARGET, search="none", only="scorecard").scorecard
    income = card[(card.input == "income") & (card.bin != "(empty)")]
    assert (np.diff(income.points) >= 0).all()
    assert income.points.nunique() > 3
    assert income.loans.min() >= 0.02 * income.loans.sum()


@pytest.mark.parametrize("model", [*BOUND, "knn"])
def test_an_approval_with_a_gap_holds_for_every_ordinary_value(version, later, model):
    emptied = version.score(later.assign(delinquencies=np.nan), model)
    usual = [
        version.score(later.assign(delinquencies=v), model).decision != "decline"
        for v in (0, 1, 2, 3)
    ]
    approved = emptied.decision == "approve"
    assert np.all(usual, axis=0)[approved].all()
    assert approved.any()
    held = emptied[(emptied.decision == "refer") & later.utilisation.notna()].warnings
    assert model == "knn" or "might have been declined" in str(held.iloc[0])


def test_the_report_counts_declines_that_a_change_would_approve(defended):
    summary, page = defended.version.summary, (defended.path / "report.html").read_text()
    assert summary.gaming.by_worsening == 0 < summary.gaming.declines
    assert [gap.column for gap in summary.gaps_that_mean_never] == ["mths_since_last_delinq"]
    assert f"emptied</td><td>{summary.gaming.by_emptying:.1%}" in page


def test_a_gap_that_means_never_refers_nobody_and_a_seldom_one_everybody(version, later):
    sound = later.dropna(subset=["delinquencies", "utilisation"]).assign(area="area Bb")
    assert (
        version.score(sound.assign(mths_since_last_delinq=np.nan)).decision == "refer"
    ).mean() < 0.01
    assert set(version.score(sound.assign(utilisation=np.nan)).decision) == {"refer"}


def test_an_unknown_category_never_helps(version, later):
    declined = later[version.score(later).decision == "decline"]
    assert "approve" not in set(version.score(declined.assign(area="asdf")).decision)
    assert "approve" in set(version.score(later.assign(area="asdf")).decision)


@pytest.mark.parametrize(
    ("name", "times"), [("income", 0), ("income", 1000), ("amount", 1000), ("amount", 0.001)]
)
def test_an_absurd_value_is_referred(version, later, name, times):
    assert set(version.score(later.assign(**{name: later[name] * times})).decision) == {"refer"}


def test_fields_declare_ranges_and_gaps_that_mean_none(tmp_path):
    fields = {
        "income": {"min": 20_000, "label": "yearly pay"},
        "utilisation": {"empty": "none", "max": 500},
    }
    version = loanscore.load(
        train_on(small_book(), tmp_path / "models", id=None, fields=fields).path
    )
    application = records(small_book())[0]
    changes = [{"income": 19_999}, {"income": 20_000}, {"utilisation": None}, {"utilisation": 400}]
    assert [version.predict(application | c)["decision"] == "refer" for c in changes] == [
        True,
        False,
        False,
        False,
    ]


def test_the_stand_in_cutoff_declines_as_many_as_defaulted(version, later):
    scored = version.score(later)
    assert (scored.probability >= scored.cutoff).mean() == pytest.approx(
        later.defaulted.mean(), abs=0.03
    )


def test_a_reason_has_the_trades_wording_and_a_code_of_its_own(tmp_path):
    book = small_book().rename(columns={"amount": "debt, €", "utilisation": "debt, %"})
    version = loanscore.load(train_on(book, tmp_path / "models", id=None).path)
    reasons = version.predict({"income": 18_000, "debt, €": 29_000, "debt, %": 99, "home": "own"})[
        "reasons"
    ]
    assert len({reason["code"] for reason in reasons}) == len(reasons) >= 3
    assert "Income insufficient for amount of credit requested" in [
        reason["text"] for reason in reasons
    ]


def test_a_version_that_its_report_rejects_waits_for_promote(tmp_path):
    book = small_book(400)
    book.assign(defaulted=np.arange(400) % 3 // 2).to_csv(tmp_path / "noise.csv", index=False)
    said = command(
        "train",
        tmp_path / "noise.csv",
        "--target",
        "defaulted",
        "--only",
        "scorecard",
        models=tmp_path / "m",
    ).stdout
    assert "It is not live. The test cannot tell the champion from chance" in said
    assert not Registry(tmp_path / "m").promotions().live


CONFIG = """
required = ["income"]
exclude = ["home"]
keep = ["grade"]
directions = { amount = "raises", gone = "lowers" }
fields = { income = { min = 9000 } }
business = { amount = "amount", margin = 0.2, loss_given_default = 0.6 }
scale = { score = 700 }
reasons = { income = { low = "Too little pay" } }
"""


def test_next_months_training_inherits_what_the_lender_declared(tmp_path):
    models, book = tmp_path / "models", small_book().assign(grade=np.arange(2000) % 5)
    book.assign(gone=np.arange(2000) % 7).to_csv(tmp_path / "june.csv", index=False)
    book[200:].to_csv(tmp_path / "july.csv", index=False)
    (tmp_path / "lender.toml").write_text(CONFIG)

    def train(month, *options):
        options = ["--target", "defaulted", "--only", "scorecard", "--json", *options]
        return json.loads(
            command("train", tmp_path / f"{month}.csv", *options, models=models).stdout
        )

    june, july, fresh = (
        train("june", "--config", tmp_path / "lender.toml"),
        train("july"),
        train("july", "--fresh"),
    )
    for name in ("required", "exclude", "fields", "business", "scale"):
        assert july["settings"][name] == june["settings"][name] != fresh["settings"][name]
    assert (july["settings"]["directions"], july["settings"]["keep"]) == ({"amount": "raises"}, [])
    assert len(july["inherited"]) == 7
    registry = Registry(models)
    with pytest.raises(InvalidSetting, match="home"):
        promotion.promote(registry, fresh["version"])
    assert (
        promotion.promote(registry, july["version"]).live.strategy.cutoff
        == july["models"]["scorecard"]["cutoff"]
    )
    with pytest.raises(
        InvalidSetting, match=r"drops.*directions: amount.*required: income.*business"
    ):
        promotion.promote(registry, train("july", "--fresh", "--exclude", "home")["version"])
    promotion.promote(registry, july["version"], cutoff=0.5)
    assert promotion.promote(registry, train("july")["version"]).live.strategy.cutoff == 0.5
    own = train("june", "--config", tmp_path / "lender.toml")
    promoted = promotion.promote(registry, own["version"], accept_new_inputs=True)
    assert promoted.live.strategy.cutoff == own["models"]["scorecard"]["cutoff"]


@pytest.mark.parametrize(
    ("name", "direction"),
    [
        ("cuota_ingreso", "raises"),
        ("income_after_debt", "lowers"),
        ("dias_desde_ultimo_atraso", "lowers"),
        ("Monate_seit_letzter_Mahnung", "lowers"),
        ("no_of_delinquencies", "raises"),
        ("months_without_arrears", None),
        ("credit_score_drop", None),
        ("收入负债比", None),
    ],
)
def test_a_name_is_read_whole_for_its_direction(name, direction):
    known = load_vocabulary().known_input(name)
    assert (known and known.direction) == direction


def test_odd_columns_give_no_odd_approval_or_reason(tmp_path):
    random = np.random.default_rng(3)
    days, score = (
        random.integers(30, 6000, 3000),
        random.normal(680, 60, 3000).clip(300, 850).round(),
    )
    rent = np.where(random.random(3000) < 0.3, 0, random.integers(200, 2000, 3000))
    car = random.choice(["Y", "N"], 3000)
    book = small_book(3000, extra=1 - days / 2000 + (680 - score) / 60 + rent / 2000).assign(
        days_employed=-days,
        credit_score=np.where(np.arange(3000) % 200, score, 9999),
        rent=rent,
        has_car=car,
        car_value=np.where(car == "N", np.nan, random.integers(1000, 9000, 3000)),
    )
    trained = train_on(book, tmp_path / "models", id=None)
    version, sample = loanscore.load(trained.path), book[1:200]
    assert [n.column for n in trained.version.summary.gaps_that_mean_never] == ["car_value"]
    assert (version.score(sample.assign(rent=0)).decision == "refer").mean() < 0.05
    for change in ({"credit_score": 9999}, {"credit_score": 950}, {"rent": 1.2}):
        assert set(version.score(sample.assign(**change)).decision) == {"refer"}
    answer = version.predict(records(sample)[0] | {"days_employed": -40, "credit_score": 520})
    assert "Length of employment" in [reason["text"] for reason in answer["reasons"]]


def test_a_declaration_outlasts_a_table_without_its_column_and_a_change_beside_it(tmp_path):
    models, book = tmp_path / "models", small_book()
    train_on(book, models, id=None, exclude=["home"], fields={"income": {"min": 9000}})
    registry = Registry(models)

    def inherited(table, **settings):
        given = Settings(target="defaulted", **settings)
        return inherit(given, live_declarations(registry), from_frame(table))[0]

    income = inherited(book, fields={"Income": {"max": 500_000}}).fields["Income"]
    assert (income.min, income.max) == (9000, 500_000)
    without = train_on(book.drop(columns="home"), models, id=None).version.name
    promotion.promote(registry, without, accept_new_inputs=True)
    assert inherited(book).exclude == ("home",)


@pytest.mark.parametrize("model", ["scorecard", "boosted"])
def test_a_clean_record_is_no_reason_though_a_gap_scores_better(model, tmp_path):
    version = loanscore.load(train_on(gaps_are_safest(), tmp_path, id=None, only=[model]).path)
    applicants = small_book(300, seed=3).assign(arrears=0)
    assert (version.explain(applicants).arrears < -1).any()
    named = [r["code"] for own in version.score(applicants, reasons=True).reasons for r in own]
    assert "ARREARS_HIGH" not in named
    worse = version.score(applicants.assign(arrears=3), reasons=True)
    assert (worse.reason_1_code == "ARREARS_HIGH").mean() > 0.5


def test_no_debt_and_long_service_are_ordinary(tmp_path):
    random = np.random.default_rng(0)
    years, debt = random.exponential(8, ROWS).round(), random.gamma(6, 4, ROWS).round(1)
    debt[:4] = 0
    book = small_book(ROWS, extra=debt / 20 - years / 20 - 1).assign(
        dti=debt, employment_length=[f"{n:.0f} years" if n < 10 else "10+ years" for n in years]
    )
    version = loanscore.load(train_on(book, tmp_path / "models", id=None).path)

    def warned(**changes):
        return [w["feature"] for w in version.predict(records(book)[9] | changes)["warnings"]]

    assert warned(dti=0, employment_length=35) == []
    assert warned(dti=-5, employment_length=300) == ["dti", "employment_length"]
