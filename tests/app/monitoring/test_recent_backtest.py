"""The back-test that a proposal shows, on the log's latest applications."""

from contextlib import closing

from loanscore.registry.loading import load_from_registry
from loanscore_app.log.database import Database
from loanscore_app.log.ids import DAY, now
from loanscore_app.log.pending import DecisionRequest
from loanscore_app.log.writer import Writer
from loanscore_app.monitoring import recent_backtest
from loanscore_app.settings import ServiceSettings
from tests.in_process import small_applications


def test_a_busy_product_does_not_shorten_a_quiet_ones_back_test(
    small_registry, tmp_path, monkeypatch
):
    monkeypatch.setattr(recent_backtest, "MOST_DECISIONS", 30)
    live = load_from_registry(small_registry).decider()
    applications = small_applications(60)
    sent = [("cars", 5, applications[:10]), ("cars", 4, applications[10:20])]
    sent.append(("cards", 1, applications[20:]))
    with closing(Database(f"sqlite:///{tmp_path}/log.sqlite")) as database:
        with closing(Writer(database)) as writer:
            for product, days_ago, own in sent:
                request = DecisionRequest(live, "test", product=product)
                decisions = live.decide(live.schema.parse(own))
                writer.write_batch(request, [decisions], at=now() - days_ago * DAY)
        result = recent_backtest.recent_backtest(
            database.of("cars"), live, live, since=0, settings=ServiceSettings()
        )
    assert result["rows"] == 20
