"""What a strategy would have done to past applications, beside the one that is live."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from typing_extensions import TypedDict

from loanscore.arrays import Bools, Floats
from loanscore.deciding.decider import Decider
from loanscore.errors import UnusableData
from loanscore.offline.choosing import AtCutoff, break_even_rate, profit_by_cutoff
from loanscore.offline.known import Known
from loanscore.offline.money import Money, PossibleLoans, notes_on
from loanscore.offline.rerun import Rerun, rerun, take_up_of
from loanscore.strategy.strategy import DECISIONS


class Share(TypedDict):
    """Some of the applications. `default_rate` is among those whose outcome is known."""

    count: int
    outcomes: int
    default_rate: float | None
    predicted_rate: float | None


class Caught(Share):
    """One line of the waterfall: the applications against which one finding holds."""

    code: str
    then: str
    first: int
    """Those that no earlier finding has caught, and that this one therefore decides."""
    alone: int
    """Those that no other finding catches."""


class GradeFigures(Share):
    grade: str
    rate: float | None
    break_even_rate: float | None


class Side(TypedDict):
    """How the live strategy did, or the proposed one."""

    version: str
    model: str
    strategy: str
    cutoff: float
    shares: dict[str, float]
    approved: Share
    offers: int | None
    """How many declines have an offer. It is null where offers are not counted."""
    lent: float | None
    """This and the next three count offers too, at their take-up."""
    expected_loss: float | None
    expected_profit: float | None
    profit: float | None
    """On the approved loans whose outcome is known, weighted as for their default rate."""
    grades: list[GradeFigures]
    waterfall: list[Caught]
    cutoffs: list[AtCutoff]


class Group(TypedDict):
    """The approval rates of one group of a protected attribute."""

    column: str
    group: str
    count: int
    live: float
    proposed: float


class Backtest(TypedDict):
    rows: int
    unreadable_rows: int
    live: Side
    proposed: Side
    swapped_in: Share
    """Those that only the proposed strategy approves."""
    swapped_out: Share
    groups: list[Group]
    notes: list[str]


@dataclass(frozen=True, kw_only=True)
class Past:
    """Past applications. The two strategies may need other fields, so each has its own rows."""

    for_live: Floats
    for_proposed: Floats
    known: Known
    unreadable: int = 0
    """How many more there were, which one side or the other could not read."""
    groups: Mapping[str, Mapping[str, Bools]] = field(default_factory=dict)
    """The members of each group of each protected attribute."""
    notes: tuple[str, ...] = ()


def backtest(live: Decider, proposed: Decider, past: Past) -> Backtest:
    known = past.known
    if not len(known.y):
        raise UnusableData(f"There is no application to test on. {' '.join(past.notes)}".strip())
    old = rerun(live, past.for_live)
    known_raw = old.raw if live.model is proposed.model else None
    new = old if proposed is live else rerun(proposed, past.for_proposed, known_raw)
    old_money, new_money = Money(old, other=new), Money(new, other=old)
    notes = list(past.notes)
    if proposed.strategy.ungraded:
        notes.append(proposed.strategy.ungraded)
    notes += notes_on(old_money, new_money)
    return {
        "rows": len(known.y),
        "unreadable_rows": past.unreadable,
        "live": _side(old, known, old_money),
        "proposed": _side(new, known, new_money),
        "swapped_in": _share(new, known, new.approved & ~old.approved),
        "swapped_out": _share(new, known, old.approved & ~new.approved),
        "groups": [
            Group(
                column=column,
                group=label,
                count=int(members.sum()),
                live=known.share(old.approved, members) or 0.0,
                proposed=known.share(new.approved, members) or 0.0,
            )
            for column, groups in past.groups.items()
            for label, members in groups.items()
            if members.any()
        ],
        "notes": notes,
    }


def _share(side: Rerun, known: Known, rows: Bools) -> Share:
    return {
        "count": int(rows.sum()),
        "outcomes": int((rows & known.has_outcome).sum()),
        "default_rate": known.default_rate(rows),
        "predicted_rate": known.share(side.probability, rows),
    }


def _side(side: Rerun, known: Known, money: Money) -> Side:
    decider, approved = side.decider, side.approved
    asked, offered = money.as_asked, money.as_offered
    # The loans as they were asked for come first, and then those that are offered.
    loans = PossibleLoans._make(np.concatenate(pair) for pair in zip(asked, offered, strict=True))
    take_up = take_up_of(decider) if decider.offers else None
    chance_of_lending = np.append(approved, np.full(len(offered.row), take_up or 0.0))
    weight = known.weight[loans.row] * chance_of_lending
    outcome_weight = known.outcome_weight[loans.row] * chance_of_lending
    expected = money.expected(loans)
    known_profit = expected.profit_given(loans.probability, known.y[loans.row])

    def total(values: Floats, rows: Bools, weight: Floats = weight) -> float | None:
        weighted_sum = values[rows] @ weight[rows]
        return None if np.isnan(weighted_sum) else float(weighted_sum)

    is_lent = chance_of_lending > 0
    has_ended = is_lent & known.has_outcome[loans.row]
    as_asked = slice(len(asked.row))
    return {
        "version": decider.version.name,
        "model": decider.name,
        "strategy": decider.strategy.id,
        "cutoff": decider.strategy.cutoff,
        "shares": {
            name: known.share(side.decision == place) or 0.0 for place, name in enumerate(DECISIONS)
        },
        "approved": _share(side, known, approved),
        "offers": None if take_up is None else len(offered.row),
        "lent": total(loans.amount, is_lent),
        "expected_loss": total(expected.loss, is_lent),
        "expected_profit": total(expected.profit, is_lent),
        "profit": total(known_profit, has_ended, outcome_weight) if has_ended.any() else None,
        "grades": _grades(side, known, money),
        "waterfall": _waterfall(side, known),
        "cutoffs": profit_by_cutoff(side, known, expected.profit[as_asked], known_profit[as_asked]),
    }


def _grades(side: Rerun, known: Known, money: Money) -> list[GradeFigures]:
    lines = []
    for place, grade in enumerate(side.decider.strategy.grades):
        rows = side.approved & (side.grade == place)
        line = GradeFigures(
            grade=grade.name,
            **_share(side, known, rows),
            rate=grade.rate,
            break_even_rate=break_even_rate(money, known, rows),
        )
        lines.append(line)
    return lines


def _waterfall(side: Rerun, known: Known) -> list[Caught]:
    """What each finding catches, in the order in which they decide."""
    has_one_finding = side.found.sum(axis=0) == 1
    caught_earlier = np.zeros(len(side.decision), bool)
    lines = []
    for finding, rows in zip(side.decider.judge.policy.findings, side.found, strict=True):
        line = Caught(
            code=finding.code,
            then=DECISIONS[finding.then],
            **_share(side, known, rows),
            first=int((rows & ~caught_earlier).sum()),
            alone=int((rows & has_one_finding).sum()),
        )
        lines.append(line)
        caught_earlier |= rows
    return lines
