"""Compare the arms of each test on live traffic: their approvals, referrals and defaults."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Literal

import sqlalchemy as sa
from typing_extensions import TypedDict

from loanscore.registry.differences import Difference as DifferentSetting
from loanscore.registry.differences import differences as different_settings
from loanscore.registry.differences import settings_of
from loanscore.registry.live_tests import ListedTest, LiveTest, listed_test
from loanscore.statistics import running_difference, wilson
from loanscore.strategy.strategy import DECISIONS
from loanscore_app.log.arms import LIVE, TEST
from loanscore_app.log.database import own
from loanscore_app.log.loans.maturity import Maturity
from loanscore_app.log.loans.totals import Breakdown
from loanscore_app.log.superseded_totals import Superseded
from loanscore_app.log.tables import tallies
from loanscore_app.monitoring.loan_sums import sums_by

LEAST_COUNT = 30
"""Nothing is said of a rate before each arm has this many applications, or loans."""
NEGLIGIBLE = 0.01
"""Two rates are called alike once they are known to differ by less than this."""
_Verdict = Literal["too early", "higher", "lower", "alike"]


class Rate(TypedDict):
    count: int
    of: int
    rate: float | None
    interval: list[float] | None
    """Wilson's 95% interval."""


class ArmFigures(TypedDict):
    applications: int
    approval_rate: Rate
    referral_rate: Rate
    default_rate: Rate
    """Of the arm's loans that have an outcome and are old enough to judge."""
    young_loans: int
    """Those that have an outcome, but are too young to judge."""
    young_defaults: int


class Difference(TypedDict):
    """The test arm's rate less the live arm's."""

    difference: float | None
    interval: list[float] | None
    """A 95% interval that holds however often it is looked at."""
    verdict: _Verdict
    detail: str


class ComparedTest(ListedTest):
    changes: list[DifferentSetting]
    """The settings in which the test arm differs. Each has its value there under `proposed`."""
    arms: dict[str, ArmFigures]
    differences: dict[str, Difference]


def compared_tests(
    connection: sa.Connection,
    tests: Sequence[LiveTest],
    maturity: Maturity,
    superseded: Sequence[Superseded],
) -> list[ComparedTest]:
    if not tests:
        return []
    counts = _counts_of_arms(connection, maturity)
    for some in superseded:
        counts[some.test, some.arm][DECISIONS[some.decision]] -= some.decisions
    compared = []
    for test in reversed(tests):
        live, tested = _figures(counts[test.id, LIVE]), _figures(counts[test.id, TEST])
        differences = {
            "approval_rate": _difference(
                "approval rate", live["approval_rate"], tested["approval_rate"], of="applications"
            ),
            "referral_rate": _difference(
                "referral rate", live["referral_rate"], tested["referral_rate"], of="applications"
            ),
            "default_rate": _difference(
                "default rate", live["default_rate"], tested["default_rate"], of="mature loans"
            ),
        }
        arms = {LIVE: live, TEST: tested}
        compared.append(
            ComparedTest(
                **listed_test(test), changes=_changes(test), arms=arms, differences=differences
            )
        )
    return compared


def _changes(test: LiveTest) -> list[DifferentSetting]:
    arms = (test.against, test.deployment)
    live, tested = (settings_of(arm.version, arm.model, arm.strategy) for arm in arms)
    return different_settings(live, tested)


def _counts_of_arms(
    connection: sa.Connection, maturity: Maturity
) -> dict[tuple[str, str], Counter[str]]:
    """The counts of each test and arm: of each decision, and of its loans and their defaults."""
    counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    sums = [sa.func.sum(tallies.c[decision]) for decision in DECISIONS]
    in_a_test = own(connection, tallies) & (tallies.c.test != "")
    query = sa.select(tallies.c.test, tallies.c.arm, *sums).where(in_a_test)
    for test, arm, *totals in connection.execute(query.group_by(tallies.c.test, tallies.c.arm)):
        counts[test, arm].update(dict(zip(DECISIONS, map(int, totals), strict=True)))

    for row in sums_by(connection, maturity, Breakdown.ARM):
        test, _, arm = row.subject.rpartition(" ")
        counts[test, arm].update({"loans": row.known, "defaults": row.known_defaults})
        counts[test, arm].update({"mature loans": row.judged, "mature defaults": row.defaults})
    return counts


def _figures(counts: Counter[str]) -> ArmFigures:
    applications = sum(counts[decision] for decision in DECISIONS)
    return {
        "applications": applications,
        "approval_rate": _rate(counts["approve"], applications),
        "referral_rate": _rate(counts["refer"], applications),
        "default_rate": _rate(counts["mature defaults"], counts["mature loans"]),
        "young_loans": counts["loans"] - counts["mature loans"],
        "young_defaults": counts["defaults"] - counts["mature defaults"],
    }


def _rate(count: int, of: int) -> Rate:
    if not of:
        return Rate(count=count, of=of, rate=None, interval=None)
    return Rate(count=count, of=of, rate=count / of, interval=list(wilson(count, of)))


def _difference(title: str, live: Rate, tested: Rate, *, of: str) -> Difference:
    if min(live["of"], tested["of"]) < LEAST_COUNT:
        detail = (
            f"It is too early to tell the {title}. Each arm needs at least {LEAST_COUNT} {of}: "
            f"the live arm has {live['of']:,}, and the test arm {tested['of']:,}."
        )
        return Difference(difference=None, interval=None, verdict="too early", detail=detail)

    low, high = running_difference(tested["count"], tested["of"], live["count"], live["of"])
    verdict: _Verdict
    if low > 0 or high < 0:
        verdict = "higher" if low > 0 else "lower"
        finding = f"The test arm's {title} is {verdict}."
    elif max(-low, high) < NEGLIGIBLE:
        verdict = "alike"
        finding = f"The arms have much the same {title}."
    else:
        verdict = "too early"
        finding = f"It is too early to tell whether the {title} differs."
    detail = (
        f"{finding} It is {tested['rate']:.1%} in the test arm and {live['rate']:.1%} in the live "
        f"arm, and the true difference lies between {100 * low:+.1f} and {100 * high:+.1f} points."
    )
    difference = tested["count"] / tested["of"] - live["count"] / live["of"]
    return Difference(difference=difference, interval=[low, high], verdict=verdict, detail=detail)
