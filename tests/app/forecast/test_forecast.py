"""Forecasts, held to a calculation that follows one loan and one month at a time."""

import json
import math
import shutil
from collections import Counter
from dataclasses import replace

import pandas as pd
import pytest
from scipy.optimize import brentq

from loanscore.errors import InvalidSetting, LoanscoreError
from loanscore.lifetime.curve import LifeCurve
from loanscore.lifetime.economy import Economy, Effect, Weights
from loanscore.lifetime.scenario import Scenario, constant_multiple, read_scenario
from loanscore.lifetime.series import Series
from loanscore.registry.promotion import promote
from loanscore.registry.registry import Registry
from loanscore.registry.storage import load_version, save_version
from loanscore.tables.sheet import ReadOptions
from loanscore_app.forecast import open_loans
from loanscore_app.forecast.forecast import project
from tests.app.loan_book import SAFE, loan_book
from tests.books import small_book
from tests.running import Server, loanscore

NOW = pd.Period("2026-06")
LOST = 0.6
STRATEGY = """
cutoff = 0.99
amount = "amount"
loss_given_default = 0.6
grades = [{ name = "A", below = 0.1 }, { name = "B" }]
"""
CURVE = LifeCurve(
    default=[[-5 + math.log(age) - age / 15, 1 - age / 100, 0.0, 0.0] for age in range(1, 41)],
    repayment=[[-5 + age / 40, -0.2, 0.0, 0.0] for age in range(1, 41)],
    oldest_age=40,
    usual_term=36,
)
HISTORY = pd.period_range("2020-01", NOW, freq="M")
JOBLESS = {month: 5 + math.sin(place / 7) for place, month in enumerate(HISTORY)}
PRICES = {month: 100 + place / 2 for place, month in enumerate(HISTORY)}


def effect(history, **parts):
    series = Series(first_month=HISTORY[0].ordinal, values=list(history.values()))
    return Effect(history=series, levels_seen=(4, 6), changes_seen=(-9, 9), **parts)


ECONOMY = Economy(
    effects={
        "jobless": effect(
            JOBLESS, in_logs=False, default=Weights(level=0.1), repayment=Weights(level=-0.05)
        ),
        "house_prices": effect(
            PRICES, in_logs=True, default=Weights(change=-1.5), repayment=Weights()
        ),
    },
    default_centre=[0.5, 0.45],
    repayment_centre=[-0.25],
)


def month_by_month(loan, multiples=lambda loan, month: (1, 1), times=lambda month: 1):
    """Each coming month's chance of default and expected loss, for a horizon of 12 months."""
    risk = math.log(loan.probability / (1 - loan.probability))

    def chances(age, scale, of_default=1, of_repayment=1):
        default, repayment = CURVE.default[min(age, 40) - 1], CURVE.repayment[min(age, 40) - 1]
        default = scale * of_default * math.exp(default[0] + default[1] * risk)
        repayment = of_repayment * math.exp(repayment[0] + repayment[1] * risk)
        return default / (1 + default + repayment), repayment / (1 + default + repayment)

    def excess_in_a_year(scale):
        lasting, total = 1, 0
        for age in range(1, 13):
            default, repayment = chances(age, scale)
            total += lasting * default
            lasting *= 1 - default - repayment
        return total - loan.probability

    scale = brentq(excess_in_a_year, 0, 1e3)
    growth, left = 1 + loan.rate / 12, loan.term - loan.age
    lasting = 1
    for ahead in range(1, left + 1):
        month = NOW + ahead
        owed = loan.balance * (growth**left - growth ** (ahead - 1)) / (growth**left - 1)
        default, repayment = chances(loan.age + ahead, scale, *multiples(loan, month))
        default *= times(month)
        yield str(month), lasting * default, lasting * default * owed * LOST
        lasting *= 1 - default - repayment


def by_hand(loans, **scenario):
    rows = [
        (loan.grade, str(NOW - loan.age), *month)
        for loan in loans.itertuples()
        for month in month_by_month(loan, **scenario)
    ]
    return pd.DataFrame(rows, columns=["grade", "vintage", "month", "defaults", "loss"])


def assert_agrees(forecast, expected):
    in_a_year = expected[expected.month <= str(NOW + 12)]
    for figure in ("defaults", "loss"):
        for period, rows in (("lifetime", expected), ("twelve_months", in_a_year)):
            assert forecast[period][figure] == pytest.approx(rows[figure].sum(), abs=1e-4)
            for key in ("grade", "vintage"):
                got = {part[key]: part[period][figure] for part in forecast[f"by_{key}"]}
                assert got == pytest.approx(rows.groupby(key)[figure].sum().to_dict(), abs=1e-4)
        got = {month["month"]: month[figure] for month in forecast["by_month"]}
        assert got == pytest.approx(expected.groupby("month")[figure].sum().to_dict(), abs=1e-4)


@pytest.fixture(scope="module")
def registry(small_registry, tmp_path_factory):
    """The live version has a curve and an economy. The one before it has neither."""
    models = shutil.copytree(small_registry, tmp_path_factory.mktemp("forecast") / "models")
    registry = Registry(models)
    plain = load_version(registry.folder(registry.live().version))
    settings = plain.summary.settings.model_copy(update={"horizon": 12, "months": "months"})
    summary = replace(plain.summary, settings=settings)
    name = plain.name[:-1] + ("0" if plain.name[-1] != "0" else "1")
    learnt = replace(plain, name=name, summary=summary, life_curve=CURVE, economy=ECONOMY)
    save_version(learnt, registry, lambda _: None)
    (file := models / "strategy.toml").write_text(STRATEGY)
    promote(registry, name, strategy_file=file)
    return models, plain.name


@pytest.fixture
def models(registry, tmp_path):
    return shutil.copytree(registry[0], tmp_path / "models")


@pytest.fixture
def book(models, tmp_path):
    with loan_book(models, f"sqlite:///{tmp_path}/log.sqlite") as book:
        yield book


def lend(book, count=24):
    """Loans of many ages, terms and rates, with balances that are off their schedules."""
    applications = small_book(count, seed=5).drop(columns="defaulted")
    loans = pd.DataFrame(book.decide("2020-01-01", applications))
    place = loans.index
    loans = loans[["decision_id", "probability", "grade"]].assign(
        term=24 + 12 * (place % 4), age=place * 5 % 22, rate=0.05 + place / 200, balance=900 + place
    )
    tape = loans.drop(columns=["probability", "grade", "age"]).assign(
        as_of=str(NOW), booked_on=[f"{NOW - age}-09" for age in loans.age], status="open"
    )
    assert book.load(tape)["recorded"] == count
    return loans


def one_loan(book, *rows, **terms):
    """Each row is a month's own figures. The loan was booked in January 2026."""
    (answer,) = book.decide("2020-01-01", pd.DataFrame([SAFE]))
    usual = {"decision_id": answer["decision_id"], "booked_on": "2026-01-09", "as_of": str(NOW)}
    usual |= {"term": 36, "rate": 0.12, "balance": 1000, "status": "open", "days_past_due": 0}
    assert book.load([usual | terms | row for row in rows or [{}]])["rejected"] == []
    return answer


def forecast_of(book, scenario=None):
    """`scenario` is a multiple, or the text of a file."""
    served = book.lender.served

    def scenario_after(as_of):
        if not isinstance(scenario, str):
            return Scenario() if scenario is None else constant_multiple(scenario)
        (file := served.registry.root / "scenario.csv").write_text(scenario)
        return read_scenario(file, ReadOptions(), as_of=as_of)

    parts = {"live": served.live, "version_of": served.version, "scenario_after": scenario_after}
    return project(book.database, **parts).summary()


def told(forecast):
    return " ".join(forecast["notes"])


def test_each_loan_goes_on_from_its_own_age_and_balance(models, new_log, monkeypatch):
    monkeypatch.setattr(open_loans, "_LOANS_AT_ONCE", 7)
    with loan_book(models, new_log()) as book:
        loans = lend(book)
        forecast = forecast_of(book)
    expected = by_hand(loans)
    assert_agrees(forecast, expected)
    assert (forecast["as_of"], forecast["balance"]) == (str(NOW), loans.balance.sum())
    assert {part["grade"]: part["loans"] for part in forecast["by_grade"]} == Counter(loans.grade)

    age = pd.PeriodIndex(expected.month, freq="M") - pd.PeriodIndex(expected.vintage, freq="M")
    unseen = expected.defaults[[one.n > 40 for one in age]].sum() / expected.defaults.sum()
    assert forecast["lifetime"]["assumed_share"] == pytest.approx(unseen, abs=1e-4)
    assert f"{unseen:.1%} come at ages that training did not see" in told(forecast)
    assert forecast["twelve_months"]["assumed_share"] == 0


def test_a_multiple_scales_each_months_chance_of_default(book):
    loans = lend(book)
    assert_agrees(forecast_of(book, 1.5), by_hand(loans, times=lambda _: 1.5))

    forecast = forecast_of(book, "month,Multiplier\n3,2\n5,3\n")
    steps = {NOW + 1: 1, NOW + 2: 1, NOW + 3: 2, NOW + 4: 2.5}
    assert_agrees(forecast, by_hand(loans, times=lambda month: steps.get(month, 3)))
    assert "Before 2026-09, the multiple is 1. After 2026-11" in told(forecast)
    assert forecast_of(book, 100)["lifetime"]["defaults"] <= len(loans)


def test_a_scenario_that_lies_wholly_in_the_past_is_refused(book):
    lend(book)
    with pytest.raises(InvalidSetting, match="ends in 2015-06, and the forecast begins in 2026-07"):
        forecast_of(book, "date,multiple\n2015-01,2\n2015-06,3\n")


def test_a_path_that_starts_late_and_ends_early_is_joined_up_and_held(book):
    loans = lend(book)
    forecast = forecast_of(
        book, "date,Jobless,House Prices,gdp\n2026-08,7,130,1\n2026-10,9,120,2\n"
    )
    jobless = JOBLESS | {NOW + 1: (JOBLESS[NOW] + 7) / 2, NOW + 2: 7, NOW + 3: 8}
    prices = PRICES | {NOW + 1: (PRICES[NOW] + 130) / 2, NOW + 2: 130, NOW + 3: 125}

    def multiples(loan, month):
        booked, level = NOW - loan.age, jobless.get(month, 9)
        rise = math.log(prices.get(month, 120) / prices[booked])
        centre = 0.5 if month == booked + 1 else 0.45
        return math.exp(0.1 * level - 1.5 * rise - centre), math.exp(0.25 - 0.05 * level)

    assert_agrees(forecast, by_hand(loans, multiples=multiples))
    for words in (
        "A straight line is assumed",
        "After 2026-10, jobless is assumed to stay at 9.",
        "learnt gdp, which changes nothing",
        "beyond all that training saw",
        "house_prices jumps from 138.5 to 130",
    ):
        assert words in told(forecast)


@pytest.mark.parametrize(
    ("scenario", "fault"),
    [
        ("date,gdp\n2026-07,1\n", "'gdp', which no version.*may have: jobless, house_prices"),
        ("date,jobles,house_prices\n2026-07,6,140\n", "nearest name is 'jobless'"),
        ("date,jobless\n2026-07,0.08\n", "same units"),
        ("date,house_prices\n2026-07,140\n2026-08,-3\n", "same units"),
        ("date,multiple\n2026-07,-1\n", "from 0 to 100"),
        (math.nan, "from 0 to 100"),
    ],
)
def test_a_scenario_that_would_mislead_is_refused(book, scenario, fault):
    one_loan(book)
    with pytest.raises(LoanscoreError, match=fault):
        forecast_of(book, scenario)


def test_loans_that_cannot_be_forecast_are_shown_apart(book):
    lend(book)
    before = forecast_of(book)
    one_loan(book, days_past_due=120, balance=1100)
    one_loan(book, {"as_of": "2026-05", "days_past_due": 90}, {}, balance=1200)
    one_loan(book, as_of="2026-03", balance=1300)
    one_loan(book, term=5, balance=1400)
    one_loan(book, as_of="2036-06", balance=100)
    one_loan(book, status="repaid", balance=0)
    forecast = forecast_of(book)
    assert forecast["lifetime"] == before["lifetime"]
    assert (forecast["as_of"], forecast["open_loans"]) == (str(NOW), before["loans"] + 5)
    balances = {why: part["balance"] for why, part in forecast["apart"].items()}
    assert balances == {"in_default": 1100, "cured": 1200, "dropped": 1300, "past_term": 1500}
    assert forecast["apart"]["in_default"]["loss_if_all_default"] == 660

    one_loan(book, days_past_due=45, balance=1500)
    one_loan(book, as_of="2026-05")
    forecast = forecast_of(book)
    assert (forecast["loans"], forecast["in_arrears"]["balance"]) == (before["loans"] + 2, 1500)
    assert "1 (owing 1,000) were last shown in another month" in told(forecast)


def test_a_tape_of_months_on_book_drops_no_loan(book):
    for months in (1, 20):
        one_loan(book, as_of=months, booked_on=None)
    assert forecast_of(book)["loans"] == 2


@pytest.mark.parametrize(
    ("gap", "stand_in", "words"),
    [
        ({"term": None}, {"term": 36}, "have no term"),
        ({"rate": None}, {"rate": 1e-7}, "have no rate"),
        (
            {"balance": None},
            {"balance": 5000 * (1.01**36 - 1.01**5) / (1.01**36 - 1)},
            "no balance",
        ),
    ],
)
def test_what_the_tape_does_not_say_is_assumed_and_told(book, gap, stand_in, words):
    answer = one_loan(book, **gap)
    loan = answer | {"term": 36, "age": 5, "rate": 0.12, "balance": 1000} | stand_in
    forecast = forecast_of(book)
    assert_agrees(forecast, by_hand(pd.DataFrame([loan])))
    assert words in told(forecast)
    assert forecast["lifetime"]["assumed_share"] == 1


def test_real_losses_are_a_share_of_the_balance_at_default(book):
    one_loan(book)
    written_off = {"status": "written off", "balance": 0}
    in_default = {"as_of": "2026-04", "days_past_due": 90}
    one_loan(book, {"as_of": "2026-05", "balance": 2000}, written_off | {"loss": 1500})
    one_loan(book, in_default, {"as_of": "2026-05", "balance": 700}, written_off | {"loss": 700})
    one_loan(book, in_default, {"status": "repaid", "balance": 0})
    one_loan(book, in_default, written_off)
    one_loan(book, in_default, {"days_past_due": 150, "loss": 5})
    expected = {"assumed": LOST, "source": "strategy", "observed": 0.55, "observed_loans": 3}
    assert forecast_of(book)["loss_given_default"] == expected

    (file := book.lender.registry.root / "strategy.toml").write_text("cutoff = 0.99")
    book.lender.promote(strategy_file=file)
    assert forecast_of(book)["loss_given_default"] == expected | {"assumed": 0.55, "source": "tape"}


def test_a_version_borrows_only_what_it_lacks_from_the_live_one(book, registry):
    lender, plain = book.lender, registry[1]
    learnt = lender.served.live.version.name
    (file := lender.registry.root / "strategy.toml").write_text("cutoff = 0.99")
    lender.promote(plain, strategy_file=file)
    answer = one_loan(book, as_of="2026-01")
    path = "date,jobless\n2026-02,9\n"

    alone = forecast_of(book)
    assert alone["lifetime"]["defaults"] == pytest.approx(answer["probability"])
    assert alone["lifetime"]["loss"] is None
    assert "spread evenly over the term" in told(alone)
    with pytest.raises(LoanscoreError, match="no version in use has learnt the economy"):
        forecast_of(book, path)

    lender.promote(learnt)
    borrowing = forecast_of(book)
    assert borrowing["lifetime"]["defaults"] == pytest.approx(answer["probability"])
    assert borrowing["by_month"][0]["defaults"] < alone["by_month"][0]["defaults"] / 2
    stressed = forecast_of(book, path)
    assert stressed["lifetime"]["defaults"] > 1.2 * answer["probability"]
    assert "not learnt the economy, so the live version's stands in" in told(stressed)


def test_the_loans_of_a_deleted_version_are_still_forecast(book, registry, models):
    learnt = book.lender.served.live.version.name
    book.lender.promote(registry[1])
    one_loan(book)
    book.lender.promote(learnt)
    shutil.rmtree(models / registry[1])
    done = loanscore("forecast", "--models", models, database_url=book.database.name)
    assert "cannot be read, so the live version's curve and horizon stand in" in done.stdout


def test_the_command_its_table_and_the_route_agree_and_are_recorded(book, models, tmp_path):
    expected = by_hand(lend(book), times=lambda _: 2)
    out, url = tmp_path / "forecast.parquet", book.database.name
    options = ("--scenario", "2", "-o", out, "--json", "--models", models)
    forecast = json.loads(loanscore("forecast", *options, database_url=url).stdout)
    assert_agrees(forecast, expected)
    keys = ["grade", "vintage", "month"]
    written = pd.read_parquet(out).set_index(keys).loss.to_dict()
    assert written == pytest.approx(expected.groupby(keys).loss.sum().to_dict(), abs=1e-4)

    with Server(models, database_url=url) as server:
        assert server.get("/forecast?multiple=2").json() == forecast
        for query in ("multiple=-1", "multiple=nan", "multiple=much", "scenario=2"):
            assert server.get(f"/forecast?{query}").status_code in (400, 422)
    listed = loanscore("log", "accesses", "--json", "--models", models, database_url=url)
    accesses = [(one["action"], one["decisions"]) for one in json.loads(listed.stdout)]
    assert accesses == [("forecast", 24)] * 2
