"""From parsed applications to decisions. Every interface comes through here."""

from collections.abc import Mapping

import numpy as np

from loanscore.arrays import Floats
from loanscore.deciding.answer_columns import Labels, Warnings
from loanscore.deciding.assessor import Assessor, Scores
from loanscore.deciding.decisions import Decisions
from loanscore.deciding.explanations import Explanations
from loanscore.deciding.reasons import Reasons, Wording
from loanscore.deciding.strategy import DECISIONS, Strategy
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
        self.schema = version.schema
        self.name = model or version.champion
        self.model = version.model(self.name)
        self.strategy = strategy or version.strategies[self.name]
        self.assessor = Assessor(version.schema, version.segments, self.model)
        self.reasons = Reasons(version.schema, version.wording, wording or {})
        self.explanations = Explanations(version, self.model, self.strategy, self.reasons)

    def score(self, X: Floats) -> Scores:
        return self.assessor.score(X, self.strategy)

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
            warnings=Warnings(self.assessor.screen, scores.flags),
            simulated=self.version.summary.simulated or None,
            applications=applications,
            scores=scores,
        )
        if reasons:
            decisions.reasons = self.explanations.reasons(scores, self.explanations.points(scores))
        return decisions

    def explain(self, applications: Applications) -> Decisions:
        """Decisions with their reasons, and with each input's points."""
        decisions, explanations = self.decide(applications), self.explanations
        points = explanations.points(decisions.scores)
        decisions.base_score, decisions.exact = explanations.base_score, self.model.scorer.exact
        decisions.contributions = list(map(explanations.contributions, points, applications.inputs))
        decisions.reasons = explanations.reasons(decisions.scores, points)
        return decisions

    def warm(self) -> None:
        """Compile, or fetch from the cache, every kernel that this model will need."""
        example = self.schema.parse_one(self.schema.example())
        self.explain(example)
        self.assessor.worst(self.assessor.screen.apply(example.X), np.zeros(1))
