"""The parts of what `/monitoring` answers. The classes' docstrings are shown in `/docs`."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict


class Alarm(TypedDict):
    kind: Literal[
        "input_drift",
        "score_drift",
        "default_rate",
        "ranking",
        "early_arrears",
        "tape",
        "registry",
        "protected_input",
    ]
    subject: str
    version: str
    model: NotRequired[str]
    """The model whose scores have drifted."""
    detail: str
    direction: NotRequired[Literal["up", "down"]]
    measure: NotRequired[str]
    """What `before` and `now` are: the mean, or the share of gaps, a code, a category or a bin."""
    before: NotRequired[float]
    now: NotRequired[float]
    since: NotRequired[str]
    """The start of the first period in the unbroken run of periods that have drifted."""


class DecisionCounts(TypedDict):
    decisions: int
    applications: int
    counts: dict[str, int]
    """The applications, by the answer to their latest decision. `shares` are of these."""
    shares: dict[str, float | None]
    superseded: dict[str, int]
    """The other decisions, by their answers."""


class Drift(TypedDict):
    psi: float
    limit: float
    judged: bool
    """Whether the PSI rests on enough decisions to mean anything."""
    alarm: bool


class PeriodDrift(DecisionCounts):
    """One version's decisions in a period, whichever of its models made them."""

    start: str
    version: str
    model: str
    """The model whose scores are judged in `score`."""
    judged: bool
    """Whether there are enough decisions for the inputs' PSIs to mean anything."""
    judged_from: str
    """Where the inputs' PSIs begin. That is before `start` if thin periods were pooled."""
    judged_decisions: int
    """The number of decisions that the inputs' PSIs rest on."""
    score: Drift
    inputs: dict[str, Drift]


class PeriodShares(TypedDict):
    start: str
    decisions: int
    shares: list[float]
    movement: str


class Distribution(TypedDict):
    """Each list of shares has one for each of `bins`."""

    bins: list[str]
    training: list[float]
    periods: list[PeriodShares]


class DefaultRate(TypedDict):
    loans: int
    defaults: int
    observed_rate: float
    predicted_rate: float
    jeffreys_p: float
    alarm: bool


class BandRate(DefaultRate):
    scores: list[int]
    """The band's lowest and highest score."""


class PeriodRate(DefaultRate):
    start: str


class Ranking(TypedDict):
    auc: float | None
    auc_interval: list[float] | None
    test_auc: float | None
    """The AUC of the test rows that the same cutoff would have approved."""
    auc_p: float | None
    """The p-value that the live AUC is as high as `test_auc`."""
    auc_alarm: bool


class ModelOutcomes(DefaultRate, Ranking):
    version: str
    model: str
    bands: list[BandRate]
    periods: list[PeriodRate]


class Outcomes(TypedDict):
    horizon_days: float
    too_young: int
    models: list[ModelOutcomes]


class Estimate(TypedDict):
    """What recent approvals will come to, by their own probabilities."""

    since: str
    approvals: int
    default_rate: float
    auc: float
    assumption: str


class Rulings(TypedDict):
    """Reviews that turned one answer into another, and those of their loans that can be judged."""

    was: str
    decision: str
    reviews: int
    loans: int
    observed_rate: float | None
    predicted_rate: float | None


class UnderwritersRulings(Rulings):
    by: str


class AllRulings(TypedDict):
    reviews: list[Rulings]
    reviews_by_underwriter: list[UnderwritersRulings]


class Flip(TypedDict):
    live: str
    shadow: str
    count: int


class Disagreement(TypedDict):
    decision_id: str
    live: str
    shadow: str


class ShadowSummary(TypedDict):
    version: str
    model: str
    cutoff: float
    strategy: str
    compared: int
    skipped: int
    disagreements: int
    flips: list[Flip]
    mean_probability_gap: float | None
    examples: list[Disagreement]
