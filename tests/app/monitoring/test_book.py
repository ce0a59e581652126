"""The book in `/monitoring` equals what pandas makes of the same tape."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from loanscore.statistics import fisher_mid_p
from loanscore_app.monitoring.early_arrears import Seen, early_arrears
from loanscore_app.monitoring.exposition import ProductFigures, exposition
from tests.app.loan_book import SAFE, lending_registry, loan_book
from tests.books import small_book
from tests.tapes import ages, outcomes_by_pandas, simulated_tape

LOANS = 700
TODAY = "2022-09-20"
"""The tape ends with August, and so lags behind this day."""


@pytest.fixture(scope="module")
def registry(small_registry, tmp_path_factory):
    return lending_registry(small_registry, tmp_path_factory.mktemp("lending"))


@pytest.fixture(scope="module")
def lent(registry, new_log):
    """Twenty months of loans of every origin, whose tape is loaded in parts and in no order."""
    tape = simulated_tape(np.full(LOANS, 0.05), months=20)
    loans = tape.groupby("id").first()[["booked_on", "amount"]]
    loans["vintage"] = loans.booked_on.str[:7]
    applications = small_book(LOANS, seed=3).assign(id=loans.index)
    described = {}
    with loan_book(registry, new_log()) as book:
        for vintage, own in applications.groupby(loans.vintage.to_numpy()):
            for answer in book.decide(f"{vintage}-01", own):
                origin = {"approve": "approval", "refer": "referral"}.get(answer["decision"])
                origin = origin or ("offer" if "offer" in answer else "override")
                terms = answer["offer"] if origin == "offer" else answer
                underwriter = None
                if origin in ("referral", "override"):
                    underwriter = f"uw-{len(described) % 3}"
                    book.rule(answer["decision_id"], who=underwriter)
                described[answer["id"]] = {
                    "origin": origin,
                    "underwriter": underwriter,
                    "rule": answer.get("rules", []),
                    "grade": terms["grade"],
                    "probability": terms["probability"],
                }
        shuffled = tape.sample(frac=1, random_state=0)
        for part in range(3):
            assert book.load(shuffled[part::3])["rejected"] == []
        loans = loans.join(pd.DataFrame.from_dict(described, orient="index"))
        yield SimpleNamespace(book=book, tape=tape, loans=loans)


def by_pandas(lent, horizon):
    """The loans, each with its outcome if its vintage is old enough, and with its early arrears."""
    tape, loans = lent.tape, lent.loans.copy()
    vintage_age = (pd.Period("2022-08") - pd.PeriodIndex(loans.vintage, freq="M")).map(
        lambda n: n.n
    )
    loans["known"] = outcomes_by_pandas(tape, horizon)
    loans["bad"] = loans.known.where(vintage_age >= horizon)
    loans["loss"] = tape.groupby("id").loss.sum()
    in_default = (tape.days_past_due >= 90) | (tape.status == "written off")
    for age in (3, 6):
        is_late = (ages(tape) == age) & (tape.days_past_due >= 30)
        is_behind = (is_late | in_default & (ages(tape) <= age)).groupby(tape.id).any()
        loans[str(age)] = is_behind.astype(float).where(vintage_age >= age)
    return loans


def assert_results(shown, loans):
    judged = loans.dropna(subset="bad")
    rates = {age: loans[age].mean() if loans[age].count() else None for age in ("3", "6")}
    expected = {
        "loans": len(loans),
        "amount": loans.amount.sum(),
        "loss": loans.loss.sum(),
        "judged": len(judged),
        "defaults": judged.bad.sum(),
        "observed_rate": judged.bad.mean() if len(judged) else None,
        "predicted_rate": (judged if len(judged) else loans).probability.mean(),
    }
    assert {name: shown[name] for name in expected} == pytest.approx(expected)
    assert shown["arrears_rates"] == pytest.approx(rates)


@pytest.mark.parametrize(("horizon", "days"), [(12, 365), (6, 183)])
def test_every_figure_equals_that_of_pandas_at_any_horizon(lent, horizon, days):
    loans = by_pandas(lent, horizon)
    overview = lent.book.overview(TODAY, horizon_days=days)
    book = overview["book"]
    assert_results(book, loans)
    assert set(loans.origin) == {"approval", "offer", "referral", "override"}
    for name in ("origin", "grade", "rule", "underwriter"):
        groups = dict(list(loans.explode(name).groupby(name)))
        assert [one["name"] for one in book[f"by_{name}"]] == sorted(groups)
        for shown in book[f"by_{name}"]:
            assert_results(shown, groups[shown["name"]])
    for shown, (vintage, own) in zip(book["vintages"], loans.groupby("vintage"), strict=True):
        assert shown["vintage"] == vintage
        assert_results(shown, own)

    judged = loans.dropna(subset="bad")
    in_the_last_year = judged[judged.vintage >= str(pd.Period("2022-08") - horizon - 11)]
    (model,) = overview["outcomes"]["models"]
    assert (model["loans"], model["defaults"]) == (
        len(in_the_last_year),
        in_the_last_year.bad.sum(),
    )
    assert model["predicted_rate"] == pytest.approx(in_the_last_year.probability.mean())
    assert overview["outcomes"]["too_young"] == loans.known.count() - len(judged) > 0
    (overrides,) = [one for one in overview["reviews"] if one["was"] == "decline"]
    assert overrides["observed_rate"] == judged.bad[judged.origin == "override"].mean()


def test_a_vintages_curve_has_its_default_rate_at_each_age(lent):
    vintage = lent.book.overview(TODAY)["book"]["vintages"][5]
    own = lent.tape[lent.tape.booked_on.str.startswith(vintage["vintage"])]
    assert vintage["age"] == 14
    expected = [outcomes_by_pandas(own, age).mean() for age in range(15)]
    assert vintage["curve"] == pytest.approx(expected)


def rows_of_a_vintage(book, month, *, loans, behind, ages):
    names = [f"{month}-{number}" for number in range(loans)]
    book.decide(f"{month}-01", pd.DataFrame([SAFE | {"id": name} for name in names]))
    return [
        {"id": name, "as_of": age, "days_past_due": 30 * (number < behind)}
        for age in ages
        for number, name in enumerate(names)
    ]


def test_early_arrears_raise_an_alarm_once_the_vintage_has_reached_the_age(registry, new_log):
    with loan_book(registry, new_log()) as book:
        assert "book" not in book.overview()
        book.load(rows_of_a_vintage(book, "2024-01", loans=200, behind=4, ages=[3]))
        worse = rows_of_a_vintage(book, "2024-02", loans=100, behind=20, ages=[2, 3])
        # Only the late loans of the third month have been sent so far.
        book.load(worse[:120])
        assert "early_arrears" not in {one["kind"] for one in book.overview("2024-06-05")["alarms"]}
        book.load(worse[120:])
        overview = book.overview()
    (alarm,) = [one for one in overview["alarms"] if one["kind"] == "early_arrears"]
    assert alarm["detail"] == (
        "Of 100 loans booked in 2024-02, 20.0% were 30 days or more past due at 3 months, "
        "against 2.0% of those booked in 2024-01."
    )
    series = exposition([ProductFigures("", [], overview)]).decode()
    assert 'loanscore_early_arrears_alarm{age="3"} 1.0' in series
    assert 'loanscore_early_arrears_rate{age="3",vintages="recent"} 0.2' in series


def test_the_survivors_on_a_tape_that_begins_late_are_not_judged(registry, new_log):
    with loan_book(registry, new_log()) as book:
        book.load(rows_of_a_vintage(book, "2022-01", loans=10, behind=0, ages=[20]))
        overview = book.overview("2023-10-01")
    assert (overview["book"]["loans"], overview["book"]["judged"]) == (10, 0)
    assert overview["outcomes"] == {"horizon_days": 365, "too_young": 0, "models": []}


def test_the_exact_test_agrees_with_scipy():
    for count, rows, others, other_rows in [(9, 100, 20, 1200), (0, 5, 3, 7), (900, 9000, 7, 80)]:
        chance = stats.hypergeom(rows + other_rows, count + others, rows)
        expected = chance.sf(count) + chance.pmf(count) / 2
        assert fisher_mid_p(count, rows, others, other_rows) == pytest.approx(expected)


def is_alarming(random, loans, risks):
    """Whether there is an alarm, in the month in which the last of these vintages is 3 months old.

    A loan that is behind at three months is behind at six half of the time.
    """
    at_three = random.binomial(loans, risks)
    at_six = random.binomial(at_three, 0.5) + random.binomial(loans - at_three, risks)
    return any(
        early_arrears(age, [Seen("", loans, count) for count in behind.tolist()])["alarm"]
        for age, behind in ((3, at_three), (6, at_six[:-3]))
    )


def test_the_alarm_comes_within_five_months_when_loans_go_bad_twice_as_fast():
    random = np.random.default_rng(0)
    risks = np.array([0.04] * 12 + [0.08] * 3)
    assert sum(is_alarming(random, 500, risks) for _ in range(200)) >= 194


@pytest.mark.long
@pytest.mark.parametrize(("loans", "risk"), [(100, 0.03), (1000, 0.04)])
def test_a_steady_book_seldom_raises_the_alarm(loans, risk):
    random = np.random.default_rng(0)
    months = 20_000
    alarms = sum(is_alarming(random, loans, np.full(18, risk)) for _ in range(months))
    assert 0 < alarms / months <= 0.0013
