"""The lending policy: a list of steps, each of which may find something against an application.

The first finding decides, and an application with no finding is approved. No other code turns a
probability into a decision. The reasons, the notice and the back-test all read these findings.

A new kind of step is one class here, and one line in STEPS.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from loanscore.arrays import Array, Bools, Floats, kernel
from loanscore.strategy.rulebook import FIRED, UNDECIDED, Checks
from loanscore.strategy.strategy import APPROVE, DECISIONS, DECLINE, OVER_LIMIT, REFER, Strategy

_LIMIT_TEXT = "The amount requested is more than we can lend on this application"


@dataclass(frozen=True)
class Finding:
    """One thing that a step can have against an application."""

    code: str
    then: int
    """DECLINE or REFER: the decision, if no earlier finding has settled it."""
    text: str | None = None
    """The reason that it gives, if it has one of its own."""


class Cases(NamedTuple):
    """All that the steps know. Each array has one entry for each application."""

    probability: Floats
    unjudged: Bools
    rests_on_a_gap: Bools
    """Whether an ordinary value in one of its gaps would stand in the way of its approval."""
    checks: Checks
    """What the rules and limits came to."""

    def take(self, rows: Array) -> "Cases":
        return Cases(
            probability=self.probability[rows],
            unjudged=self.unjudged[rows],
            rests_on_a_gap=self.rests_on_a_gap[rows],
            checks=self.checks.take(rows),
        )


class Step(ABC):
    def __init__(self, strategy: Strategy) -> None:
        self.strategy = strategy

    @abstractmethod
    def findings(self) -> list[Finding]:
        """What it can find under this strategy. A step that can find nothing is left out."""

    @abstractmethod
    def find(self, cases: Cases) -> Bools:
        """Where each finding holds: one row of applications for each, or that row if it has one."""

    def is_moot(self, cases: Cases) -> Bools | bool:
        """Whether this step's findings, though they may hold, can have played no part."""
        return False

    def follows_from_the_score(self, cases: Cases) -> Bools | bool:
        """Whether a better score could have spared an application this step's findings.

        If so, the model's reasons are among the reasons for a decline.
        """
        return False


class _Rules(Step):
    """The lender's rules that lead to one decision. Each rule is a finding."""

    then: int

    def __init__(self, strategy: Strategy) -> None:
        super().__init__(strategy)
        word = DECISIONS[self.then]
        places = [place for place, rule in enumerate(strategy.rules) if rule.then == word]
        self._places = np.array(places, np.int64)

    def findings(self) -> list[Finding]:
        rules = [self.strategy.rules[place] for place in self._places]
        return [Finding(rule.code, self.then, rule.text) for rule in rules]

    def find(self, cases: Cases) -> Bools:
        return np.asarray(cases.checks.results.take(self._places, axis=1).T == FIRED)


class DecliningRules(_Rules):
    then = DECLINE


class Unjudged(Step):
    """The model cannot judge the application, so its score must not decline it."""

    def findings(self) -> list[Finding]:
        return [Finding("UNJUDGED", REFER)]

    def find(self, cases: Cases) -> Bools:
        return cases.unjudged


class Cutoff(Step):
    def findings(self) -> list[Finding]:
        return [Finding("CUTOFF", DECLINE)]

    def find(self, cases: Cases) -> Bools:
        return self.strategy.too_risky(cases.probability)

    def follows_from_the_score(self, cases: Cases) -> bool:
        return True


class OverLimit(Step):
    """The amount is more than the limit of the application's grade."""

    def findings(self) -> list[Finding]:
        if not self.strategy.has_limits:
            return []
        return [Finding(OVER_LIMIT, DECLINE, self.strategy.limit_text or _LIMIT_TEXT)]

    def find(self, cases: Cases) -> Bools:
        return np.asarray(cases.checks.result_of_limit == FIRED)

    def is_moot(self, cases: Cases) -> Bools:
        """Past the cutoff, no amount would be lent. A limit on an unjudged score is no limit."""
        return self.strategy.too_risky(cases.probability) | cases.unjudged

    def follows_from_the_score(self, cases: Cases) -> Bools:
        """In the best grade, no better score would have raised the limit."""
        return cases.checks.grade > 0


class ReferringRules(_Rules):
    then = REFER


class Undecided(Step):
    """A gap leaves it open whether a rule fires, or whether the amount is within its limit."""

    def findings(self) -> list[Finding]:
        return [] if self.strategy.bare else [Finding("UNDECIDED", REFER)]

    def find(self, cases: Cases) -> Bools:
        return np.asarray((cases.checks.results == UNDECIDED).any(axis=1))


class ReviewBand(Step):
    """The probability is below the cutoff, but too near it to approve without a look."""

    def findings(self) -> list[Finding]:
        return [] if self.strategy.review_from is None else [Finding("REVIEW_BAND", REFER)]

    def find(self, cases: Cases) -> Bools:
        probability = cases.probability
        return (probability >= self.strategy.approves_below) & (probability < self.strategy.cutoff)


class RestsOnAGap(Step):
    def findings(self) -> list[Finding]:
        return [Finding("RESTS_ON_A_GAP", REFER)]

    def find(self, cases: Cases) -> Bools:
        return cases.rests_on_a_gap


STEPS: list[type[Step]] = [
    DecliningRules,
    Unjudged,
    Cutoff,
    OverLimit,
    ReferringRules,
    Undecided,
    ReviewBand,
    RestsOnAGap,
]
"""In the order in which they decide."""


class Policy:
    """The steps of one strategy."""

    def __init__(self, strategy: Strategy) -> None:
        self.findings: list[Finding] = []
        """All that the steps can find, in the order in which they decide."""
        self._steps: list[tuple[Step, slice]] = []
        """Each step, with the places of its own among the findings."""
        for kind in STEPS:
            step = kind(strategy)
            if own := step.findings():
                first = len(self.findings)
                self._steps.append((step, slice(first, first + len(own))))
                self.findings += own
        self._decisions = np.array([finding.then for finding in self.findings], np.int64)

    def find(self, cases: Cases) -> Bools:
        """Whether each finding holds for each application, in the shape (findings, rows)."""
        found = np.empty((len(self.findings), len(cases.probability)), np.bool_)
        for step, places in self._steps:
            found[places] = step.find(cases)
        return found

    def decide(self, found: Bools) -> Array:
        """Each application's decision, from what `find` gave."""
        return _first_decides(found, self._decisions)

    def played_a_part(self, cases: Cases, found: Bools) -> Bools:
        """What `find` gave, without the findings that are moot. Only the rest can be reasons."""
        played_a_part = found.copy()
        for step, places in self._steps:
            is_moot = step.is_moot(cases)
            if is_moot is not False:
                played_a_part[places] &= np.logical_not(is_moot)
        return played_a_part

    def score_played_a_part(self, cases: Cases, found: Bools) -> Bools:
        """Whether anything that was found against each application follows from its score."""
        played_a_part = np.zeros(len(cases.probability), np.bool_)
        for step, places in self._steps:
            follows = step.follows_from_the_score(cases)
            if follows is not False:
                played_a_part |= found[places].any(axis=0) & follows
        return played_a_part & ~cases.unjudged


def decide_by_risk(
    strategy: Strategy, probability: Floats, unjudged: Bools, worst: Floats
) -> Array:
    """The decisions of a bare cutoff, on loans of which only the model's figures are at hand.

    `worst` is the highest probability that each could have with one of its gaps filled in.
    """
    policy = Policy(strategy)
    rests_on_a_gap = worst >= strategy.approves_below
    cases = Cases(probability, unjudged, rests_on_a_gap, Checks.of_no_rules(len(probability)))
    return policy.decide(policy.find(cases))


@kernel
def _first_decides(found: Bools, decision_of_finding: Array) -> Array:
    """`found` has the shape (findings, rows)."""
    decisions = np.full(found.shape[1], APPROVE, np.int64)
    # Going from the last finding to the first, each overrules those after it.
    for finding in range(len(found) - 1, -1, -1):
        for row in range(found.shape[1]):
            if found[finding, row]:
                decisions[row] = decision_of_finding[finding]
    return decisions
