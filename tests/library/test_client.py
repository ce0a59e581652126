import itertools
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

import loanscore
from loanscore import errors
from tests.running import ADMIN_KEY, Server, free_port


@contextmanager
def proxy(server, spoil):
    """`spoil` may change each reply, or drop it by giving None."""

    class Forward(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if reply := spoil(server.post(self.path, content=body, headers=dict(self.headers))):
                self.send_response(reply.status_code)
                for header in reply.headers.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(reply.content)

        def log_message(self, *words):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Forward) as between:
        threading.Thread(target=between.serve_forever, daemon=True).start()
        with client_of(f"http://127.0.0.1:{between.server_port}") as client:
            yield client
        between.shutdown()


def client_of(url, key=ADMIN_KEY, **options):
    return loanscore.Client(url, key, trust_env=False, **options)


def test_every_answer_comes_and_is_logged_once_though_a_third_are_dropped(models, fresh):
    turn, frame = itertools.count(), fresh.set_axis(fresh.index[::-1] + 7)
    expected = loanscore.load(models).score(frame)
    with (
        Server(models, max_batch_rows=40) as server,
        proxy(server, lambda reply: reply if next(turn) % 3 else None) as client,
    ):
        singles = [client.predict(row) for _, row in frame[:30].iterrows()]
        explained, scores = client.explain(frame.iloc[0]), client.score(frame)
        logged = server.get("/decisions?limit=1000").json()
    assert [answer["probability"] for answer in singles] == expected.probability[:30].tolist()
    assert scores[["probability", "decision", "warnings"]].equals(
        expected[["probability", "decision", "warnings"]]
    )
    given = [*(answer["decision_id"] for answer in [*singles, explained]), *scores.decision_id]
    assert sorted(given) == sorted(decision["decision_id"] for decision in logged)


def test_it_waits_as_long_as_it_is_told_to(server, application):
    times = []

    def busy_at_first(reply):
        times.append(time.monotonic())
        return reply if times[1:] else httpx.Response(429, headers={"Retry-After": "1"})

    with proxy(server, busy_at_first) as client:
        assert client.predict(application, trial=True)["trial"]
    assert times[1] - times[0] >= 1


def test_refusals_are_the_librarys_errors(server, application, fresh):
    with client_of(server.url) as client:
        with pytest.raises(errors.InvalidApplication) as raised:
            client.predict(application | {"income": "lots"})
        assert list(raised.value.faults) == ["income"]
        with pytest.raises(errors.NotFound):
            client.predict(application, model="absent")
        mixed = fresh[:3].assign(income=[50000, "lots", None])
        assert client.score(mixed, trial=True).error.notna().tolist() == [False, True, False]
    with client_of(server.url, "wrong") as client, pytest.raises(errors.AccessDenied):
        client.score(fresh)
    with (
        client_of(f"http://127.0.0.1:{free_port()}", patience=0.1) as client,
        pytest.raises(errors.ServiceUnavailable),
    ):
        client.predict(application)


def test_importing_it_loads_no_numba():
    code = "import sys; from loanscore import Client; print({'numba', 'pandas'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
