"""What a strategy would have done to past applications, beside the one that is live."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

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
    old_money, old_notes = _money(old, new, "live")
    new_money, new_notes = _money(new, old, "proposed")
    money_notes = [*_assumptions(old_money, new_money), *old_notes, *new_notes]
    return {
        "rows": len(past.known.y),
        "unreadable_rows": past.unreadable,
        "live": _side(old, old_money),
        "proposed": _side(new, new_money),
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
        "notes": [*past.notes, *filter(None, [proposed.strategy.ungraded]), *money_notes],
    }


@dataclass(frozen=True)
class _Money:
    """What one side takes its loans to be worth. A term is None where nothing gives it."""

    amount: Floats | None
    loss_given_default: float | None
    margin: float | None

    def margins(self, side: _Decided) -> Floats:
        if self.margin is not None or side.grade is None:
            return np.full(len(side.known.y), self.margin, np.float64)
        rates = [*(grade.rate for grade in side.decider.strategy.grades), None]
        return np.asarray(np.array(rates, np.float64)[side.grade])

    @property
    def earning(self) -> str:
        if self.margin is None:
            return "its grade's rate once, on its amount"
        return f"{self.margin:.1%}, as [business] says"


def _own_money(side: _Decided) -> _Money:
    """The terms in a side's strategy, or else those that its version was trained with."""
    strategy, version = side.decider.strategy, side.decider.version
    business = version.summary.settings.get("business") or {}
    amount = None
    if strategy.amount and side.amount is not None:
        amount = np.nan_to_num(side.amount)
    elif business.get("amount") in version.schema.names:
        amount = np.nan_to_num(side.X[:, version.schema.names.index(business["amount"])])
    loss = strategy.loss_given_default
    if loss is None:
        loss = business.get("loss_given_default")
    return _Money(amount=amount, loss_given_default=loss, margin=business.get("margin"))


def _money(side: _Decided, other: _Decided, name: str) -> tuple[_Money, list[str]]:
    """A side's own terms. It borrows from the other only what it lacks, and a note says so."""
    own, others = _own_money(side), _own_money(other)
    lacking = [term for term, value in vars(own).items() if value is None]
    if any(grade.rate is not None for grade in side.decider.strategy.grades):
        lacking = [term for term in lacking if term != "margin"]
    borrowed = {term: vars(others)[term] for term in lacking if vars(others)[term] is not None}
    if not borrowed:
        return own, []
    note = f"The {name} side gives no {' or '.join(borrowed)}, and so takes the other side's."
    return replace(own, **borrowed), [note]


def _assumptions(live: _Money, proposed: _Money) -> list[str]:
    if live.amount is None or live.loss_given_default is None:
        return ["For loss and profit, give amount and loss_given_default."]
    notes = [f"A repaid loan is taken to earn {live.earning}."]
    if proposed.margin != live.margin:
        notes.append(f"On the proposed side it earns {proposed.earning}.")
    if proposed.loss_given_default != live.loss_given_default:
        notes.append(
            f"A default loses {live.loss_given_default:.1%} of its amount on the live side, "
            f"and {proposed.loss_given_default:.1%} on the proposed side."
        )
    return notes


def _side(side: _Decided, money: _Money) -> Side:
    decider, approved = side.decider, side.approved
    amount = np.full(len(approved), np.nan) if money.amount is None else money.amount
    lost = amount * (np.nan if money.loss_given_default is None else money.loss_given_default)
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
