"""Callers that keep a local server busy while a test does its worst to it."""

import threading
from collections import Counter
from contextlib import closing, contextmanager

import httpx

from loanscore_app.log.database import Database
from loanscore_app.log.lookup import between
from tests.running import eventually


class Load:
    def __init__(self):
        self.answers, self.failures = [], Counter()


@contextmanager
def load_on(server, application, callers=6):
    load, done = Load(), threading.Event()

    def call(batches):
        path, body = (
            ("/predict/batch", [application] * 20) if batches else ("/predict", application)
        )
        with httpx.Client(
            base_url=server.url, timeout=60, headers=server.headers, trust_env=False
        ) as client:
            for _ in range(200_000):
                if done.is_set():
                    return
                try:
                    reply = client.post(path, json=body)
                except httpx.TransportError:
                    load.failures["no reply"] += 1
                    done.wait(0.1)
                    continue
                if reply.is_success:
                    load.answers.extend(reply.json() if batches else [reply.json()])
                else:
                    load.failures[reply.status_code] += 1
                    done.wait(0.02)

    with calling(call, [[at == 0] for at in range(callers)], done):
        yield load


@contextmanager
def calling(call, arguments_of_each_caller, done):
    """Run `call` on a thread for each caller. On leaving, set `done` and wait for them all."""
    threads = [threading.Thread(target=call, args=own) for own in arguments_of_each_caller]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        done.set()
        for thread in threads:
            thread.join()


def more_answers(load, count=50):
    before = len(load.answers)
    eventually(lambda: len(load.answers) > before + count)


def assert_none_lost(load, url):
    assert len(load.answers) > 100
    assert {answer["decision_id"] for answer in load.answers} <= set(logged_ids(url))


def logged_ids(url):
    with closing(Database(url)) as database:
        return [logged.record["decision_id"] for logged in between(database, 0, 2**43)]
