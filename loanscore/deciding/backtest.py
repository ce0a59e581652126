"""What a strategy would have done to past applications, beside the one that is live."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from typing_extensions import TypedDict

from loanscore.arrays import Array, Bools, Floats
from loanscore.deciding.decider import Decider
from loanscore.deciding.known import Known
from loanscore.deciding.rulebook import FIRED, UNDECIDED
from loanscore.deciding.screen import DECISIVE_GAP, DECISIVE_NEW, POOLED
from loanscore.deciding.strategy import APPROVE, DECISIONS, DECLINE, OVER_LIMIT, REFER
from loanscore.errors import UnusableData

_ROWS = 100_000


class Share(TypedDict):
    """Some of the applications. `default_rate` is among those whose outcome is known."""

    count: int
    outcomes: int
    default_rate: float | None
    predicted_rate: float | None


class Step(Share):
    """`count` is all that it catches, and `first` those that no earlier step has."""

    code: str
    then: str
    first: int
    alone: int
    """Those that no other step catches."""


class GradeFigures(Share):
    grade: str


class Side(TypedDict):
    version: str
    model: str
    strategy: str
    shares: dict[str, float]
    approved: Share
    lent: float | None
    expected_loss: float | None
    expected_profit: float | None
    profit: float | None
    """On the approved loans whose outcome is known."""
    grades: list[GradeFigures]
    waterfall: list[Step]


class Group(TypedDict):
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
    swapped_out: Share
    groups: list[Group]
    """Approval rates."""
    notes: list[str]


@dataclass(frozen=True)
class Past:
    """Applications, each parsed once for the live strategy and once for the proposed one."""

    X: tuple[Floats, Floats]
    known: Known
    unreadable: int = 0
    groups: Mapping[str, Mapping[str, Bools]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


class _Decided:
    def __init__(self, decider: Decider, X: Floats, past: Past, raw: Floats | None = None) -> None:
        self.decider, self.X, self.known = decider, X, past.known
        blocks = [slice(at, at + _ROWS) for at in range(0, len(X), _ROWS)]
        parts = [self._part(X[rows], None if raw is None else raw[rows]) for rows in blocks]
        self.raw, self.decision, self.probability, self.unjudged, self.on_a_gap, *checks = map(
            np.concatenate, zip(*parts, strict=True)
        )
        ruled: list[Array | None] = [*checks, None, None, None]
        self.results, self.grade, self.amount = ruled[:3]
        self.approved: Bools = self.decision == APPROVE

    def _part(self, X: Floats, raw: Floats | None) -> tuple[Array, ...]:
        scores = self.decider.score(X, raw)
        decisive = (scores.flags == DECISIVE_GAP) | (scores.flags == DECISIVE_NEW)
        unjudged = ((scores.flags > POOLED) & ~decisive).any(axis=1)
        checks = scores.checks
        more = (checks.results, checks.grade, checks.amount) if checks else ()
        return (
            scores.raw,
            scores.decision,
            scores.probability,
            unjudged,
            decisive.any(axis=1),
            *more,
        )

    def loans(self, rows: Bools) -> Share:
        return {
            "count": int(rows.sum()),
            "outcomes": int((rows & ~np.isnan(self.known.y)).sum()),
            "default_rate": self.known.default_rate(rows),
            "predicted_rate": self.known.share(self.probability, rows),
        }

    def waterfall(self) -> list[Step]:
        strategy, risk = self.decider.strategy, self.probability
        fired = [] if self.results is None else list((self.results == FIRED).T)
        rules = [(r.code, r.then, rows) for r, rows in zip(strategy.rules, fired, strict=False)]
        steps = [step for step in rules if step[1] == DECISIONS[DECLINE]]
        steps += [
            ("UNJUDGED", "refer", self.unjudged),
            ("CUTOFF", "decline", strategy.too_risky(risk)),
        ]
        if any(grade.limit for grade in strategy.grades):
            steps.append((OVER_LIMIT, "decline", fired[-1]))
        steps += [step for step in rules if step[1] == DECISIONS[REFER]]
        if self.results is not None:
            steps.append(("UNDECIDED", "refer", (self.results == UNDECIDED).any(axis=1)))
        if strategy.review_from is not None:
            band = strategy.withholds_approval(risk) & ~strategy.too_risky(risk)
            steps.append(("REVIEW_BAND", "refer", band))
        steps.append(("RESTS_ON_A_GAP", "refer", self.on_a_gap))
        times, caught, found = (
            sum(rows.astype(np.int16) for *_, rows in steps),
            np.zeros_like(self.approved),
            [],
        )
        for code, then, rows in steps:
            first, alone = int((rows & ~caught).sum()), int((rows & (times == 1)).sum())
            found.append(Step(code=code, then=then, **self.loans(rows), first=first, alone=alone))
            caught = caught | rows
        return found


def backtest(live: Decider, proposed: Decider, past: Past) -> Backtest:
    if not len(past.known.y):
        raise UnusableData(f"There is no application to test on. {' '.join(past.notes)}".strip())
    old = _Decided(live, past.X[0], past)
    new = _Decided(proposed, past.X[1], past, old.raw if live.model is proposed.model else None)
    money = _Money(old, new)
    return {
        "rows": len(past.known.y),
        "unreadable_rows": past.unreadable,
        "live": _side(old, money),
        "proposed": _side(new, money),
        "swapped_in": new.loans(new.approved & ~old.approved),
        "swapped_out": new.loans(old.approved & ~new.approved),
        "groups": [
            Group(
                column=column,
                group=label,
                count=int(rows.sum()),
                live=past.known.share(old.approved, rows) or 0.0,
                proposed=past.known.share(new.approved, rows) or 0.0,
            )
            for column, groups in past.groups.items()
            for label, rows in groups.items()
            if rows.any()
        ],
        "notes": [*past.notes, *filter(None, [proposed.strategy.ungraded]), *money.notes],
    }


class _Money:
    """One set of assumptions for both sides, so that their figures can be compared."""

    def __init__(self, old: _Decided, new: _Decided) -> None:
        business = new.decider.version.summary.settings.get("business") or {}
        named = [
            side.amount
            for side in (new, old)
            if side.decider.strategy.amount and side.amount is not None
        ]
        if business.get("amount") in (names := new.decider.version.schema.names):
            named.append(new.X[:, names.index(business["amount"])])
        self.amount = np.nan_to_num(named[0]) if named else None
        losses = [side.decider.strategy.loss_given_default for side in (new, old)]
        self.loss = next(
            (s for s in (*losses, business.get("loss_given_default")) if s is not None), None
        )
        self._margin, self.notes = business.get("margin"), list[str]()
        if self.amount is None or self.loss is None:
            self.notes.append("For loss and profit, give amount and loss_given_default.")
        elif self._margin is None:
            self.notes.append(
                "A repaid loan is taken to earn its grade's rate once, on its amount."
            )
        else:
            self.notes.append(
                f"A repaid loan is taken to earn {self._margin:.1%}, as [business] says."
            )

    def margins(self, side: _Decided) -> Floats:
        if self._margin is not None or side.grade is None:
            return np.full(len(side.known.y), self._margin, np.float64)
        rates = [*(grade.rate for grade in side.decider.strategy.grades), None]
        return np.asarray(np.array(rates, np.float64)[side.grade])


def _side(side: _Decided, money: _Money) -> Side:
    decider, approved = side.decider, side.approved
    amount = np.full(len(approved), np.nan) if money.amount is None else money.amount
    lost = amount * (np.nan if money.loss is None else money.loss)
    earned = amount * money.margins(side)

    def total(values: Floats, rows: Bools = approved) -> float | None:
        return None if np.isnan(added := values[rows] @ side.known.weight[rows]) else float(added)

    def profit(risk: Floats) -> Floats:
        return np.asarray((1 - risk) * earned - risk * lost)

    known = approved & ~np.isnan(side.known.y)
    return {
        "version": decider.version.name,
        "model": decider.name,
        "strategy": decider.strategy.id,
        "shares": {
            name: side.known.share(side.decision == at) or 0.0 for at, name in enumerate(DECISIONS)
        },
        "approved": side.loans(approved),
        "lent": total(amount),
        "expected_loss": total(side.probability * lost),
        "expected_profit": total(profit(side.probability)),
        "profit": total(profit(side.known.y), known) if known.any() else None,
        "grades": [
            GradeFigures(grade=grade.name, **side.loans(approved & (side.grade == at)))
            for at, grade in enumerate(decider.strategy.grades)
        ],
        "waterfall": side.waterfall(),
    }
