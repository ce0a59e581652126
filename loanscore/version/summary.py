"""How a version was made and how it tested, as it is stored and as `train --json` prints it."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from typing_extensions import TypedDict

from loanscore.horizon import USUAL_DAYS, in_days
from loanscore.version.settings import DirectionName, VersionSettings

FindingKind = Literal[
    "leak", "protected", "lenders_own", "weight", "identifier", "unusable", "excluded", "warning"
]


@dataclass(frozen=True)
class Finding:
    """Why the audit withheld a column, or warns of it."""

    column: str
    kind: FindingKind
    why: str


@dataclass(frozen=True)
class AuditWarning:
    column: str
    why: str


@dataclass(frozen=True)
class DroppedRows:
    count: int
    why: str


@dataclass(frozen=True)
class Direction:
    column: str
    direction: DirectionName
    """What more of the input may do to the risk."""
    why: str


@dataclass(frozen=True, kw_only=True)
class ListSummary:
    """How a list was read. Its counts are over the training loans, each with its own records."""

    name: str
    file: str
    key: str | None
    date: str | None
    as_of: str | None
    in_advance: list[str]
    records: int
    loans_without: int
    later: int
    undated: int
    own: int
    """These three count the records that were left out. An own record is the loan's itself."""
    candidates: int
    inputs: list[str]
    protected_kinds: list[str] = field(default_factory=list)
    """The categories of record from which no input was found."""

    @property
    def account(self) -> str:
        """All of this in sentences."""
        joined = f"is joined by {self.key}" if self.key else "comes in the table's own cells"
        sentences = [
            f"The list {self.name} {joined}. The training loans have {self.records:,} of its "
            f"records, and {self.loans_without:,} loans have none."
        ]
        if self.as_of:
            sentences.append(
                f"A record is left out unless its {self.date} is before the loan's {self.as_of}, "
                f"and {self.later:,} are left out for that."
            )
        else:
            sentences.append("You have said that all of it was known at application.")
        if self.undated:
            sentences.append(f"{self.undated:,} are left out, since they have no {self.date}.")
        if self.own:
            sentences.append(f"{self.own:,} are left out, since they are the loan itself.")
        if self.in_advance:
            sentences.append(f"Taken to be set in advance: {', '.join(self.in_advance)}.")
        if self.protected_kinds:
            sentences.append(f"Protected kinds of record: {', '.join(self.protected_kinds)}.")
        sentences.append(
            f"Inputs from it: {len(self.inputs) or 'none, so callers need not send it'}."
        )
        return " ".join(sentences)


@dataclass(frozen=True, kw_only=True)
class TapeSummary:
    """How the outcomes were worked out from a tape. The three counts are of the table's loans."""

    file: str
    rows: int
    default_when: str
    horizon: float
    defaults: int
    good: int
    young: int
    notes: list[str]
    """What was assumed, ignored or taken from the tape besides, in sentences."""

    @property
    def definition(self) -> str:
        return (
            f"A loan defaults if this holds in one of its months, up to month {self.horizon:g}: "
            f"{self.default_when}"
        )

    @property
    def account(self) -> list[str]:
        """All of this, with a line for each thing that is said."""
        loans = self.defaults + self.good + self.young
        counts = (
            f"The outcomes come from the {self.rows:,} rows of {self.file}. Of {loans:,} loans, "
            f"{self.defaults:,} defaulted, {self.good:,} are good and {self.young:,} are too young "
            "to judge."
        )
        return [counts, self.definition, *self.notes]


@dataclass(frozen=True, kw_only=True)
class AuditSummary:
    inputs: list[str]
    withheld: list[Finding]
    overridden: list[Finding]
    """Findings that `keep` or `use_protected` set aside."""
    warnings: list[AuditWarning]
    dropped_rows: list[DroppedRows]
    directions: list[Direction] = field(default_factory=list)
    gaps_that_mean_never: list[AuditWarning] = field(default_factory=list)
    inherited: list[str] = field(default_factory=list)
    """The settings that were taken over from the live version."""
    undescribed: list[str] = field(default_factory=list)
    """The inputs whose meaning neither the trade's words nor the lender has given."""
    withheld_codes: dict[str, list[float]] = field(default_factory=dict)
    """The bureau codes in withheld columns, which a strategy's rules may still name."""
    derived: dict[str, str] = field(default_factory=dict)
    """The formula of each derived input."""
    lists: list[ListSummary] = field(default_factory=list)
    tape: TapeSummary | None = None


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
class Confusion:
    """Sums of weights, to the nearest loan."""

    tn: int
    fp: int
    fn: int
    tp: int


@dataclass(frozen=True, kw_only=True)
class Classification:
    accuracy: float
    precision: float
    recall: float
    f1: float
    confusion: Confusion


@dataclass(frozen=True, kw_only=True)
class Figures(Classification):
    """Those of `Classification` are at the cutoff, before any referral."""

    cutoff: float
    auc: float
    auc_interval: list[float]
    gini: float
    ks: float
    brier: float
    brier_interval: list[float]
    mean_probability: float


@dataclass(frozen=True, kw_only=True)
class ModelSummary(Figures):
    features: list[str]
    out_of_fold_log_loss: float
    parameters: dict[str, int | float | None]


@dataclass(frozen=True)
class CutoffEffect:
    """What a cutoff would have done to some past loans."""

    cutoff: float
    approval_rate: float
    bad_rate: float
    """Among the approved."""
    profit: float
    """For each application, approved or not."""


@dataclass(frozen=True)
class Gaming:
    """The shares of the test rows' declines that one change would turn into approvals."""

    declines: int
    by_emptying: float
    by_worsening: float


@dataclass(frozen=True)
class DirectionsCost:
    """Test AUCs."""

    champion: float
    unbound: float


@dataclass(frozen=True, kw_only=True)
class ListsGain:
    """The test AUCs of boosted trees, without and with the inputs that come from lists."""

    without: float
    with_lists: float
    interval: tuple[float, float]
    """The 95% interval of their difference."""

    @property
    def account(self) -> str:
        least, most = self.interval
        verdict = "" if least > 0 else " So the test rows do not show that the lists help."
        return (
            f"Boosted trees reach an AUC of {self.with_lists:.3f} with the lists, and "
            f"{self.without:.3f} without. The gain is between {least:+.3f} and {most:+.3f}, with "
            f"95% confidence.{verdict}"
        )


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


@dataclass(frozen=True)
class Swap:
    share: float
    default_rate: float | None


@dataclass(frozen=True, kw_only=True)
class Benchmark:
    """The champion against the lender's present score, on the test rows that have one."""

    column: str
    rows: int
    auc: float
    champion_auc: float
    p_value: float
    approval_rate: float
    bad_rate: float | None
    champion_bad_rate: float | None
    swapped_in: Swap
    swapped_out: Swap


@dataclass(frozen=True)
class Inference:
    """Of boosted trees: the test rows' figures, and those of all applicants."""

    auc: float
    brier: float
    expected_default_rate: float
    approval_rate: float


@dataclass(frozen=True, kw_only=True)
class AllApplicants:
    """The first three are the champion's."""

    approval_rate: float
    referred_share: float
    expected_default_rate: float
    rows: int
    rejected_share: float
    never_lent_to: list[AuditWarning]
    assumption: str
    with_inference: Inference
    without_inference: Inference


@dataclass(frozen=True, kw_only=True)
class Recalibration:
    """The champion's mean probability on recent loans, beside their default rate."""

    of_version: str
    source: str
    loans: int
    default_rate: float
    rate_interval: tuple[float, float]
    before: float
    after: float
    auc: float
    left_out: int
    """Loans that the version cannot judge, and would refer."""
    left_out_for: str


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


class Metrics(TypedDict):
    """What `/metrics` answers. Each model has the fields of a `ModelSummary`."""

    version: str
    champion: str
    models: dict[str, dict[str, Any]]
