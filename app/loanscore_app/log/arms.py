"""The arms of a test on live traffic, as the service decides by them and the log records them."""

from collections.abc import Callable
from typing import NamedTuple

from loanscore.deciding.decider import Decider
from loanscore.schema.identifiers import Identifier, id_key

LIVE = "live"
TEST = "test"


class Arm(NamedTuple):
    name: str
    test: str | None
    """The test's id, if the arm was drawn at random. Only such decisions can be compared."""


UNDRAWN = Arm(LIVE, test=None)
"""The arm of an application that has no id, or whose caller has named the live model."""


class RunningTest(NamedTuple):
    id: str
    decider: Decider
    """It decides in the test arm."""
    takes: Callable[[str], bool]
    """Whether the application whose id has this key is in the test arm."""

    def arm_of(self, identifier: Identifier) -> Arm:
        key = id_key(identifier)
        if key is None:
            return UNDRAWN
        return Arm(TEST if self.takes(key) else LIVE, self.id)
