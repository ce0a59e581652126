import joblib
import numpy as np
import pytest

import loanscore
from loanscore.deciding.decider import Decider
from loanscore.deciding.decisions import as_records
from loanscore.registry import promotion
from loanscore.registry.registry import Registry
from loanscore.strategy.strategy import Strategy
from tests.books import records, train_on
from tests.oracles import shapley_by_enumeration

MODELS = ["knn", "wfvann", "forest", "hybrid", "boosted", "scorecard", "blend"]


@pytest.fixture(scope="module")
def version(trained):
    return loanscore.load(trained.path.parent)


@pytest.mark.parametrize("model", MODELS[:4])
def test_the_served_model_equals_its_joblib_pipeline(version, trained, fresh, model):
    saved = joblib.load(trained.path / f"{model}.joblib").predict_proba(fresh)[:, 1]
    np.testing.assert_allclose(version.score(fresh, model=model).raw, saved, rtol=0, atol=1e-9)


@pytest.mark.parametrize("model", MODELS)
def test_points_add_up_to_the_score(version, fresh, model):
    scored, points = (
        version.score(fresh[:12], model=model),
        version.explain(fresh[:12], model=model),
    )
    unrounded = 600 + 20 * np.log2((1 - scored.probability) / scored.probability / 50)
    np.testing.assert_allclose(
        points.attrs["base_score"] + points.sum(axis=1), unrounded, atol=1e-6
    )
    assert (scored.score == unrounded.round()).all()


def test_the_hybrids_values_match_enumeration(trained):
    model = trained.version.models["hybrid"]
    x = np.array(trained.version.models["boosted"].reference[-1:])
    expected = shapley_by_enumeration(
        model.scorer.raw,
        model.encoding.apply(x)[0],
        model.encoding.apply(np.array(model.reference)),
    )
    np.testing.assert_allclose(model.shapley(x)[0, model.encoding.columns], expected, atol=1e-9)


def test_a_training_row_with_gaps_gets_the_probability_that_it_had_offline(version, trained, book):
    reference = np.array(trained.version.models["boosted"].reference)
    offline = trained.version.models["boosted"].probability(
        reference[np.isnan(reference).any(axis=1)]
    )
    served = {
        version.predict(row, model="boosted")["probability"]
        for row in records(book[book.isna().any(axis=1)])
    }
    assert len(offline) > 50
    assert set(offline) <= served


@pytest.mark.parametrize(
    ("change", "code", "referred"),
    [
        ({"income": None}, "missing", False),
        ({"loan_amount": None}, "missing", True),
        ({"purpose": "space travel"}, "new_category", False),
        ({"home": "castle"}, "new_category", True),
        ({"debt_to_income": 900}, "out_of_range", True),
        ({"income": -5}, "out_of_range", True),
    ],
)
def test_an_unusual_application_is_warned_of_and_referred_if_unlike_any(
    version, application, change, code, referred
):
    answer = version.predict(application | {"bureau_score": 820, "debt_to_income": 8} | change)
    assert [(w["code"], w["feature"]) for w in answer["warnings"]] == [(code, *change)]
    assert (answer["decision"] == "refer") == referred


def test_a_future_application_is_scored_like_a_past_one(version, application):
    later = {
        name: f"{int(application[name][:4]) + 28}{application[name][4:]}"
        for name in ("applied_on", "first_credit_line")
    }
    assert version.predict(application | later) == version.predict(application)


def test_a_probability_at_the_cutoff_is_declined(trained, application):
    def answer(strategy):
        parsed = trained.version.schema.parse_one(application)
        return Decider(trained.version, strategy=strategy).decide(parsed).records()[0]

    at = answer(None)["probability"]
    assert answer(Strategy(at))["decision"] == "decline"
    assert answer(Strategy(np.nextafter(at, 1).item()))["decision"] == "approve"


def test_deciding_twice_gives_the_same_referral(trained, application):
    decider = Decider(trained.version)
    parsed = decider.schema.parse_one(application | {"home": "castle", "purpose": "space travel"})
    first, second = (decider.decide(parsed).records() for _ in range(2))
    assert first == second
    assert [w["code"] for w in second[0]["warnings"]] == ["new_category"] * 2


def test_records_and_a_table_hold_the_same_answers(trained, fresh):
    sent = [row | {"income": "lots"} if at % 7 else row for at, row in enumerate(records(fresh))]
    decider = Decider(trained.version, model="scorecard")
    decisions = decider.explain(decider.schema.parse(sent))
    assert as_records(decisions.table()) == decisions.records()


@pytest.mark.parametrize("model", MODELS[4:])
def test_a_bureau_code_keeps_its_signal_and_its_own_reason(version, fresh, model):
    scored = version.score(fresh.assign(bureau_score=-9)[:40], model=model, reasons=True)
    assert scored.probability.mean() > 0.55
    assert {reasons[0]["code"] for reasons in scored.reasons} == {"BUREAU_SCORE_SPECIAL"}
    assert "refer" not in set(scored.decision)


def test_reasons_are_the_worst_factors_worded_for_their_state(version, fresh):
    frame = fresh[:60].assign(years_employed=np.nan)
    points = version.explain(frame, model="scorecard")
    for row, reasons in version.score(frame, model="scorecard", reasons=True).reasons.items():
        worst = points.loc[row].sort_values()
        assert [reason["features"] for reason in reasons] == [
            [n] for n in worst[worst <= np.clip(worst.min() / 10, -5, -2)].index[:4]
        ]
        for reason in reasons:
            assert (reason["code"] == "YEARS_EMPLOYED_MISSING") == (
                reason["features"] == ["years_employed"]
            )


@pytest.mark.parametrize("model", ["knn", "forest", "scorecard"])
def test_a_decline_always_has_a_reason_under_a_very_strict_cutoff(models, trained, fresh, model):
    promotion.promote(Registry(models), trained.version.name, model=model, cutoff=1e-6)
    version = loanscore.load(models)
    scored = version.score(
        fresh.loc[version.score(fresh).probability.nsmallest(8).index], reasons=True
    )
    assert set(scored.decision) == {"decline"}
    used = set(trained.version.summary.models[model].features)
    assert all(reasons and set(reasons[0]["features"]) <= used for reasons in scored.reasons)


def test_wording_and_groups_change_without_retraining(models, fresh):
    config = models / "config.toml"
    assert "Home: {value}" in config.read_text()
    group = (
        '[reasons.debts]\ninputs = ["debt_to_income", "card_utilisation"]\nhigh = "Too much debt"\n'
    )
    config.write_text(config.read_text() + group)
    frame = fresh[:1].assign(debt_to_income=55, card_utilisation=95, bureau_score=700)
    first = loanscore.load(models).score(frame, reasons=True).reasons[0][0]
    assert (first["code"], first["text"], len(first["features"])) == (
        "DEBTS_HIGH",
        "Too much debt",
        2,
    )


def test_a_gap_in_a_required_input_is_referred(book, application, tmp_path):
    version = loanscore.load(
        train_on(book, tmp_path / "models", required=["income"], report=False).path
    )
    assert version.predict(application | {"income": None})["decision"] == "refer"


def test_a_bad_row_of_a_frame_has_an_error_and_no_decision(version, fresh):
    frame = fresh[:3].astype({"income": object}).set_axis(["a", "b", "c"])
    frame.loc["b", "income"] = "lots"
    scored = version.score(frame)
    assert scored.decision.isna().tolist() == scored.error.notna().tolist() == [False, True, False]
    assert "income" in scored.error["b"]
