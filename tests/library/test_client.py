import itertools
import socket
import subprocess
import sys
import threading
import time
import uuid
from contextlib import contextmanager
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import httpx
import pandas as pd
import pytest

import loanscore
from loanscore import errors
from loanscore_training.data.simulation import ID
from tests.running import ADMIN_KEY, Server, free_port


@contextmanager
def proxy(server, spoil, **options):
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
        threading.Thread(target=between.serve_forever, args=[0.01], daemon=True).start()
        with client_of(f"http://127.0.0.1:{between.server_port}", **options) as client:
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


def problem(status, content):
    return httpx.Response(
        status, content=content, headers={"Content-Type": "application/problem+json"}
    )


STRANGE_REPLIES = {
    "no detail": problem(503, b'{"title": "Service Unavailable"}'),
    "no JSON": problem(503, b"<html>"),
    "no object": problem(429, b"[1]"),
    "other errors": problem(503, b'{"detail": null, "errors": [{"code": 7}, "busy"]}'),
    "a page": httpx.Response(200, html="<html>Down for maintenance</html>"),
    "other JSON": httpx.Response(200, json={"status": "ok"}),
    "a list": httpx.Response(200, json=[1]),
    "nothing": httpx.Response(204),
    "broken gzip": SimpleNamespace(
        status_code=200, headers={"Content-Encoding": "gzip"}, content=b"plain"
    ),
}


@pytest.mark.parametrize("strange", STRANGE_REPLIES.values(), ids=STRANGE_REPLIES)
def test_a_strange_reply_is_retried_and_then_given_up(server, application, fresh, strange):
    def strange_by_turns(reply):
        return strange if next(turn) % 2 == 0 else reply

    turn = itertools.count()
    with proxy(server, strange_by_turns) as client:
        assert client.predict(application, trial=True)["decision"]
        assert client.score(fresh[:3], trial=True).decision.notna().all()
    with proxy(server, lambda reply: strange, patience=0.1) as client:
        with pytest.raises(errors.ServiceUnavailable, match="idempotency_key="):
            client.predict(application, trial=True)
        with pytest.raises(errors.ServiceUnavailable, match="idempotency_key="):
            client.score(fresh[:3], trial=True)


@pytest.mark.parametrize("content", [b"{}", b"null", b'{"errors": {"income": "bad"}}'])
def test_a_strange_refusal_names_its_status(server, application, content):
    with (
        proxy(server, lambda reply: problem(403, content)) as client,
        pytest.raises(errors.AccessDenied, match="403"),
    ):
        client.predict(application, trial=True)


@pytest.mark.parametrize("key", [uuid.UUID(int=7), 0, 4711, " padded ", "Zo\u00eb"])
def test_an_idempotency_key_counts_as_its_text(server, application, fresh, key):
    with client_of(server.url, patience=5) as client:
        first, again = (
            client.predict(application, trial=True, idempotency_key=given)
            for given in (key, str(key).strip())
        )
        assert first == again
        first, again = (client.score(fresh[:2], trial=True, idempotency_key=key) for _ in "12")
        assert first.decision_id.equals(again.decision_id)


def test_what_cannot_be_sent_is_refused_at_once(server, application, fresh):
    with client_of(server.url, uuid.UUID(int=7)) as client, pytest.raises(errors.AccessDenied):
        client.predict(application)
    with client_of(server.url, patience=5) as client:
        for key in ("two\nlines", "cut\ud83d"):
            with pytest.raises(errors.InvalidSetting, match="idempotency_key"):
                client.predict(application, idempotency_key=key)
        with pytest.raises(errors.UnreadableTable, match="home"):
            client.score(fresh[:1].assign(home=pd.Series(["cut\ud83d"], dtype=object)))


@contextmanager
def silent_service():
    """It takes connections, and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"


def test_patience_counts_from_the_start_of_a_call(application, fresh):
    with silent_service() as url, client_of(url, timeout=6, patience=0.3) as client:
        for call, sent in ((client.predict, application), (client.score, fresh[:2])):
            started = time.monotonic()
            with pytest.raises(errors.ServiceUnavailable):
                call(sent)
            assert 0.2 < time.monotonic() - started < 4


def test_a_reply_that_trickles_does_not_outlast_patience(application):
    def drops():
        for _ in range(120):
            time.sleep(0.05)
            yield b" "

    trickling = httpx.MockTransport(lambda request: httpx.Response(200, content=drops()))
    with client_of("http://127.0.0.1", transport=trickling, patience=0.3) as client:
        started = time.monotonic()
        with pytest.raises(errors.ServiceUnavailable):
            client.predict(application)
        assert time.monotonic() - started < 4


def test_by_default_a_slow_batch_is_waited_for_and_retried(server, application, fresh, monkeypatch):
    def slow_and_lost_once(reply):
        time.sleep(1)
        return reply if next(turn) else None

    turn = itertools.count()
    monkeypatch.setattr("loanscore.client.USUAL_PATIENCE", 0.5)
    with proxy(server, slow_and_lost_once) as client:
        assert client.score(fresh[:3], trial=True).decision.notna().all()
    with (
        silent_service() as url,
        client_of(url) as client,
        pytest.raises(errors.ServiceUnavailable),
    ):
        client.predict(application)
    with client_of(f"http://127.0.0.1:{free_port()}") as client:
        started = time.monotonic()
        with pytest.raises(errors.ServiceUnavailable):
            client.score(fresh[:3])
        assert time.monotonic() - started < 10


def test_with_no_patience_it_tries_once(server, application):
    turn = itertools.count()
    with proxy(server, lambda reply: reply if next(turn) else None, patience=0) as client:
        with pytest.raises(errors.ServiceUnavailable):
            client.predict(application, trial=True)
        assert client.predict(application, trial=True)["decision"]


@pytest.mark.parametrize("form", ["{}", "{}.00", "{}0E-1", "99999{}"])
@pytest.mark.parametrize("beside", [None, "A-1", Decimal("1.5")])
def test_a_long_decimal_id_is_whole(server, application, form, beside):
    ids = [Decimal(form.format(123456789012345678 + n)) for n in range(2)]
    rows = [application | {ID: own, "income": Decimal("51000.50")} for own in [*ids, beside]]
    with client_of(server.url) as client:
        singles = [client.predict(row, trial=True) for row in rows]
        scores = client.score(pd.DataFrame(rows), trial=True)
        plain = client.predict(application | {"income": 51000.5}, trial=True)
    assert [answer["id"] for answer in singles[:2]] == list(map(int, ids))
    assert scores.id[:2].tolist() == [str(int(own)) for own in ids]
    assert {*scores.probability, singles[0]["probability"]} == {plain["probability"]}


def test_importing_it_loads_no_numba():
    code = "import sys; from loanscore import Client; print({'numba', 'pandas'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
