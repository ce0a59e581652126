"""A proxy that loses replies."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import httpx


@contextmanager
def unreliable_proxy(service):
    """It passes on every request, but loses the replies to the next `to_lose` POSTs to `path`."""
    state = SimpleNamespace(to_lose=0, path="")

    class Forward(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            sent = {"content": body, "headers": dict(self.headers)}
            reply = upstream.request(self.command, self.path, **sent)
            if self.command == "POST" and state.path in self.path and state.to_lose > 0:
                state.to_lose -= 1
                return
            self.send_response(reply.status_code)
            for header in reply.headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(reply.content)

        do_POST = do_GET

        def log_message(self, *words):
            pass

    with (
        httpx.Client(base_url=service.url, trust_env=False, timeout=60) as upstream,
        ThreadingHTTPServer(("127.0.0.1", 0), Forward) as proxy,
    ):
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        state.url = f"http://127.0.0.1:{proxy.server_port}"
        try:
            yield state
        finally:
            proxy.shutdown()
