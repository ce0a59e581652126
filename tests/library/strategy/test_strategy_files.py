from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
import tomli_w
from scipy.stats import fisher_exact

import loanscore
from loanscore.errors import DamagedVersion, InvalidSetting
from loanscore.registry import promotion
from loanscore.registry.registry import Registry
from loanscore_app.served_models import ServedModels
from loanscore_training.starter_strategy import grade_edges
from tests.books import records, small_book, train_on
from tests.strategy_oracle import months_between


def rule(when, then="decline", **more):
    return {"rules": [{"code": "R1", "when": when, "then": then, "text": "The rule"} | more]}


@pytest.fixture
def written(tmp_path):
    def write(content):
        (file := tmp_path / "strategy.toml").write_text(tomli_w.dumps(content))
        return file

    return write


MISTAKES = {
    "rule R1, when: .*cannot be read at '= 1'": rule("income = 1"),
    "rule R1, when: .*no proper call": rule("__import__('os') > 0"),
    "income.real.* is no field of a record": rule("income.real > 0"),
    "is not a condition": rule("income + 1"),
    "without commas": rule("min(50,000, income) > 1"),
    "nested too deeply|cannot be read": rule("not " * 9000 + "income > 1"),
    "home' is a category": rule("home > 1"),
    "The nearest is 'mortgage'": rule("home == 'morgage'"),
    "sex is a protected attribute": rule("sex == 'female'"),
    "Geburtsdatum is a protected": rule("years_between(Geburtsdatum, applied_on) < 18"),
    "Only a rule may": {"amount": "loan_amount", "grades": [{"name": "A", "limit": "age * 100"}]},
    "needs inputs .* incme .*'income'": rule("incme < 1"),
    "rule R1: then": rule("income < 1", then="reject"),
    "grade A: rate": {"grades": [{"name": "A", "rate": 7.9}]},
    "grade B, below": {"grades": [{"name": "A", "below": 0.2}, {"name": "B", "below": 0.1}]},
    "review_from: 0.3 is above": {"cutoff": 0.2, "review_from": 0.3},
    "amount: a limit or an offer": {"offer": {"least": 100}},
    "defaulted is the outcome": rule("defaulted == 1"),
    "cutof: there is no such": {"cutof": 0.2},
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_refused_with_its_place(models, written, message):
    with pytest.raises(InvalidSetting, match=message):
        promotion.promote(
            Registry(models),
            None,
            strategy_file=written(MISTAKES[message]),
        )


def test_a_cutoff_score_is_the_least_that_passes(models, written, fresh):
    scored = loanscore.load(models, strategy=written({"cutoff_score": 540})).score(fresh)
    judged = scored[scored.decision != "refer"]
    assert {539, 540} <= set(judged.score)
    assert ((judged.score < 540) == (judged.decision == "decline")).all()


def test_an_age_is_counted_as_birthdays_count_it(models, written, application):
    draw = np.random.default_rng(0)
    born = [date(1999, 1, 1) + timedelta(int(days)) for days in draw.integers(0, 800, 3000)]
    asked = [
        day + timedelta(6574 + int(days))
        for day, days in zip(born, draw.integers(-2, 3, 3000), strict=True)
    ]
    frame = pd.DataFrame([application] * 3000).assign(
        born=list(map(str, born)), asked=list(map(str, asked))
    )
    minor = written(rule("years_between(born, asked) < 18", protected=True))
    fired = loanscore.load(models, strategy=minor).score(frame).rules.map(bool)
    assert fired.tolist() == [
        months_between(*pair) < 216 for pair in zip(frame.born, frame.asked, strict=True)
    ]


def test_a_rules_reason_comes_first_and_alone_if_the_model_would_approve(models, written, fresh):
    plain = loanscore.load(models).score(fresh, reasons=True)
    ruled = loanscore.load(models, strategy=written(rule("loan_amount > 0"))).score(
        fresh, reasons=True
    )
    own = {"code": "R1", "text": "The rule", "features": ["loan_amount"]}
    assert all(reasons == [own] for reasons in ruled.reasons[plain.decision == "approve"])
    declined = plain.decision == "decline"
    assert ruled.reasons[declined].tolist() == [[own, *r[:3]] for r in plain.reasons[declined]]


@pytest.mark.long
def test_a_strategy_stays_through_promotions_and_is_kept_for_good(models, book, written, trained):
    registry, file = Registry(models), written({"cutoff": 0.3} | rule("home == 'rent'", "refer"))
    (served := ServedModels(registry, None)).refresh()
    shadow = promotion.set_shadow(registry, None, strategy_file=file).strategy
    promotion.promote(registry, None, cutoff=0.2)
    served.refresh()
    assert (served.live.strategy.bare, served.shadow.strategy) == (True, shadow)
    assert promotion.promote(registry, None, strategy_file=file).live.strategy == shadow
    assert not registry.promotions().shadow
    own_cutoff = train_on(book, models, cutoff=0.15, report=False).version.name
    assert promotion.promote(registry, own_cutoff).live.strategy == shadow
    stricter = promotion.promote(registry, None, cutoff=0.25).live.strategy
    assert (stricter.rules, stricter.cutoff, stricter.id == shadow.id) == (
        shadow.rules,
        0.25,
        False,
    )
    assert promotion.rollback(registry).live.strategy == shadow
    assert registry.strategy(stricter.id) == stricter
    unfit = train_on(book, models, protected=["home"], report=False).version.name
    with pytest.raises(InvalidSetting, match=r"does not fit.*home is a protected"):
        promotion.promote(registry, unfit)
    stored = registry.strategies / f"{shadow.id}.json"
    stored.write_text(stored.read_text().replace("rent", "own"))
    with pytest.raises(DamagedVersion, match=shadow.id):
        loanscore.load(models)


def test_an_input_that_follows_from_the_amount_is_recomputed_for_an_offer(tmp_path, written):
    book = small_book().assign(burden=lambda loans: (100 * loans.amount / loans.income).round(1))
    models, offer = (
        train_on(book, tmp_path / "m", id=None, report=False).path,
        {"least": 500, "step": 250},
    )
    with pytest.raises(InvalidSetting, match="burden or income follows from the amount"):
        loanscore.load(models, strategy=written({"amount": "amount", "offer": offer}))
    offer["recompute"] = {"burden": "amount / income"}
    with pytest.raises(InvalidSetting, match="burden: it gives about 0"):
        loanscore.load(models, strategy=written({"amount": "amount", "offer": offer}))
    offer["recompute"] = {"burden": "100 * amount / income"}
    version = loanscore.load(models, strategy=written({"amount": "amount", "offer": offer}))
    offers = version.score(book).offer.dropna()
    again = book.loc[offers.index].assign(
        amount=[one["amount"] for one in offers],
        burden=lambda sent: 100 * sent.amount / sent.income,
    )
    assert len(offers) > 50
    assert version.score(again).probability.tolist() == [one["probability"] for one in offers]


def test_a_starter_strategy_overwrites_nothing_and_is_not_live(models, book, application):
    (first := models / "strategy.toml").write_text(edited := first.read_text() + "# mine")
    name = train_on(book, models, seed=1, report=False).version.name
    assert first.read_text() == edited
    assert "grade" not in loanscore.load(models).predict(application)
    promotion.promote(Registry(models), name, strategy_file=models / f"strategy-{name}.toml")
    graded = loanscore.load(models).score(book)
    assert graded.grade[graded.decision == "approve"].notna().all()


def test_starter_grades_rise_and_really_differ():
    draw = np.random.default_rng(0)
    risk = draw.beta(1.5, 12, 8000)
    y = (draw.random(8000) < risk).astype(int)
    counts = pd.crosstab(pd.cut(risk, [0, *grade_edges(risk, y, 0.25)], right=False), y).to_numpy()
    assert len(counts) >= 4
    assert all(
        fisher_exact(counts[at : at + 2], "greater").pvalue < 0.01 for at in range(len(counts) - 1)
    )
    assert grade_edges(risk, draw.permutation(y), 0.25) == [0.25]


def test_rules_read_sums_flags_and_dates_as_people_do(tmp_path, written):
    book = small_book().assign(owner=lambda loans: np.where(loans.home == "own", "Y", "N"))
    models, sent = train_on(book, tmp_path / "m", id=None, report=False).path, records(book)[0]
    sent |= {"income": 22_000, "amount": 7700, "owner": "Y", "born": "12/25/48"}
    whens = ["amount > 0.35 * income", "owner == 1", "years_between(born, '2026-01-01') < 18"]
    rules = [rule(when, code=f"R{n}", protected=True)["rules"][0] for n, when in enumerate(whens)]
    grades = [{"name": "A", "limit": "income * 0.35"}]
    file = written({"amount": "amount", "rules": rules, "grades": grades})
    answer = loanscore.load(models, strategy=file).predict(sent)
    assert (answer["rules"], answer["undecided"], answer["limit"]) == (["R1"], ["R2"], 7700)


def test_the_starter_grades_every_approval_under_a_higher_cutoff(models, fresh):
    promotion.promote(Registry(models), None, strategy_file=models / "strategy.toml", cutoff=0.9)
    graded = loanscore.load(models).score(fresh)
    assert graded.probability[graded.decision == "approve"].max() > 0.5
    assert graded.grade[graded.decision == "approve"].notna().all()


def test_approvals_past_a_last_grade_with_a_limit_are_refused(models, written):
    registry, grades = Registry(models), [{"name": "A", "below": 0.2, "limit": 9000}]
    content = {"cutoff": 0.3, "amount": "loan_amount", "grades": grades}
    with pytest.raises(InvalidSetting, match="escape the limit of grade A"):
        promotion.promote(registry, None, strategy_file=written(content), accept_new_inputs=True)
    promotion.promote(registry, None, strategy_file=written(content | {"review_from": 0.2}))
    promotion.promote(registry, None, strategy_file=written(content | {"cutoff": 0.2}))
    with pytest.raises(InvalidSetting, match="escape the limit of grade A"):
        promotion.promote(registry, None, cutoff=0.3, accept_new_inputs=True)
    unlimited = written({"cutoff": 0.3, "grades": [{"name": "A", "below": 0.2}]})
    _, note = promotion.promote(registry, None, strategy_file=unlimited).notes
    assert "From a probability of 0.2" in note


def answers(models, file, application, **values):
    """The answer to the application with each of the values in turn, under one name."""
    ((name, listed),) = values.items()
    version = loanscore.load(models, strategy=file)
    return [version.predict(application | {name: value}) for value in listed]


def test_the_order_of_a_rules_clauses_changes_no_answer(models, written, application):
    savings = ["1.200", "2.500", "1.250,50", "2.000,75", "4.100,25", None]
    frame = pd.DataFrame([application] * 6).assign(savings=savings)
    for when in ("savings < 500 or missing(savings)", "missing(savings) or savings < 500"):
        scored = loanscore.load(models, strategy=written(rule(when))).score(frame)
        assert scored.rules.tolist() == [[]] * 5 + [["R1"]]


def test_a_value_fires_a_rule_however_it_is_spelt(models, written, application):
    terms = answers(
        models, written(rule('term == "60 months"')), application, term=[60, "60 months"]
    )
    zeros = answers(models, written(rule("income / x > 5")), application, x=[0, "-0.00", -0.0])
    assert [answer["rules"] for answer in terms + zeros] == [["R1"]] * 5


def test_a_limit_that_divides_by_zero_refers(models, written, application):
    grades = [{"name": "A", "limit": "min(900000, income / x)"}]
    file = written({"cutoff": 0.999, "amount": "loan_amount", "grades": grades})
    found = answers(models, file, application, x=[0.01, 0, "-0.00"])
    assert [answer["decision"] for answer in found] == ["approve", "refer", "refer"]
    assert found[1]["undecided"] == ["OVER_LIMIT"]


def test_a_code_in_a_field_that_only_a_rule_uses_is_no_number(tmp_path, written):
    draw = np.random.default_rng(0)
    book = small_book().assign(
        withheld=np.where(draw.random(2000) < 0.1, -9, draw.integers(300, 850, 2000)),
        declared=draw.integers(300, 850, 2000),
    )
    fields = {"declared": {"codes": [1]}}
    trained = train_on(
        book, tmp_path / "m", id=None, exclude=["withheld", "declared"], fields=fields
    )
    for name, code, more in [
        ("withheld", -9, {}),
        ("declared", 1, {}),
        ("new", -1, {"fields": {"New": {"codes": [-1]}}}),
    ]:
        file = written(rule(f"{name} < 400") | more)
        found = answers(trained.path, file, records(book)[0], **{name: [code, 350]})
        assert [(one["rules"], one.get("undecided")) for one in found] == [
            ([], ["R1"]),
            (["R1"], None),
        ]


def test_a_strategy_past_the_limits_is_refused_at_once(models, written):
    long_sum = " + ".join(["max(" + ", ".join(["term"] * 1000) + ")"] * 7) + " > 0"
    rules = [rule(long_sum, code=f"R{n}")["rules"][0] for n in range(13)]
    with pytest.raises(InvalidSetting, match="500,000 characters in all"):
        loanscore.load(models, strategy=written({"rules": rules}))
    many_names = f"max({', '.join(f'x{n}' for n in range(2001))}) > 0"
    with pytest.raises(InvalidSetting, match="2,000 fields"):
        loanscore.load(models, strategy=written(rule(many_names)))


def test_many_rules_on_many_rows_are_run_a_part_at_a_time(models, written, fresh, monkeypatch):
    rules = [rule(f"loan_amount > {500 * n}", code=f"R{n}")["rules"][0] for n in range(60)]
    version = loanscore.load(models, strategy=written({"rules": rules}))
    at_once = version.score(fresh)
    monkeypatch.setattr("loanscore.strategy.rulebook._MOST_VALUES", 500)
    pd.testing.assert_frame_equal(version.score(fresh), at_once)


def test_a_promotion_says_when_its_file_replaces_a_chosen_cutoff(models):
    registry = Registry(models)
    promotion.promote(registry, None, cutoff=0.12)
    notes = promotion.promote(registry, None, strategy_file=models / "strategy.toml").notes
    assert notes[0].startswith("The cutoff goes from 0.12 to ")


def test_a_promotion_says_when_the_strategy_passes_over_a_versions_own_cutoff(tmp_path, written):
    models = tmp_path / "models"
    train_on(small_book(600), models, id=None, report=False)
    strategy = written({"cutoff": 0.25, "review_from": 0.2})
    promotion.promote(Registry(models), None, strategy_file=strategy)
    newer = train_on(small_book(600, seed=2), models, id=None, cutoff=0.15, report=False).version
    (note,) = promotion.promote(Registry(models), newer.name).notes
    assert "trained with a cutoff of 0.15, which is not in force" in note


def test_a_setting_under_the_wrong_heading_is_told_where_it_goes(models, written):
    misplaced = written({"amount": "loan_amount", "offer": {"least": 1000, "review_from": 0.1}})
    with pytest.raises(InvalidSetting, match=r"offer.review_from: .* above the first \[heading\]"):
        promotion.promote(Registry(models), None, strategy_file=misplaced)
