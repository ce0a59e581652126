"""Feed a batch to the log an entry at a time, and hold the answers that must not lend."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import NamedTuple

from loanscore_app.log.attempts import Hold
from loanscore_app.log.pending import NewEntry, Pending
from loanscore_app.log.succession import NewAttempts, Succession
from loanscore_app.log.superseded_totals import SupersededKey


class _Submitted(NamedTuple):
    """An entry that the writer has been given, and where in the batch it lies."""

    result: Future[Succession]
    block: int
    chunk: int


class BatchInProgress:
    def __init__(
        self,
        submit: Callable[[NewEntry], Future[Succession]],
        foresee_holds: Callable[[Sequence[NewAttempts]], dict[str, Hold]],
    ) -> None:
        """`submit` logs an entry, unless it finds holds against its answers."""
        self._submit = submit
        self._foresee_holds = foresee_holds
        self._last: _Submitted | None = None
        self.blocks: list[Pending] = []
        """As they were logged, with any holds."""
        self.entry_count = 0
        self.superseded: Counter[SupersededKey] = Counter()

    def add(self, block: Pending) -> None:
        number = len(self.blocks)
        self.blocks.append(block)
        self.entry_count += len(block.entry_ids)
        for chunk in range(len(block.entry_ids)):
            # The next entry is packed during the last one's commit, but waits its turn.
            packed_from = self.blocks[number]
            new = packed_from.entry(chunk)
            self.await_last_entry()
            if self.blocks[number] is not packed_from:
                new = self.blocks[number].entry(chunk)
            self._last = _Submitted(self._submit(new), number, chunk)

    def await_last_entry(self) -> None:
        while last := self._last:
            succession = last.result.result()
            if succession.holds:
                self._last = self._hold_and_submit_again(last, succession.holds)
            else:
                self.superseded.update(succession.superseded)
                self._last = None

    def _hold_and_submit_again(self, last: _Submitted, holds: dict[str, Hold]) -> _Submitted:
        block = self.blocks[last.block]
        # Holding remakes the whole block, so the holds of its later entries are looked for now.
        chunks = range(last.chunk, len(block.entry_ids))
        if len(chunks) > 1:
            holds = self._foresee_holds([block.attempts(chunk) for chunk in chunks]) | holds
        held = self.blocks[last.block] = block.under_holds(holds)
        return last._replace(result=self._submit(held.entry(last.chunk)))
