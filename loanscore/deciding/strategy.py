"""The lender's policy. No other code turns a probability into a decision."""

import hashlib
import json
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import ConfigDict, Field, with_config

from loanscore.arrays import Array, Bools, Floats

DECISIONS = ("approve", "decline", "refer")
APPROVE, DECLINE, REFER = range(len(DECISIONS))
OVER_LIMIT = "OVER_LIMIT"
"""The code of a grade's limit, among those of the rules."""

_strict = with_config(ConfigDict(extra="forbid", allow_inf_nan=False))
_Number = Annotated[float, Field(strict=True)]
_Share = Annotated[_Number, Field(ge=0, le=1)]
_Positive = Annotated[_Number, Field(gt=0)]
_Text = Annotated[str, Field(pattern=r"\S", max_length=1000)]


@_strict
@dataclass(frozen=True)
class Rule:
    code: _Text
    when: str
    then: Literal["decline", "refer"]
    text: _Text
    protected: bool = False
    """The lender's statement that it knows the rule to rest on a protected attribute."""


@_strict
@dataclass(frozen=True)
class Grade:
    name: _Text
    below: _Share = 1.0
    rate: _Share | None = None
    limit: _Positive | str | None = None


@_strict
@dataclass(frozen=True)
class OfferTerms:
    least: _Positive
    step: _Positive = 1.0
    recompute: tuple[tuple[str, str], ...] = ()
    """Each field that follows from the amount, with its expression."""
    unchanged: tuple[str, ...] = ()
    """Inputs that only seem to follow from it."""


@_strict
@dataclass(frozen=True)
class FieldCodes:
    """What a strategy declares of a field that its formulas name."""

    name: str
    codes: tuple[_Number, ...]
    """Values that are no amounts, such as a bureau's -9."""


class Verdicts(NamedTuple):
    """What the rules and limits say of each application."""

    knocked_out: Bools
    over_limit: Bools
    held: Bools
    """By a referring rule, or by one that a gap leaves undecided."""


@_strict
@dataclass(frozen=True)
class Strategy:
    cutoff: _Share
    """An application is declined at or above this probability of default."""
    cutoff_score: _Number | None = None
    """The least score that passes, if the cutoff was given as one."""
    review_from: _Share | None = None
    amount: str | None = None
    loss_given_default: _Share | None = None
    rules: tuple[Rule, ...] = ()
    grades: tuple[Grade, ...] = ()
    limit_text: _Text | None = None
    offer: OfferTerms | None = None
    fields: tuple[FieldCodes, ...] = ()

    @property
    def codes(self) -> dict[str, tuple[float, ...]]:
        return {field.name: field.codes for field in self.fields}

    @cached_property
    def content(self) -> dict[str, Any]:
        """Without what is not set, so that a setting that is added later changes no id."""
        return dict(_without_blanks(asdict(self)))

    @cached_property
    def id(self) -> str:
        return hashlib.sha256(json.dumps(self.content, sort_keys=True).encode()).hexdigest()[:12]

    @property
    def bare(self) -> bool:
        """Whether it is a cutoff and nothing more."""
        return self.content.keys() <= {"cutoff", "cutoff_score"}

    @property
    def ungraded(self) -> str | None:
        """Says so, if the riskiest approvals lie past the last grade."""
        if not self.grades or self.withholds_approval(np.array(below := self.grades[-1].below)):
            return None
        return f"From a probability of {below:g}, approvals have no grade, rate or limit."

    def contradiction(self) -> str | None:
        codes, names = [rule.code for rule in self.rules], [grade.name for grade in self.grades]
        if not 0 < self.cutoff < 1:
            return f"cutoff: it is a probability between 0 and 1, not {self.cutoff:g}"
        if self.review_from is not None and self.review_from > self.cutoff:
            return f"review_from: {self.review_from:g} is above the cutoff, {self.cutoff:g}"
        for kind, listed in (("rule", [*codes, OVER_LIMIT]), ("grade", names)):
            if twice := [name for name in listed if listed.count(name) > 1]:
                return f"{kind} {twice[0]}: another has that name"
        for better, worse in pairwise(self.grades):
            if worse.below <= better.below:
                return f"grade {worse.name}, below: it must be above that of grade {better.name}"
        if not self.amount and (self.offer or any(grade.limit for grade in self.grades)):
            return "amount: a limit or an offer needs the name of the field that holds the amount"
        if not self.amount and self.loss_given_default is not None:
            return "amount: an expected loss needs the name of the field that holds the amount"
        return None

    def too_risky(self, probability: Floats) -> Bools:
        """What the cutoff alone says of each probability, before any referral."""
        return probability >= self.cutoff

    def withholds_approval(self, probability: Floats) -> Bools:
        return probability >= (self.cutoff if self.review_from is None else self.review_from)

    def decide(
        self, probability: Floats, referred: Bools, worst: Floats, verdicts: Verdicts | None = None
    ) -> Array:
        """Positions in DECISIONS.

        `referred` marks the applications that the model cannot judge. `worst` is the highest
        probability that each could have if one of its gaps were filled in.
        """
        declined, held = self.too_risky(probability), self.withholds_approval(worst)
        if verdicts:
            declined = declined | verdicts.over_limit | verdicts.knocked_out
            referred, held = referred & ~verdicts.knocked_out, held | verdicts.held
        return np.where(referred | (held > declined), REFER, declined)

    def approves(self, probability: Floats, referred: Bools, worst: Floats | None = None) -> Bools:
        """Before any rule or limit."""
        return ~(referred | self.withholds_approval(probability if worst is None else worst))


def _without_blanks(value: Any) -> Any:
    if isinstance(value, dict):
        kept = {n: v for n, v in value.items() if v is not None and v is not False and v != ()}
        return {name: _without_blanks(item) for name, item in kept.items()}
    return list(map(_without_blanks, value)) if isinstance(value, tuple) else value
