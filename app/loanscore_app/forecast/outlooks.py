"""Choose the curve and the economy under which each version's loans are forecast."""

from collections.abc import Callable
from typing import NamedTuple

from loanscore.errors import DamagedVersion, NotFound
from loanscore.lifetime.curve import Life
from loanscore.lifetime.running import Outlook
from loanscore.lifetime.scenario import Scenario
from loanscore.version.version import Version

VersionOf = Callable[[str], Version]


class ChosenOutlook(NamedTuple):
    outlook: Outlook
    stand_ins: list[str]
    """What the version lacks, and what is done about it. Each is a clause about that version."""


def outlook_for(
    name: str, *, version_of: VersionOf, live: Version, scenario: Scenario, as_of: int
) -> ChosenOutlook:
    """A version borrows from the live one only what it lacks. Its probabilities stay its own."""
    stand_ins = []
    try:
        version = live if name == live.name else version_of(name)
    except (DamagedVersion, NotFound):
        version = live
        stand_ins.append("cannot be read, so the live version's curve and horizon stand in")

    life = version.life
    if not life.curve and live.life_curve:
        life = Life(live.life_curve, life.horizon)
        stand_ins.append("has no curve, so its probabilities are spread by the live version's")
    elif not life.curve:
        period = f"{life.horizon} months" if life.horizon else "the whole term"
        stand_ins.append(
            f"has no curve. Its probability is taken to be for {period}, every month to be as "
            "risky as any other, and no loan to be repaid early. Train with --months or a tape"
        )
    if life.curve and not life.curve.repayment:
        stand_ins.append("goes by a curve that saw no early repayment, so none is assumed")

    economy = (version.economy or live.economy) if scenario.paths else None
    if economy and not version.economy:
        stand_ins.append("has not learnt the economy, so the live version's stands in")
    elif scenario.paths and not economy:
        stand_ins.append("has not learnt the economy, so the scenario's paths do not move them")
    return ChosenOutlook(Outlook(life, economy, scenario, as_of), stand_ins)
