"""Parse a batch, and divide its rows between the arms of any test that is running."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from loanscore.arrays import Array
from loanscore.deciding.decider import Decider
from loanscore.messages import Interface
from loanscore.schema.applications import Applications
from loanscore_app.log.arms import TEST, UNDRAWN, Arm, RunningTest
from loanscore_app.log.pending import DecisionRequest
from loanscore_app.service.list_sizes import Block


class ParsedShare(NamedTuple):
    """Those of a block's rows that one decider is to decide."""

    decider: Decider
    applications: Applications
    arm: Arm | None
    rows: Array | None = None
    """Their positions in the block. With None, they are the whole block."""


def divided(
    request: DecisionRequest,
    blocks: Sequence[Block],
    other_fields: Sequence[str],
    interface: Interface,
) -> Iterator[list[ParsedShare]]:
    """Each block's shares. With no test, a block is one share."""

    def parsed_by(decider: Decider) -> Iterator[Applications]:
        parsed = decider.schema.parse_blocks(blocks, other_fields, interface=interface)
        return (applications for _, applications in parsed)

    live, test = request.decider, request.test
    if not test:
        yield from ([ParsedShare(live, parsed, request.arm)] for parsed in parsed_by(live))
        return
    # Each arm reads the whole of a table, since one row may settle how the others are written.
    for for_live, for_test in zip(parsed_by(live), parsed_by(test.decider), strict=True):
        # The id that draws the arm is the one that is logged, whatever the test's version calls it.
        for_test = for_test._replace(ids=for_live.ids)
        shares = []
        for arm, rows in _rows_of_arms(test, for_live).items():
            decider, parsed = (test.decider, for_test) if arm.name == TEST else (live, for_live)
            shares.append(ParsedShare(decider, parsed.pick(rows), arm, np.array(rows)))
        yield shares or [ParsedShare(live, for_live, UNDRAWN)]


def _rows_of_arms(test: RunningTest, applications: Applications) -> dict[Arm, list[int]]:
    ids = applications.ids
    rows_of_arms = defaultdict(list)
    for row, identifier in enumerate(ids if isinstance(ids, list) else ids.to_pylist()):
        rows_of_arms[test.arm_of(identifier)].append(row)
    return rows_of_arms
