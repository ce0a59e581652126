"""Add the open loans up, in memory that does not grow with their number."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from loanscore.arrays import Bools, Floats
from loanscore.lifetime.prospects import in_whole_months
from loanscore.tape.histories import EARLY_ARREARS_DAYS
from loanscore_app.forecast.open_loans import Apart, OpenLoans, TapeClock
from loanscore_app.forecast.outlooks import ChosenOutlook


class Gap(Enum):
    """What the tape does not say of a loan that is forecast."""

    TERM = auto()
    RATE = auto()
    BALANCE = auto()
    BALANCE_AND_AMOUNT = auto()
    LATEST_MONTH = auto()


@dataclass
class Count:
    loans: int = 0
    balance: float = 0.0

    def add(self, balances: Floats) -> None:
        self.loans += len(balances)
        self.balance += float(balances.sum())


@dataclass
class Flows(Count):
    """Some loans, and what is expected of them."""

    by_month: Floats = field(default_factory=lambda: np.zeros((3, 0)))
    """Its rows are the defaults, their balance, and those of the defaults that are assumed."""

    def add_months(self, by_month: Floats) -> None:
        months = by_month.shape[1]
        lacking = max(months - self.by_month.shape[1], 0)
        if lacking:
            self.by_month = np.pad(self.by_month, ((0, 0), (0, lacking)))
        self.by_month[:, :months] += by_month


def total_of(parts: Iterable[Flows]) -> Flows:
    total = Flows()
    for part in parts:
        total.loans += part.loans
        total.balance += part.balance
        total.add_months(part.by_month)
    return total


class Cell(NamedTuple):
    grade: str
    vintage: int


class Sums:
    def __init__(self) -> None:
        self.cells: dict[Cell, Flows] = defaultdict(Flows)
        self.apart = {why: Count() for why in Apart}
        self.gaps = {gap: Count() for gap in Gap}
        self.in_arrears = Count()
        self.of_version: dict[str, Count] = defaultdict(Count)
        self.defaults_at_unseen_ages = 0.0
        self.defaults_in_an_unseen_economy = 0.0

    def add(
        self, loans: OpenLoans, clock: TapeClock, outlooks: Mapping[str, ChosenOutlook]
    ) -> None:
        apart = loans.apart(clock)
        for why, count in self.apart.items():
            count.add(loans.owed[apart == why.value])
        running = loans.take(apart == "")
        for version in np.unique(running.version).tolist():
            self._add_running(running.take(running.version == version), clock, outlooks[version])

    def _add_running(self, loans: OpenLoans, clock: TapeClock, chosen: ChosenOutlook) -> None:
        """All these loans are of one version."""
        outlook = chosen.outlook
        running = loans.with_stand_ins(outlook.life.usual_term)
        flows = outlook.still_to_come(running)
        self.of_version[str(loans.version[0])].add(running.balance)
        self.in_arrears.add(running.balance[loans.days_past_due >= EARLY_ARREARS_DAYS])

        at_unseen_ages = outlook.at_unseen_ages(running)
        in_an_unseen_economy = outlook.in_an_unseen_economy(running)
        if outlook.life.curve:
            self.defaults_at_unseen_ages += float(flows.defaults[at_unseen_ages].sum())
        self.defaults_in_an_unseen_economy += float(flows.defaults[in_an_unseen_economy].sum())
        is_assumed = at_unseen_ages | in_an_unseen_economy | bool(chosen.stand_ins)
        for gap, has_it in _gaps_of(loans, clock).items():
            self.gaps[gap].add(running.balance[has_it])
            is_assumed[has_it] = True

        figures = np.stack([flows.defaults, flows.defaulted_balance, flows.defaults * is_assumed])
        months_left = (running.term - running.age).astype(np.int64)
        for cell, rows in _rows_by_cell(loans).items():
            self.cells[cell].add(running.balance[rows])
            self.cells[cell].add_months(figures[:, rows, : months_left[rows].max()].sum(axis=1))


def _gaps_of(loans: OpenLoans, clock: TapeClock) -> dict[Gap, Bools]:
    return {
        Gap.TERM: np.isnan(in_whole_months(loans.term)),
        Gap.RATE: np.isnan(loans.rate),
        Gap.BALANCE: np.isnan(loans.balance) & ~np.isnan(loans.amount),
        Gap.BALANCE_AND_AMOUNT: np.isnan(loans.balance) & np.isnan(loans.amount),
        Gap.LATEST_MONTH: loans.months_behind(clock) != 0,
    }


def _rows_by_cell(loans: OpenLoans) -> dict[Cell, list[int]]:
    rows = defaultdict(list)
    cells = zip(loans.grade.tolist(), loans.vintage.astype(np.int64).tolist(), strict=True)
    for row, cell in enumerate(cells):
        rows[cell].append(row)
    return {Cell(*cell): own_rows for cell, own_rows in rows.items()}
