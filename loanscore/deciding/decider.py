"""From parsed applications to decisions. Every interface comes through here."""

from collections.abc import Mapping
from copy import copy

import numpy as np

from loanscore.arrays import Floats
from loanscore.deciding.answer_columns import Figures, Labels, Patterns
from loanscore.deciding.assessor import Assessor, Scores
from loanscore.deciding.decisions import Decisions
from loanscore.deciding.explanations import Explanations
from loanscore.deciding.offers import Offers
from loanscore.deciding.reasons import MOST_REASONS, Reason, Reasons, Wording
from loanscore.deciding.rulebook import FIRED, Checks, Rulebook
from loanscore.deciding.screen import POOLED
from loanscore.deciding.strategy import DECISIONS, DECLINE, Strategy
from loanscore.registry.version import Version
from loanscore.schema.applications import Applications


class Decider:
    """One model of one version, under one strategy and one wording."""

    def __init__(
        self,
        version: Version,
        *,
        model: str | None = None,
        strategy: Strategy | None = None,
        wording: Mapping[str, Wording] | None = None,
    ) -> None:
        self.version = version
        self.name = model or version.champion
        self.model = version.model(self.name)
        self.strategy = strategy or version.strategies[self.name]
        self.rulebook = None if self.strategy.bare else Rulebook(self.strategy, version)
        self.schema = self.rulebook.schema if self.rulebook else version.schema
        """All that an application must have: the model's inputs, and what the rules name."""
        terms = self.strategy.offer
        self._offers = Offers(self.rulebook, terms, self.score) if self.rulebook and terms else None
        self.assessor = Assessor(version.schema, version.segments, self.model)
        self.reasons = Reasons(version.schema, version.wording, wording or {})
        self.explanations = Explanations(version, self.model, self.strategy, self.reasons)
        self.explains_at_once = False
        """Whether it is warm, and explains too quickly to be worth a thread."""

    def score(self, X: Floats, raw: Floats | None = None) -> Scores:
        return self.assessor.score(X, self.strategy, self.rulebook, raw)

    def decide(self, applications: Applications, *, reasons: bool = False) -> Decisions:
        return self.answer(applications, self.score(applications.X), reasons=reasons)

    def answer(self, applications: Applications, scores: Scores, *, reasons: bool) -> Decisions:
        """The decisions on applications that have been scored."""
        decisions = Decisions(
            id=applications.ids,
            version=self.version.name,
            model=self.name,
            probability=scores.probability,
            score=np.rint(self.version.scale.points(scores.log_odds)).astype(np.int64),
            decision=Labels(DECISIONS, scores.decision),
            cutoff=self.strategy.cutoff,
            strategy=self.strategy.id,
            warnings=Patterns(self.assessor.screen.warnings, scores.flags),
            simulated=self.version.summary.simulated or None,
            applications=applications,
            scores=scores,
        )
        if self.rulebook and scores.checks:
            self._add_terms(decisions, self.rulebook, scores.checks)
        return self.with_reasons(decisions) if reasons else decisions

    def _add_terms(self, decisions: Decisions, rulebook: Rulebook, checks: Checks) -> None:
        strategy, grades = self.strategy, self.strategy.grades
        if grades:
            decisions.grade = Labels([*(grade.name for grade in grades), None], checks.grade)
        if any(grade.rate is not None for grade in grades):
            rates = np.array([*(grade.rate for grade in grades), None], np.float64)
            decisions.rate = Figures(rates[checks.grade])
        if limited := any(grade.limit for grade in grades):
            decisions.limit = Figures(checks.limit)
        if strategy.loss_given_default is not None:
            at_risk = strategy.loss_given_default * checks.amount
            decisions.expected_loss = Figures(decisions.probability * at_risk)
        if strategy.rules or limited:
            decisions.rules = Patterns(rulebook.fired, checks.results)
            decisions.undecided = Patterns(rulebook.undecided, checks.results)
        if self._offers:
            X, decision = decisions.applications.X, decisions.scores.decision
            decisions.offer = self._offers.of(X, decision, checks)

    def with_reasons(self, decisions: Decisions, points: Floats | None = None) -> Decisions:
        explained = copy(decisions)
        explained.reasons = self._reasons_for(decisions.scores, points)
        return explained

    def with_declines_reasons(self, decisions: Decisions) -> Decisions:
        declined = decisions.scores.decision == DECLINE
        reasons = self._reasons_for(decisions.scores.take(np.flatnonzero(declined)), None)
        found = iter(reasons if isinstance(reasons, list) else reasons.tolist())
        explained = copy(decisions)
        explained.reasons = [next(found) if one else None for one in declined.tolist()]
        return explained

    def _reasons_for(
        self, scores: Scores, points: Floats | None
    ) -> Patterns | list[list[Reason] | None]:
        """A rule's come first. The model's follow, unless rules alone declined the application."""
        explanations = self.explanations
        own = explanations.reasons(
            scores, explanations.points(scores) if points is None else points
        )
        if not (self.rulebook and scores.checks):
            return own
        reasons, results = own.tolist(), scores.checks.results
        too_risky = self.strategy.too_risky(scores.probability)
        unjudged = scores.flags.max(axis=1) > POOLED
        for row in np.flatnonzero((results == FIRED).any(axis=1)).tolist():
            declined = scores.decision[row] == DECLINE
            # In the best grade, no better score would have raised the limit.
            graded_down = results[row, -1] == FIRED and scores.checks.grade[row] > 0
            by_model = (too_risky[row] or graded_down) and not unjudged[row]
            following = reasons[row] if by_model or not declined else None
            ruled = self.rulebook.reasons(results[row], declined=declined)
            reasons[row] = [*ruled, *(following or ())][:MOST_REASONS]
        return reasons

    def explain(self, applications: Applications) -> Decisions:
        """Decisions with their reasons, and with each input's points."""
        decisions, explanations = self.decide(applications), self.explanations
        points = explanations.points(decisions.scores)
        decisions.base_score, decisions.exact = explanations.base_score, self.model.scorer.exact
        decisions.contributions = list(map(explanations.contributions, points, applications.inputs))
        return self.with_reasons(decisions, points)

    def warm(self) -> None:
        """Compile, or fetch from the cache, every kernel that this model will need."""
        example = self.schema.parse_one(self.schema.example())
        self.explain(example)
        self.assessor.worst(self.assessor.screen.apply(self.score(example.X).X), np.zeros(1))
        self.explains_at_once = self.model.scorer.quick
