"""One caller's connection. It is uvicorn's own, but it has deadlines and reads every body.

It overrides methods that uvicorn does not document, so pyproject.toml bounds uvicorn's version.
"""

from functools import cache
from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from loanscore_app.api.transfers import BODY_ARRIVED
from loanscore_app.settings import service_settings


@cache
def _patience() -> float:
    return service_settings().transfer_timeout


class Connection(HttpToolsProtocol):
    """uvicorn calls one request and its reply a cycle. `self.cycle` is the latest, if any."""

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._watch(was_stalled=False, earlier_cycle=None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def _watch(self, was_stalled: bool, earlier_cycle: object) -> None:
        """Drop the connection if it is stalled at two looks in a row, with no request between.

        uvicorn would wait for ever for a request's headers, or for its last reply to be read.
        """
        is_stalled = self._is_stalled()
        if is_stalled and was_stalled and earlier_cycle is self.cycle:
            self.transport.abort()
        self._timer = self.loop.call_later(_patience(), self._watch, is_stalled, self.cycle)

    def _is_stalled(self) -> bool:
        """Say whether the connection waits for its caller, with no other deadline running."""
        if self.transport.is_closing():
            return True
        is_answering = self.cycle and not self.cycle.response_complete
        awaits_more_body = self.cycle and self.cycle.more_body
        is_between_requests = self.timeout_keep_alive_task and not awaits_more_body
        return not (is_answering or is_between_requests)

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        unparsed = memoryview(data)
        try:
            while unparsed:
                try:
                    self.parser.feed_data(unparsed)
                    return
                except httptools.HttpParserUpgrade as offer:
                    end_of_head = offer.args[0]
                    unparsed = unparsed[end_of_head:]
                    self._decline_upgrade()
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self.send_400_response("Invalid HTTP request received.")

    def _decline_upgrade(self) -> None:
        """Parse the request's head again, without its offer of another protocol.

        Java's client offers HTTP/2 by default, and the parser skips the body of such a request.
        """
        method = self.parser.get_method()
        version = self.parser.get_http_version().encode()
        lines = [b"%s %s HTTP/%s" % (method, self.url, version)]
        lines += [b"%s: %s" % (name, value) for name, value in self.headers if name != b"upgrade"]

        # The new parser is set up just as uvicorn sets up its own.
        self.parser = httptools.HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)
        self.parser.feed_data(b"\r\n".join(lines) + b"\r\n\r\n")

    def on_headers_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_headers_complete()

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_message_complete()
            self.scope[BODY_ARRIVED] = True  # type: ignore[literal-required]
