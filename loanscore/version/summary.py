"""How a version was made and how it tested, as it is stored and as `train --json` prints it."""

from dataclasses import asdict, dataclass, field
from typing import Any

from loanscore.horizon import USUAL_DAYS, in_days
from loanscore.version.audit_summary import AuditSummary
from loanscore.version.figures import (
    AllApplicants,
    Benchmark,
    CutoffEffect,
    DirectionsCost,
    Gaming,
    ListsGain,
    ModelSummary,
    Recalibration,
)
from loanscore.version.settings import VersionSettings


@dataclass(frozen=True)
class SourceTable:
    file: str
    rows: int
    sha256: str = ""
    """Of the file, if the table came from one."""


@dataclass(frozen=True)
class TargetValues:
    """The target's values that mean a default, and those that mean a good loan."""

    bad: list[str]
    good: list[str]


@dataclass(frozen=True)
class CardLine:
    bin: str
    loans: int
    default_rate: float | None
    weight_of_evidence: float
    """The logarithm of its share of good loans over its share of defaults."""
    points: int


@dataclass(frozen=True)
class CardInput:
    """One line of each input adds up to the scorecard's score."""

    input: str
    information_value: float
    bins: list[float] | list[list[str]]
    """As `[fields]` would declare them."""
    lines: list[CardLine]


@dataclass(frozen=True, kw_only=True)
class LifeSummary:
    """What the curve of a loan's life was learnt from. Its endings are those of any age."""

    loans: int
    defaults: int
    early_repayments: int
    horizon: float
    """In months."""
    lifetime_multiple: float | None
    """The defaults of a whole life for each one within the horizon. With no curve, it is None."""
    assumptions: list[str]

    @property
    def account(self) -> str:
        """All of this in sentences."""
        if self.lifetime_multiple is None:
            learnt = f"No curve of a loan's life is learnt from only {self.defaults} defaults."
        else:
            learnt = (
                f"The curve of a loan's life is learnt from {self.loans:,} loans, with "
                f"{self.defaults:,} defaults and {self.early_repayments:,} early repayments. "
                f"A whole life has {self.lifetime_multiple:.2f} times the defaults of its first "
                f"{self.horizon:g} months."
            )
        return " ".join([learnt, *self.assumptions])


@dataclass(frozen=True, kw_only=True)
class SeriesSummary:
    """What `train --economy` made of one series."""

    name: str
    fitted: bool
    account: str
    """Its effects on default with their 95% intervals, or else why it was not fitted."""


@dataclass(frozen=True, kw_only=True)
class TrainingSummary(AuditSummary):
    trained_at: str
    simulated: bool
    data: SourceTable
    outcomes: TargetValues
    training_rows: int
    test_rows: int
    test_default_rate: float
    referred_share: float
    models: dict[str, ModelSummary]
    cutoff_rule: str
    cutoff_choices: list[CutoffEffect]
    settings: VersionSettings
    releases: dict[str, str]
    gaming: Gaming | None = None
    directions_cost: DirectionsCost | None = None
    lists_gain: ListsGain | None = None
    rejection: str | None = None
    """Why its own report says not to lend on it, if it does."""
    scorecard: list[CardInput] = field(default_factory=list)
    benchmark: Benchmark | None = None
    applicants: AllApplicants | None = None
    recalibration: Recalibration | None = None
    log_horizon_days: float | None = None
    """If it was trained on the log's export, the age from which loans were judged there."""
    life: LifeSummary | None = None
    """It is None if training did not know the loans' months."""
    economy: list[SeriesSummary] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        """The summary as it is stored, and as `train --json` prints it."""
        return asdict(self) | {"settings": self.settings.as_json()}

    @property
    def horizon_months(self) -> float | None:
        """The months that a probability is about, or None if it is about a loan's whole life."""
        return self.life.horizon if self.life else self.settings.horizon

    @property
    def horizon_days(self) -> float:
        months = self.settings.horizon
        if months:
            return in_days(months)
        return self.log_horizon_days or USUAL_DAYS

    @property
    def codes_of_other_columns(self) -> dict[str, list[float]]:
        """The codes of columns that are no inputs. Before release 0.3, only declared ones."""
        declared = {
            name: list(entry.codes)
            for name, entry in self.settings.fields.items()
            if name not in self.inputs
        }
        return declared | self.withheld_codes

    @property
    def cutoff_is_stand_in(self) -> bool:
        return self.cutoff_rule in ("ks", "default_rate")
