"""The figures by which a version's models were judged, as the version stores them."""

from dataclasses import dataclass
from typing import Any

from typing_extensions import TypedDict

from loanscore.version.audit_summary import AuditWarning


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


class Metrics(TypedDict):
    """What `/metrics` answers. Each model has the fields of a `ModelSummary`."""

    version: str
    champion: str
    models: dict[str, dict[str, Any]]
