"""One caller's connection: uvicorn's, but with deadlines, and with every body read."""

from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from loanscore_app.api.transfers import ARRIVED


class Connection(HttpToolsProtocol):
    patience = 10.0
    """uvicorn would wait for ever for a request's headers, or for its last reply to be read."""

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._check(False, None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def _check(self, was_stalled: bool, cycle: object) -> None:
        answering = self.cycle and not self.cycle.response_complete
        resting = self.timeout_keep_alive_task and not (self.cycle and self.cycle.more_body)
        stalled = self.transport.is_closing() or not (answering or resting)
        if stalled and was_stalled and cycle is self.cycle:
            self.transport.abort()
        self._timer = self.loop.call_later(self.patience, self._check, stalled, self.cycle)

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        rest = memoryview(data)
        try:
            while rest:
                try:
                    return self.parser.feed_data(rest)
                except httptools.HttpParserUpgrade as offer:
                    rest = rest[offer.args[0] :]
                    self._decline_upgrade()
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self.send_400_response("Invalid HTTP request received.")

    def _decline_upgrade(self) -> None:
        """Parse the request's head again, without its offer of another protocol.

        Java's client offers HTTP/2 by default, and the parser skips the body of such a request.
        """
        method, version = self.parser.get_method(), self.parser.get_http_version().encode()
        lines = [b"%s: %s\r\n" % header for header in self.headers if header[0] != b"upgrade"]
        self.parser = httptools.HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # As uvicorn's has.
        self.parser.feed_data(
            b"%s %s HTTP/%s\r\n%s\r\n" % (method, self.url, version, b"".join(lines))
        )

    def on_headers_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_headers_complete()

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_message_complete()
            self.scope[ARRIVED] = True  # type: ignore[literal-required]
