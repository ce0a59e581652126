"""Single applications, decided and logged together with whichever others are waiting.

A lone one is decided at once. Those that come during its commit gather for the next, so under load
they share one walk through the model, one entry and one sync to the disk.
"""

import asyncio
from concurrent.futures import Future
from functools import partial
from typing import Any

from loanscore_app.log.entries import entry_id, new_stem, now
from loanscore_app.log.idempotency import Rival
from loanscore_app.log.writer import Writer
from loanscore_app.service.json_decisions import Answer, Sent, Terms, decide_group

_Reply = asyncio.Future[Answer | str]


class Singles:
    """Lives on the event loop."""

    def __init__(self, writer: Writer, loop: asyncio.AbstractEventLoop) -> None:
        self._writer, self._loop = writer, loop
        self._gathered: dict[object, tuple[Terms, list[Sent], list[_Reply]]] = {}
        self._busy = False

    def decide(self, terms: Terms, sent: Sent) -> _Reply:
        """The answer once it is durable, or the stem of an earlier request under the same key."""
        reply: _Reply = self._loop.create_future()
        # A key names a whole entry, so a request that has one shares with no other.
        _, items, replies = self._gathered.setdefault(
            reply if terms.claim else terms, (terms, [], [])
        )
        items.append(sent)
        replies.append(reply)
        if not self._busy:
            self._busy = True
            self._loop.call_soon(self._hand_over)
        return reply

    def _hand_over(self) -> None:
        gathered, self._gathered, self._busy = self._gathered, {}, False
        groups, waiting, at = [], [], now()
        for terms, items, replies in gathered.values():
            try:
                group, answers = decide_group(terms, entry_id(new_stem(at), 0), at, items)
            except Exception as error:
                _settle(replies, [error] * len(replies))
            else:
                groups.append(group)
                waiting.append((replies, answers))
        if groups:
            release = partial(self._release, waiting)
            self._writer.write_groups(groups).add_done_callback(
                lambda written: self._loop.call_soon_threadsafe(release, written)
            )
            self._busy = True

    def _release(
        self, waiting: list[tuple[list[_Reply], list[Answer]]], written: Future[list[Rival]]
    ) -> None:
        error = written.exception()
        rivals = [error] * len(waiting) if error else written.result()
        for (replies, answers), rival in zip(waiting, rivals, strict=True):
            _settle(replies, [rival] * len(replies) if rival else answers)
        self._hand_over()


def _settle(replies: list[_Reply], results: list[Any]) -> None:
    for reply, result in zip(replies, results, strict=True):
        if reply.done():  # Its request was cancelled.
            continue
        if isinstance(result, Exception):
            reply.set_exception(result)
        else:
            reply.set_result(result)
