"""A reply that comes before the request's body has ended must close the connection."""

import http.client
import socket
from contextlib import contextmanager

import pytest

from tests.running import ADMIN_KEY

KEY = {"Authorization": f"Bearer {ADMIN_KEY}"}
EXPECT = {"Expect": "100-continue"}
SIZED = {"Content-Length": "20"}
EARLY_REPLIES = [
    (401, "POST /predict", SIZED),
    (401, "POST /v2/models/loanscore/infer", {"Transfer-Encoding": "chunked"}),
    (404, "POST /absent", KEY | SIZED),
    (413, "POST /predict", KEY | {"Content-Length": "90000000"}),
    (415, "POST /predict", KEY | SIZED | {"Content-Type": "text/html"}),
    (422, "POST /predict/batch?trail=true", KEY | SIZED),
    (200, "GET /static/console.css", SIZED),
]


@contextmanager
def connected(server):
    with socket.create_connection(("127.0.0.1", server.port), timeout=8) as line:
        yield line


def head(request, headers):
    lines = [f"{request} HTTP/1.1", "Host: localhost", *map(": ".join, headers.items())]
    return "\r\n".join([*lines, "", ""]).encode()


def reply_on(line):
    reply = http.client.HTTPResponse(line)
    reply.begin()
    reply.read()
    return reply


@pytest.mark.parametrize(("status", "request_line", "headers"), EARLY_REPLIES)
def test_a_body_that_was_never_invited_closes_the_connection(server, status, request_line, headers):
    with connected(server) as line:
        line.sendall(head(request_line, headers | EXPECT))
        reply = reply_on(line)
        assert (reply.status, reply.headers["connection"]) == (status, "close")
        assert line.recv(1) == b""


def test_a_body_that_stops_half_way_closes_the_connection(server):
    with connected(server) as line:
        line.sendall(head("POST /predict", SIZED) + b"{")
        reply = reply_on(line)
        assert (reply.status, reply.headers["connection"]) == (401, "close")
        assert line.recv(1) == b""


def test_a_caller_who_is_still_sending_gets_the_refusal_and_no_reset(server):
    body = b" " * 30_000_000
    with connected(server) as line:
        line.sendall(head("POST /predict/batch", {"Content-Length": str(len(body))}) + body)
        reply = reply_on(line)
        assert (reply.status, reply.headers["connection"]) == (401, "close")
        assert line.recv(1) == b""


def test_a_refusal_that_leaves_nothing_unread_keeps_the_connection(server):
    with connected(server) as line:
        line.sendall(head("POST /predict", {"Content-Length": "2"}) + b"{}")
        assert reply_on(line).status == 401
        line.sendall(head("POST /predict", KEY | EXPECT | {"Content-Length": "2"}))
        assert line.recv(100).startswith(b"HTTP/1.1 100 ")
        line.sendall(b"{}")
        assert reply_on(line).status == 422
        line.sendall(head("GET /health/live", {}))
        assert reply_on(line).status == 200
