"""A strategy as data: what the lender's file says."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import ConfigDict, Field, with_config

from loanscore.arrays import Bools, Floats
from loanscore.errors import InvalidSetting, SettingPath
from loanscore.lifetime.curve import LONGEST_TERM
from loanscore.lifetime.prospects import Costs

DECISIONS = ("approve", "decline", "refer")
APPROVE, DECLINE, REFER = range(len(DECISIONS))
"""In arrays, a decision is its position in DECISIONS."""
OVER_LIMIT = "OVER_LIMIT"
"""The code that a grade's limit has among the codes of the rules."""

_MOST_TERMS = 24
_strict = with_config(ConfigDict(extra="forbid", allow_inf_nan=False))
_Number = Annotated[float, Field(strict=True)]
_Share = Annotated[_Number, Field(ge=0, le=1)]
_Positive = Annotated[_Number, Field(gt=0)]
_Months = Annotated[int, Field(strict=True, ge=1, le=LONGEST_TERM)]
_Text = Annotated[str, Field(pattern=r"\S", max_length=1000)]


class Mistake(NamedTuple):
    """What is wrong with one of a strategy's settings."""

    path: SettingPath
    text: str
    """It begins with the setting's name."""

    def as_error(self, source: str) -> InvalidSetting:
        return InvalidSetting(f"{source}, {self.text}", path=self.path)


@_strict
@dataclass(frozen=True)
class Rule:
    code: _Text
    when: str
    """A formula. The rule *fires* if this holds."""
    then: Literal["decline", "refer"]
    text: _Text
    """The reason that it gives."""
    protected: bool = False
    """The lender sets this to confirm that the rule may name a protected attribute, such as age."""
    final: bool = False
    """Whether only an admin may approve an application on which it has fired."""


@_strict
@dataclass(frozen=True)
class Grade:
    """An application is in the first grade whose `below` exceeds its probability of default."""

    name: _Text
    below: _Share = 1.0
    rate: _Share | None = None
    limit: _Positive | str | None = None
    """The most that may be lent, as a number or a formula."""


@_strict
@dataclass(frozen=True)
class OfferTerms:
    least: _Positive
    step: _Positive = 1.0
    recompute: tuple[tuple[str, str], ...] = ()
    """Each field that follows from the amount, with its formula."""
    unchanged: tuple[str, ...] = ()
    """Inputs that only seem to follow from the amount."""
    terms: tuple[_Months, ...] = ()
    """The terms that an offer may have, besides the one that was asked for."""


@_strict
@dataclass(frozen=True)
class Economics:
    funding_rate: _Share = 0.0
    """What the money that is lent costs, for a year."""
    cost: Annotated[_Number, Field(ge=0)] = 0.0
    """Of making one loan."""
    take_up: _Share | None = None
    """The share of offers that are accepted."""


@_strict
@dataclass(frozen=True)
class FieldCodes:
    """What a strategy declares of a field that its formulas name."""

    name: str
    codes: tuple[_Number, ...]
    """Its bureau codes, which rules are to treat as gaps."""


@_strict
@dataclass(frozen=True)
class Strategy:
    cutoff: _Share
    """An application is declined at or above this probability of default."""
    cutoff_score: _Number | None = None
    """The least score that passes, if the cutoff was given as one."""
    review_from: _Share | None = None
    """An application is referred from this probability up to the cutoff."""
    amount: str | None = None
    """The name of the field that holds the amount asked for."""
    loss_given_default: _Share | None = None
    """The share of the amount that is lost if the loan defaults."""
    rules: tuple[Rule, ...] = ()
    grades: tuple[Grade, ...] = ()
    limit_text: _Text | None = None
    """The reason that is given for an amount over its limit."""
    offer: OfferTerms | None = None
    fields: tuple[FieldCodes, ...] = ()
    term: str | None = None
    """The name of the field that holds the months asked for."""
    economics: Economics | None = None

    @cached_property
    def content(self) -> dict[str, Any]:
        """What is stored. It leaves out what is not set, so a new setting changes no old id."""
        return dict(_without_blanks(asdict(self)))

    @cached_property
    def id(self) -> str:
        """A checksum of its content."""
        text = json.dumps(self.content, sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:12]

    @property
    def bare(self) -> bool:
        """Whether it is a cutoff and nothing more."""
        return self.content.keys() <= {"cutoff", "cutoff_score"}

    @property
    def has_limits(self) -> bool:
        return any(grade.limit for grade in self.grades)

    @property
    def has_rates(self) -> bool:
        return any(grade.rate is not None for grade in self.grades)

    @property
    def rates(self) -> Floats:
        """Each grade's rate, and last that of applications past the last grade. None is NaN."""
        return np.array([*(grade.rate for grade in self.grades), None], np.float64)

    def costs(self, loss_given_default: float) -> Costs:
        economics = self.economics or Economics()
        return Costs(loss_given_default, economics.funding_rate, economics.cost)

    @property
    def bureau_codes(self) -> dict[str, tuple[float, ...]]:
        """The bureau codes that it declares, by the field's name."""
        return {field.name: field.codes for field in self.fields}

    @property
    def approves_below(self) -> float:
        """No application is approved at or above this probability."""
        return self.cutoff if self.review_from is None else self.review_from

    def too_risky(self, probability: Floats) -> Bools:
        """Whether the cutoff alone would decline each probability."""
        return probability >= self.cutoff

    @property
    def ungraded(self) -> str | None:
        """A sentence of warning, if the riskiest approvals lie past the last grade."""
        if not self.grades or self.grades[-1].below >= self.approves_below:
            return None
        end_of_grades = self.grades[-1].below
        return f"From a probability of {end_of_grades:g}, approvals have no grade, rate or limit."

    def contradiction(self) -> Mistake | None:
        """The first way in which its settings are at odds with each other, if there is one."""
        return next(self._contradictions(), None)

    def _contradictions(self) -> Iterator[Mistake]:
        if not 0 < self.cutoff < 1:
            text = f"cutoff: it is a probability between 0 and 1, not {self.cutoff:g}."
            yield Mistake(("cutoff",), text)
        if self.review_from is not None and self.review_from > self.cutoff:
            text = f"review_from: {self.review_from:g} is above the cutoff, {self.cutoff:g}."
            yield Mistake(("review_from",), text)
        for place, code in _repeats([rule.code for rule in self.rules], taken={OVER_LIMIT}):
            yield Mistake(("rules", place, "code"), f"rule {code}: another has that name.")
        for place, name in _repeats([grade.name for grade in self.grades], taken=set()):
            yield Mistake(("grades", place, "name"), f"grade {name}: another has that name.")
        for place, (better, worse) in enumerate(pairwise(self.grades), start=1):
            if worse.below <= better.below:
                text = f"grade {worse.name}, below: it must be above that of grade {better.name}."
                yield Mistake(("grades", place, "below"), text)
        if not self.amount:
            yield from self._settings_that_need_the_amount()
        if not self.term and self.offer and self.offer.terms:
            text = "term: an offer of other terms needs the name of the field that holds the term."
            yield Mistake(("offer", "terms"), text)
        if self.offer and len(self.offer.terms) > _MOST_TERMS:
            yield Mistake(("offer", "terms"), f"offer, terms: give at most {_MOST_TERMS}.")

    def _settings_that_need_the_amount(self) -> Iterator[Mistake]:
        needs = "needs the name of the field that holds the amount."
        for place, grade in enumerate(self.grades):
            if grade.limit:
                yield Mistake(("grades", place, "limit"), f"amount: a limit or an offer {needs}")
        if self.offer:
            yield Mistake(("offer",), f"amount: a limit or an offer {needs}")
        if self.loss_given_default is not None:
            yield Mistake(("loss_given_default",), f"amount: an expected loss {needs}")
        if self.term:
            yield Mistake(("term",), f"amount: a payment {needs}")


def _repeats(names: list[str], *, taken: set[str]) -> Iterator[tuple[int, str]]:
    """Each name that is taken, or that has come before, with its place."""
    seen = set(taken)
    for place, name in enumerate(names):
        if name in seen:
            yield place, name
        seen.add(name)


def _without_blanks(value: Any) -> Any:
    """The value as JSON, without members that are None, False or empty. A member of 0 stays."""
    if isinstance(value, dict):
        return {
            name: _without_blanks(member)
            for name, member in value.items()
            if member is not None and member is not False and member != ()
        }
    if isinstance(value, tuple):
        return [_without_blanks(item) for item in value]
    return value
