"""On a book whose cash flows are known, profit and the cutoff that is chosen by it are right."""

import numpy as np
import pytest

import loanscore
from loanscore.offline.backtest import Past, backtest
from loanscore.offline.known import Known
from loanscore.registry.loading import load_from_registry
from loanscore.tables.typed import from_frame
from loanscore_training.evaluation.past_table import past_in
from tests.lifetimes import LOSS_GIVEN_DEFAULT, simulated_book

pytestmark = pytest.mark.long

MARGIN = 0.12
STRATEGY = f"""
cutoff = 0.5
amount = "amount"
term = "term"
loss_given_default = {LOSS_GIVEN_DEFAULT}
economics = {{funding_rate = 0.04, cost = 150}}
grades = [{{name = "A", below = 0.04, rate = 0.09}}, {{name = "B", rate = 0.12}}]
"""


@pytest.fixture(scope="module")
def trained():
    return loanscore.train(
        simulated_book(40_000, seed=1).table().drop(columns="booked_on"),
        target="status",
        bad="default",
        good="repaid",
        id="id",
        months="months",
        horizon=12,
        only="boosted",
        search="none",
        business={"amount": "amount", "margin": MARGIN, "loss_given_default": LOSS_GIVEN_DEFAULT},
    )


@pytest.fixture(scope="module")
def later():
    return simulated_book(20_000, seed=2)


def share_of_the_best(true_profit, probability, cutoff):
    """What a cutoff earns, as a share of the most that any cutoff on these probabilities could."""
    best = true_profit[probability.argsort()].cumsum().max()
    return true_profit[probability < cutoff].sum() / best


def test_the_cutoff_that_a_margin_chooses_allows_for_defaults_after_the_horizon(trained, later):
    scores = trained.score(later.applications())
    lifetime = later.probability()
    share = (1 - lifetime) * MARGIN - lifetime * LOSS_GIVEN_DEFAULT
    true_profit = share * later.loans.amount.to_numpy()
    earned = share_of_the_best(true_profit, scores.probability.to_numpy(), scores.cutoff[0])
    assert earned > 0.98


def test_profit_is_the_true_one_and_the_backtests_best_cutoff_earns_it(trained, later, tmp_path):
    (strategy := tmp_path / "strategy.toml").write_text(STRATEGY)
    loaded = loanscore.load(trained.save(tmp_path / "models"), strategy=strategy)
    scores = loaded.score(later.applications())
    truth = later.cash_flows(funding_rate=0.04, cost=150, rate=scores.rate).profit
    for term, own in scores.groupby(later.loans.term):
        error = own.expected_profit.sum() - truth[own.index].sum()
        assert abs(error) < 0.005 * later.loans.amount[own.index].sum(), term

    registry = load_from_registry(tmp_path / "models")
    decider = registry.decider(None, registry.strategy_in(strategy, None))
    X, ones = decider.schema.parse(from_frame(later.applications())).X, np.ones(len(scores))
    past = Past(for_live=X, for_proposed=X, known=Known(np.nan * ones, ones, 0 * ones))
    (best,) = [one for one in backtest(decider, decider, past)["live"]["cutoffs"] if one["is_best"]]
    earned = share_of_the_best(truth.to_numpy(), scores.probability.to_numpy(), best["cutoff"])
    assert earned > 0.98


def test_young_loans_that_have_already_defaulted_do_not_lower_the_known_profit(trained, tmp_path):
    (strategy := tmp_path / "strategy.toml").write_text(STRATEGY)
    trained.save(tmp_path / "models")
    registry = load_from_registry(tmp_path / "models")
    decider = registry.decider(None, registry.strategy_in(strategy, None))

    def side_on(last_month):
        book = simulated_book(20_000, seed=3, booked=(0, 24), last_month=last_month)
        past = past_in(from_frame(book.table()), decider, decider, None)
        return backtest(decider, decider, past)["live"]

    early, once_all_are_old = side_on(24), side_on(48)
    tolerance = 0.005 * early["lent"]
    assert early["profit"] == pytest.approx(once_all_are_old["profit"], abs=tolerance)
    (at_its_cutoff,) = [line for line in early["cutoffs"] if line["cutoff"] == 0.5]
    assert at_its_cutoff["profit"] == pytest.approx(early["profit"], abs=tolerance / 10)
