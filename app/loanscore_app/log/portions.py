"""Cut decisions into portions that are small in memory, however long their lists are."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from loanscore.schema.applications import Inputs

RECORDS_AT_ONCE = 200_000
"""The most records that a reader of the log gathers, unless one decision alone has more."""
_Item = TypeVar("_Item")


def record_count(inputs: Inputs) -> int:
    """How many records an application's lists have together."""
    return sum(len(value) for value in inputs.values() if type(value) is list)


def in_portions(
    items: Iterable[_Item],
    size_of: Callable[[_Item], int],
    *,
    most_items: int,
    most_size: int = RECORDS_AT_ONCE,
) -> Iterator[list[_Item]]:
    """The items in their order. One that is over `most_size` has a portion to itself."""
    portion: list[_Item] = []
    size = 0
    for item in items:
        own_size = size_of(item)
        if portion and (len(portion) == most_items or size + own_size > most_size):
            yield portion
            portion, size = [], 0
        portion.append(item)
        size += own_size
    if portion:
        yield portion
