"""A version that has seen one recession forecasts the next, through the commands and the log."""

import json

import pytest

from tests.app.loan_book import loan_book
from tests.lifetimes import LOSS_GIVEN_DEFAULT, simulated_book, simulated_economy
from tests.running import loanscore

pytestmark = pytest.mark.long
TRAINED_IN, FORECAST_IN = 84, 106
STRATEGY = f'cutoff = 0.99\namount = "amount"\nloss_given_default = {LOSS_GIVEN_DEFAULT}\n'
TRAINING = "--target status --bad default --good repaid --months months --horizon 12 --id id"


def errors_of_forecasts(folder, seed):
    """How far each forecast's loss is from the true expected loss, as a share of that."""
    economy = simulated_economy(recessions=(40, 112), seed=seed)
    models, url = folder / "models", f"sqlite:///{folder}/log.sqlite"
    past, known, path, strategy = (
        folder / name for name in ("past.csv", "known.csv", "path.csv", "strategy.toml")
    )
    simulated_book(seed=seed, economy=economy).table().to_csv(past, index=False)
    economy[: TRAINED_IN + 1].to_csv(known, index=False)
    economy[TRAINED_IN + 1 :].to_csv(path, index=False)
    strategy.write_text(STRATEGY)
    quickly = ("--search", "none", "--only", "boosted")
    loanscore("train", past, *TRAINING.split(), *quickly, "--economy", known, "--models", models)
    loanscore("promote", "--strategy", strategy, "--models", models)

    booked = (FORECAST_IN - 36, FORECAST_IN)
    now = simulated_book(
        3000, seed=seed + 100, booked=booked, last_month=FORECAST_IN, economy=economy
    )
    with loan_book(models, url) as book:
        answers = book.decide("2010-01-01", now.applications())
        latest_rows = now.tape().groupby("id").tail(1)
        book.load(latest_rows.assign(decision_id=[answer["decision_id"] for answer in answers]))

    errors = {}
    for name, scenario in (("path", ("--scenario", path)), ("plain", ())):
        done = loanscore("forecast", *scenario, "--json", "--models", models, database_url=url)
        forecast = json.loads(done.stdout)
        assert forecast["loans"] == now.is_open.sum()
        for period, months in (("twelve_months", 12), ("lifetime", None)):
            truth = now.still_to_come(months).loss.sum()
            errors[name, period] = forecast[period]["loss"] / truth - 1
    return errors


@pytest.mark.parametrize("seed", range(3))
def test_the_next_recessions_losses_are_forecast_within_15_per_cent(tmp_path, seed):
    errors = errors_of_forecasts(tmp_path, seed)
    assert abs(errors["path", "twelve_months"]) < 0.15
    assert abs(errors["path", "lifetime"]) < 0.15
    assert errors["plain", "twelve_months"] < -0.15
