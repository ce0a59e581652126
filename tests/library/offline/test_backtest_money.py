"""The live column of a back-test does not depend on what stands beside it."""

from dataclasses import replace

import numpy as np
import pytest

from loanscore.deciding.decider import Decider
from loanscore.offline.backtest import Past, backtest
from loanscore.offline.known import Known
from loanscore.strategy.reading import WrittenStrategy, read_strategy
from loanscore.tables.typed import from_frame
from loanscore.version.settings import Business
from loanscore_training.data.simulation import TARGET

GRADES = 'grades = [{name = "A", rate = 0.15}]'
HALF_IS_LOST = f'amount = "loan_amount"\nloss_given_default = 0.5\n{GRADES}'
BUSINESS = Business(amount="loan_amount", margin=0.3, loss_given_default=0.8)


@pytest.fixture
def decider(trained, tmp_path):
    def make(settings, business=None):
        version, file = trained.version, tmp_path / "strategy.toml"
        trained_with = version.summary.settings.model_copy(update={"business": business})
        summary = replace(version.summary, settings=trained_with)
        file.write_text(settings)
        strategy = read_strategy(WrittenStrategy.in_file(file), version.scale, 0.2)
        return Decider(replace(version, summary=summary), strategy=strategy)

    return make


def compared(live, proposed, table):
    rows = tuple(side.schema.parse(from_frame(table)).X for side in (live, proposed))
    ones = np.ones(len(table))
    return backtest(
        live,
        proposed,
        Past(
            for_live=rows[0],
            for_proposed=rows[1],
            known=Known(table[TARGET].to_numpy(float), ones, ones),
        ),
    )


@pytest.mark.parametrize(
    ("settings", "business"),
    [
        (HALF_IS_LOST.replace("0.5", "0.9"), None),
        (HALF_IS_LOST.replace("loan_amount", "income"), None),
        ("", BUSINESS),
    ],
    ids=["another loss", "another amount", "another margin"],
)
def test_the_live_column_is_the_same_whatever_is_proposed(decider, fresh, settings, business):
    live, proposed = decider(HALF_IS_LOST), decider(settings, business)
    beside = compared(live, proposed, fresh)
    assert beside["live"] == compared(live, live, fresh)["live"]
    assert beside["proposed"] == compared(proposed, proposed, fresh)["proposed"]
    assert beside["live"]["expected_profit"] != beside["proposed"]["expected_profit"]


def test_a_live_version_keeps_the_loss_that_it_was_trained_with(decider, fresh):
    live = decider("", BUSINESS)
    beside = compared(live, decider(HALF_IS_LOST, BUSINESS), fresh)
    assert beside["live"] == compared(live, live, fresh)["live"]
    assert "loses 80.0% of its amount on the live side, and 50.0%" in " ".join(beside["notes"])


def test_a_live_side_with_no_terms_of_its_own_borrows_them_and_says_so(decider, fresh):
    beside = compared(decider(""), decider(HALF_IS_LOST), fresh)
    assert beside["live"]["expected_loss"] == beside["proposed"]["expected_loss"] > 0
    assert "The live side gives no amount or loss_given_default" in " ".join(beside["notes"])
