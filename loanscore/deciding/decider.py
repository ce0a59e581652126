"""From parsed applications to decisions. Every interface comes through here."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from loanscore.arrays import Floats
from loanscore.deciding.answer_columns import Figures, Labels, Patterns
from loanscore.deciding.decisions import Decisions
from loanscore.deciding.explanations import Explanations
from loanscore.deciding.factors import Factors
from loanscore.deciding.lifetime_figures import LifetimeFigures
from loanscore.deciding.phrasebook import Phrasebook
from loanscore.deciding.reason_lists import ReasonLists
from loanscore.deciding.reasons import Reasons
from loanscore.formulas.facts import Facts
from loanscore.schema.applications import Applications
from loanscore.strategy.judge import Judge, Judgement
from loanscore.strategy.offers import Offers
from loanscore.strategy.strategy import DECISIONS, DECLINE, Strategy
from loanscore.version.version import Version
from loanscore.version.wording import Wording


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
        """By default it uses the version's best model, with the cutoff and wording of training."""
        self.version = version
        self.name = model or version.champion
        self.model = version.model(self.name)
        self.strategy = strategy or Strategy(version.cutoffs[self.name])
        self.judge = Judge(version, self.model, self.strategy)
        self.schema = self.judge.rulebook.layout.schema
        """All that an application must have: the model's inputs, and what the formulas name."""
        self.phrasebook = Phrasebook(version.schema, version.wording, wording or {})
        self.explanations = Explanations(version, self.model, self.judge)
        self.factors = Factors(
            version, self.model, self.strategy, self.explanations, self.phrasebook
        )
        self._reasons = Reasons(self.judge, self.factors, self.phrasebook)
        offer = self.strategy.offer
        self.offers = Offers(self.judge, offer, is_bound=self.model.bound) if offer else None
        self._lifetime = LifetimeFigures(version, self.strategy) if self.strategy.term else None
        self._is_warm = False

    @property
    def explains_at_once(self) -> bool:
        """Whether it is warm, and explains too quickly to be worth a thread."""
        return self._is_warm and self.model.scorer.quick

    @property
    def needs_records(self) -> bool:
        """Whether a row of facts is not enough to decide on, since offers reduce its lists anew."""
        return self.offers is not None and self.offers.need_lists

    def warm(self) -> None:
        """Compile, or fetch from the cache, every kernel that this model will need."""
        example = self.schema.parse_one(self.schema.example())
        assessment = self.explain(example).judgement.assessment
        assessor = self.judge.assessor
        assessor.worst(assessor.screen.apply(assessment.X), assessment.probability)
        if self.offers:
            self.offers.warm()
        self._is_warm = True

    def score(self, X: Floats, raw: Floats | None = None) -> Judgement:
        """Judge rows that `schema` has parsed. `raw` is the model's output, if that is known."""
        return self.judge.judge(self.schema.facts(X), raw)

    def decide(self, applications: Applications, *, reasons: bool = False) -> Decisions:
        """Decide the applications. With `reasons` every answer has reasons, and without it none."""
        judgement = self.score(applications.X)
        assessment = judgement.assessment
        return Decisions(
            id=applications.ids,
            version=self.version.name,
            model=self.name,
            probability=assessment.probability,
            score=np.rint(self.version.scale.points(assessment.log_odds)).astype(np.int64),
            decision=Labels(DECISIONS, judgement.decision),
            cutoff=self.strategy.cutoff,
            strategy=self.strategy.id,
            warnings=Patterns(self.judge.assessor.screen.warnings, judgement.flags),
            reasons=self._reasons.of(judgement, applications) if reasons else None,
            simulated=self.version.summary.simulated or None,
            applications=applications,
            judgement=judgement,
            **self._terms(applications, judgement),
        )

    def add_reasons_to_declines(self, decisions: Decisions) -> Decisions:
        """The same decisions, with reasons for those that are declines."""
        is_declined = decisions.judgement.decision == DECLINE
        if not is_declined.any():
            return decisions
        reasons = self._reasons.of_some(decisions.judgement, decisions.applications, is_declined)
        return replace(decisions, reasons=reasons)

    def explain(self, applications: Applications) -> Decisions:
        """Decisions with their reasons, and with each input's points."""
        decisions = self.decide(applications)
        points = self.points_of(decisions)
        contributions = [
            self.explanations.contributions(own_points, inputs, row)
            for own_points, inputs, row in zip(
                points, applications.inputs, applications.X, strict=True
            )
        ]
        return replace(
            decisions,
            base_score=self.explanations.base_score,
            contributions=contributions,
            reasons=self.principal_reasons(decisions, points),
            exact=self.model.scorer.exact,
        )

    def points_of(self, decisions: Decisions) -> Floats:
        """Each input's points. They are slow to work out, so the next three methods share them."""
        return self.explanations.points(decisions.judgement.assessment)

    def principal_reasons(self, decisions: Decisions, points: Floats) -> ReasonLists:
        """The reasons that the answers give."""
        return self._reasons.of(decisions.judgement, decisions.applications, points)

    def key_factors(self, decisions: Decisions, points: Floats) -> ReasonLists:
        """The score's own reasons, whatever decided. Inquiries are a fifth if they rank lower."""
        return self._reasons.key_factors(decisions.judgement, decisions.applications, points)

    def true_reasons(self, decisions: Decisions, points: Floats) -> ReasonLists:
        """Every reason that is true of each application, the most harmful first, to choose from."""
        return self._reasons.all_true(decisions.judgement, decisions.applications, points)

    def _terms(self, applications: Applications, judgement: Judgement) -> dict[str, Any]:
        """The fields that answers have only if the strategy has the setting for them."""
        strategy, checks = self.strategy, judgement.checks
        terms: dict[str, Any] = {}
        # The last name is for applications that are past the last grade.
        if strategy.grades:
            names = [*(grade.name for grade in strategy.grades), None]
            terms["grade"] = Labels(names, checks.grade)
        if strategy.has_rates:
            terms["rate"] = Figures(strategy.rates[checks.grade])
        if strategy.has_limits:
            terms["limit"] = Figures(checks.limit)
        if strategy.loss_given_default is not None:
            loss_if_defaulted = strategy.loss_given_default * checks.amount
            terms["expected_loss"] = Figures(judgement.assessment.probability * loss_if_defaulted)
        if self._lifetime and checks.term is not None and checks.payment is not None:
            terms |= self._lifetime.of(judgement, checks.term, checks.payment)
        if strategy.rules or strategy.has_limits:
            terms["rules"] = Patterns(self.judge.rulebook.fired, checks.results)
            terms["undecided"] = Patterns(self.judge.rulebook.undecided, checks.results)
        if self.offers:
            facts = Facts(applications.X, self.schema.input_count, applications.lists)
            terms["offer"] = self.offers.of(facts, judgement)
        return terms
