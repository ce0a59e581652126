"""Make a forecast from the log, and lay it out as JSON and as a table."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import pyarrow as pa

from loanscore.arrays import Floats
from loanscore.deciding.decider import Decider
from loanscore.lifetime.scenario import Scenario
from loanscore.tape.rows import month_name, month_of_day
from loanscore_app.forecast import notes
from loanscore_app.forecast.figures import Expected, Exposure, Forecast, LossGivenDefault, Part
from loanscore_app.forecast.open_loans import open_loans, tape_clock, versions_of_open_loans
from loanscore_app.forecast.outlooks import VersionOf, outlook_for
from loanscore_app.forecast.real_losses import RealLosses, real_losses
from loanscore_app.forecast.sums import Count, Flows, Sums, total_of
from loanscore_app.log.database import Database
from loanscore_app.log.ids import DAY, now

_TABLE = pa.schema(
    [
        ("month", pa.string()),
        ("months_ahead", pa.int64()),
        ("grade", pa.string()),
        ("vintage", pa.string()),
        *((name, pa.float64()) for name in Expected.__annotations__),
    ]
)
_ROWS_AT_ONCE = 20_000


@dataclass(frozen=True, kw_only=True)
class Projection:
    as_of: int
    scenario: Scenario
    sums: Sums
    losses: LossGivenDefault
    notes: list[str]

    def summary(self) -> Forecast:
        sums = self.sums
        total = total_of(sums.cells.values())
        of_grade, of_vintage = defaultdict(list), defaultdict(list)
        for cell, flows in sums.cells.items():
            of_grade[cell.grade].append(flows)
            of_vintage[cell.vintage].append(flows)
        open_count = total.loans + sum(count.loans for count in sums.apart.values())
        return {
            "as_of": month_name(self.as_of) if open_count else None,
            "scenario": self.scenario.name or None,
            "open_loans": open_count,
            **self._part(total),
            "apart": {why.value: self._exposure(count) for why, count in sums.apart.items()},
            "in_arrears": self._exposure(sums.in_arrears),
            "loss_given_default": self.losses,
            "by_month": [
                {"month": month_name(self.as_of + ahead), **self._expected(figures)}
                for ahead, figures in enumerate(total.by_month.T, 1)
            ],
            "by_grade": [
                {"grade": grade, **self._part(total_of(of_grade[grade]))}
                for grade in sorted(of_grade)
            ],
            "by_vintage": [
                {"vintage": month_name(vintage), **self._part(total_of(of_vintage[vintage]))}
                for vintage in sorted(of_vintage)
            ],
            "notes": self.notes,
        }

    def table(self) -> Iterator[pa.Table]:
        """A row for each grade, vintage and month, in blocks."""
        rows = []
        for (grade, vintage), flows in sorted(self.sums.cells.items()):
            cell = {"grade": grade or None, "vintage": month_name(vintage)}
            for ahead, figures in enumerate(flows.by_month.T, 1):
                month = {"month": month_name(self.as_of + ahead), "months_ahead": ahead}
                rows.append({**month, **cell, **self._expected(figures)})
            if len(rows) >= _ROWS_AT_ONCE:
                yield pa.Table.from_pylist(rows, _TABLE)
                rows = []
        yield pa.Table.from_pylist(rows, _TABLE)

    def _part(self, flows: Flows) -> Part:
        return Part(
            loans=flows.loans,
            balance=round(flows.balance, 2),
            twelve_months=self._expected(flows.by_month[:, :12].sum(axis=1)),
            lifetime=self._expected(flows.by_month.sum(axis=1)),
        )

    def _expected(self, figures: Floats) -> Expected:
        defaults, defaulted_balance, assumed_defaults = figures.tolist()
        return Expected(
            defaults=round(defaults, 8),
            defaulted_balance=round(defaulted_balance, 4),
            loss=self._lost_of(defaulted_balance),
            assumed_share=round(assumed_defaults / defaults, 4) if defaults else 0.0,
        )

    def _exposure(self, count: Count) -> Exposure:
        return Exposure(
            loans=count.loans,
            balance=round(count.balance, 2),
            loss_if_all_default=self._lost_of(count.balance),
        )

    def _lost_of(self, balance: float) -> float | None:
        share = self.losses["assumed"]
        return None if share is None else round(share * balance, 4)


def project(
    database: Database,
    *,
    live: Decider,
    version_of: VersionOf,
    scenario_after: Callable[[int], Scenario],
) -> Projection:
    """`scenario_after` is given the tape's latest month, from which a scenario may count."""
    sums = Sums()
    with database.snapshot() as connection:
        clock = tape_clock(database, connection)
        as_of = clock.as_of if clock else month_of_day(now() // DAY)
        scenario = scenario_after(as_of)
        losses = _loss_given_default(live, real_losses(database, connection))
        if not clock:
            told = [notes.NO_OPEN_LOANS]
            return Projection(as_of=as_of, scenario=scenario, sums=sums, losses=losses, notes=told)

        outlooks = {
            name: outlook_for(
                name, version_of=version_of, live=live.version, scenario=scenario, as_of=as_of
            )
            for name in versions_of_open_loans(connection)
        }
        economies = [one.outlook.economy for one in outlooks.values() if one.outlook.economy]
        scenario.check_against(economies)
        for block in open_loans(connection):
            sums.add(block, clock, outlooks)

    months = total_of(sums.cells.values()).by_month.shape[1]
    told = [
        *notes.on_losses(losses),
        *([] if scenario.paths else [notes.NO_PATH]),
        *scenario.notes(economies, first_month=as_of + 1, last_month=as_of + months),
        *notes.on_loans(sums, outlooks),
        notes.AN_ESTIMATE,
    ]
    return Projection(as_of=as_of, scenario=scenario, sums=sums, losses=losses, notes=told)


def _loss_given_default(live: Decider, real: RealLosses) -> LossGivenDefault:
    losses = LossGivenDefault(
        assumed=None, source=None, observed=real.share, observed_loans=real.loans
    )
    business = live.version.summary.settings.business
    if live.strategy.loss_given_default is not None:
        return losses | {"assumed": live.strategy.loss_given_default, "source": "strategy"}
    if business:
        return losses | {"assumed": business.loss_given_default, "source": "training"}
    if real.share is not None:
        return losses | {"assumed": real.share, "source": "tape"}
    return losses
