"""Choose the curve and the economy under which each version's loans are forecast."""

from collections.abc import Callable
from typing import NamedTuple

from loanscore.errors import DamagedVersion, NotFound
from loanscore.lifetime.assumptions import assumptions_of
from loanscore.lifetime.curve import LONGEST_TERM, Life
from loanscore.lifetime.running import Outlook
from loanscore.lifetime.scenario import Scenario
from loanscore.version.version import Version

VersionOf = Callable[[str], Version]


class ChosenOutlook(NamedTuple):
    outlook: Outlook
    stand_ins: list[str]
    """Sentences on what the version lacks, and what is assumed in its place."""


def outlook_for(
    name: str, *, version_of: VersionOf, live: Version, scenario: Scenario, as_of: int
) -> ChosenOutlook:
    """A version borrows from the live one only what it lacks. Its probabilities stay its own."""
    stand_ins = []
    try:
        version = live if name == live.name else version_of(name)
    except (DamagedVersion, NotFound):
        version = live
        stand_ins.append("It cannot be read, so the live version's curve and horizon stand in.")

    life = version.life
    if not life.curve and live.life_curve:
        life = Life(live.life_curve, life.horizon)
        stand_ins.append("It has no curve, so its probabilities are spread by the live version's.")
    # A forecast counts the defaults at unseen ages, and so says more of them than this would.
    assumed = assumptions_of(life, LONGEST_TERM)
    stand_ins += [sentence for code, sentence in assumed.items() if code != "unseen_ages"]

    economy = (version.economy or live.economy) if scenario.paths else None
    if economy and not version.economy:
        stand_ins.append("It has not learnt the economy, so the live version's stands in.")
    elif scenario.paths and not economy:
        stand_ins.append("It has not learnt the economy, so the paths do not move these loans.")
    return ChosenOutlook(Outlook(life, economy, scenario, as_of), stand_ins)
