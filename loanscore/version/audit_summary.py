"""What the audit made of a table, as a version stores it and as `audit --json` prints it."""

from dataclasses import dataclass, field
from typing import Literal

from loanscore.version.settings import DirectionName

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
