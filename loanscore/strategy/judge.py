"""Apply one model and one strategy to applications."""

from typing import NamedTuple

import numpy as np

from loanscore.arrays import Array, Bools, Floats
from loanscore.formulas.facts import Facts
from loanscore.scoring.model import Model
from loanscore.strategy.rulebook import PASSED, Checks, Rulebook
from loanscore.strategy.steps import Cases, Policy
from loanscore.strategy.strategy import Strategy
from loanscore.version.assessment import Assessment, Assessor
from loanscore.version.screen import Flag
from loanscore.version.version import Version


class Judgement(NamedTuple):
    """What was made of some applications, and why."""

    assessment: Assessment
    cases: Cases
    found: Bools
    """Whether each of the policy's findings holds, in the shape (findings, rows)."""
    decision: Array
    flags: Array
    """The assessment's flags, with those marked as decisive on which an approval would rest."""

    @property
    def checks(self) -> Checks:
        return self.cases.checks

    def take(self, rows: Array) -> "Judgement":
        return Judgement(
            assessment=self.assessment.take(rows),
            cases=self.cases.take(rows),
            found=self.found[:, rows],
            decision=self.decision[rows],
            flags=self.flags[rows],
        )


class Judge:
    def __init__(self, version: Version, model: Model, strategy: Strategy) -> None:
        self.strategy = strategy
        self.assessor = Assessor(version.schema, version.segments, model)
        self.rulebook = Rulebook(strategy, version)
        self.policy = Policy(strategy)

    def judge(self, facts: Facts, raw: Floats | None = None) -> Judgement:
        """Assess the applications, check the rules, and let the policy's steps decide.

        `raw` is the model's output, if that is known already.
        """
        assessment = self.assessor.assess(
            facts.model_inputs,
            try_gaps_below=self.strategy.approves_below,
            raw=raw,
            unfounded=self.rulebook.layout.schema.unfounded(facts.values),
        )
        checks = self.rulebook.check(facts, assessment.probability, assessment.log_odds)
        if assessment.gap_risks is None:
            flags = assessment.flags
            rests_on_a_gap = np.zeros(len(flags), np.bool_)
        else:
            is_decisive = self._decisive_gaps(facts, assessment, assessment.gap_risks, checks)
            flags = _marked_as_decisive(assessment.flags, is_decisive)
            rests_on_a_gap = np.asarray(is_decisive.any(axis=1))
        cases = Cases(assessment.probability, assessment.unjudged, rests_on_a_gap, checks)
        found = self.policy.find(cases)
        return Judgement(assessment, cases, found, self.policy.decide(found), flags)

    def _decisive_gaps(
        self, facts: Facts, assessment: Assessment, gap_risks: Floats, checks: Checks
    ) -> Bools:
        """The gaps and unknown categories that, filled in, could stand in the way of approval."""
        approves_below = self.strategy.approves_below
        is_decisive = gap_risks >= approves_below
        if not self.rulebook.follows_risk:
            return is_decisive

        # Nor may a gap win a better grade's limit, or get an application past a rule on the score.
        # So those that would still be approved are checked again at their worst probability.
        worst = assessment.worst
        could_be_riskier = (assessment.probability < worst) & (worst < approves_below)
        rows = np.flatnonzero(could_be_riskier & _passes_all(checks))
        if len(rows):
            risk = worst[rows]
            checks_at_worst = self.rulebook.check(facts.take(rows), risk, np.log(risk / (1 - risk)))
            held_rows = rows[~_passes_all(checks_at_worst)]
            # It is not worked out which of their gaps is to blame, so all of them are marked.
            is_decisive[held_rows] = assessment.flags[held_rows] != Flag.NONE.value
        return is_decisive


def _passes_all(checks: Checks) -> Bools:
    return np.asarray((checks.results == PASSED).all(axis=1))


def _marked_as_decisive(flags: Array, is_decisive: Bools) -> Array:
    marked = flags.copy()
    was_gap = flags[is_decisive] == Flag.GAP.value
    marked[is_decisive] = np.where(was_gap, Flag.DECISIVE_GAP.value, Flag.DECISIVE_CATEGORY.value)
    return marked
