"""The parts of a field. Each holds what one job needs to know about an input."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any


@dataclass(frozen=True, kw_only=True)
class ReadingRules:
    """How the values of a number field are written, and which of them are no amounts."""

    unit: str = ""
    decimal: str = "."
    grouped: bool = False
    """Whether the training table wrote thousands with the other mark."""
    codes: tuple[float, ...] = ()
    """Values that are no amounts, such as a bureau's -9. They lie outside the amounts' range."""
    words: tuple[tuple[str, float], ...] = ()
    """Frequent words, each with the one of `codes` that stands for it."""
    moved: tuple[tuple[float, float], ...] = ()
    """Codes that lie among the amounts, each with the one of `codes` that stands for it."""
    strays: tuple[str, ...] = ()
    """Rare words, which training read as gaps."""


@dataclass(frozen=True, kw_only=True)
class TrainingStatistics:
    """What training saw of an input.

    A category has only `gaps` and `typical`. A date has `low` and `high` too.
    """

    gaps: bool = False
    """Whether training saw a gap."""
    typical: float = 0.0
    low: float = 0.0
    high: float = 0.0
    sizes: tuple[float, float] | None = None
    """The 1st and 99th percentiles of the values' size, leaving out zeros and codes."""
    whole: bool = False
    """Whether training saw only whole numbers."""

    @property
    def largest_size(self) -> float:
        """The greatest distance from zero that training saw."""
        return max(-self.low, self.high)

    def fits(self, number: Any) -> Any:
        """Whether a number, or each in an array, is of a size and kind that training saw."""
        if self.sizes:
            least, most = self.sizes
        else:
            least = self.low if self.low > 0 else abs(self.typical) / 10
            most = self.largest_size
        size = abs(number)
        is_of_usual_size = (size >= least / 10) & (size <= most * 10)
        if self.whole:
            return is_of_usual_size & (size % 1 == 0)
        return is_of_usual_size


class GapRule(StrEnum):
    """What becomes of an approval that has a gap in an input."""

    PROBED = "probed"
    """The approval must hold with each ordinary value in place of the gap."""
    RARE = "rare"
    """Training saw the gap so seldom that it is always referred."""
    NEVER = "never"
    """The gap means that there is no such thing, so it hides nothing."""
    SCORED = "scored"
    """The gap is scored, and nothing is probed. Versions of format 1 have only this rule."""


@dataclass(frozen=True, kw_only=True)
class ReferralRules:
    """Which gaps and values of an input an approval may not rest on.

    A category has no `limits`. Only a number has `rare_codes` and `least_size`.
    """

    required: bool = False
    """Whether the lender wants every gap referred."""
    gap_rule: GapRule = GapRule.SCORED
    probes: tuple[float, ...] = ()
    """Ordinary values, ascending. An approval must hold with each in place of a gap."""
    limits: tuple[float, float] | None = None
    """A value beyond these is referred."""
    rare_codes: tuple[float, ...] = ()
    """The codes that training saw too seldom to learn from. They are referred."""
    least_size: float = 0.0
    """A value that is nearer to zero than this, but not zero, is referred."""


@dataclass(frozen=True, kw_only=True)
class FieldWording:
    """How reasons, notices, the report and the console speak of an input."""

    label: str = ""
    """What the lender calls the input."""
    meaning: str = ""
    """The trade's key for what the input seems to be, such as "income". It is stored from 0.3.0."""
    named_like: str = ""
    """The trade's key for what the name alone suggests, whatever a description may say."""
    sentences: tuple[tuple[str, str], ...] = ()
    """The trade's wording of the input's reasons, by kind of value."""
    backwards: bool = False
    """Whether it counts days as negative numbers, so that a higher value is less of the thing."""
    counts_inquiries: bool = False
    """Whether it counts credit inquiries, which a notice must name whenever they cost points."""
    bare_names: tuple[str, ...] = ()
    """For an input that was found in a list, the undescribed fields that its label names."""

    @property
    def is_described(self) -> bool:
        """Whether the lender or the trade's words have said what the input means."""
        return bool(self.label or self.meaning or self.sentences)
