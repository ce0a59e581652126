"""Requests that share a commit stay each their own, and a batch is skipped by no reader."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from loanscore_app.errors import KeyReused
from loanscore_app.log import lookup
from loanscore_app.log.pending import Pending
from loanscore_app.log.prepared import Prepared
from loanscore_app.log.writer import Writer
from tests.in_process import FOR_EVER, LocalService, small_applications


@pytest.fixture
def local(small_registry, new_log):
    with LocalService(small_registry, new_log(), rows_per_entry=1000) as running:
        yield running


def keyed(applications):
    return [(application["id"], application) for application in applications]


def test_more_requests_than_an_entry_holds_are_each_logged_as_their_own(local):
    requests = keyed(small_applications(1500))
    answers = local.together(requests)
    logged = [one.record for one in lookup.between(local.database, 0, FOR_EVER)]
    assert len({record["decision_id"][:27] for record in logged}) == 1
    assert [record["request_id"] for record in logged] == [key for key, _ in requests]
    assert local.together(requests) == answers


def test_thousands_of_retries_at_once_cost_a_few_statements(local, monkeypatch):
    requests = keyed(small_applications(2000))
    answers = local.together(requests)
    statements = []

    def count(connection, cursor, statement, *rest):
        statements.append(statement)

    run = Prepared.run
    monkeypatch.setattr(Prepared, "run", lambda *given: statements.append(given) or run(*given))
    sa.event.listen(sa.Engine, "before_cursor_execute", count)
    try:
        newcomer = ("new", requests[0][1])
        again = local.together([*requests, *requests, *[newcomer] * 90])
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", count)
    assert again[:4000] == answers * 2
    assert again[4000:] == [again[-1]] * 90
    assert len(statements) < 40


def test_a_key_that_two_requests_want_at_once_goes_to_one_of_them(local):
    first, second = small_applications(2)
    results = local.together([("key", first), ("key", second)])
    assert sorted(isinstance(result, KeyReused) for result in results) == [False, True]


@pytest.mark.parametrize("stage", ["deciding", "packing", "writing"])
def test_no_request_can_fail_another(local, monkeypatch, stage):
    decider = local.service.served.live
    owner, name, ids_in = {
        "deciding": (type(decider), "decide", lambda _, applications: applications.ids),
        "packing": (Pending, "entries", lambda pending: [a["id"] for a in pending.answers]),
        "writing": (
            Writer,
            "_insert",
            lambda _, __, new, ___: [n for e in new for n in e.attempts.names],
        ),
    }[stage]
    original = getattr(owner, name)

    def fail_for_one(*arguments):
        if "A-7" in ids_in(*arguments):
            raise UnicodeError
        return original(*arguments)

    monkeypatch.setattr(owner, name, fail_for_one)
    results = local.together(keyed(small_applications(20)))
    assert isinstance(results.pop(7), UnicodeError)
    logged = [one.record["decision_id"] for one in lookup.between(local.database, 0, FOR_EVER)]
    assert sorted(answer["decision_id"] for answer in results) == logged


def test_a_walk_through_the_queue_skips_no_batch_that_is_being_written(local, monkeypatch):
    applications = small_applications(2590)
    under_way, may_go_on = threading.Event(), threading.Event()
    entry = Pending.entry

    def pause_after_the_first(pending, chunk):
        if chunk == 1:
            under_way.set()
            may_go_on.wait(60)
        return entry(pending, chunk)

    monkeypatch.setattr(Pending, "entry", pause_after_the_first)
    answers = local.together(keyed(applications[:30]))
    with ThreadPoolExecutor(1) as pool:
        batch = pool.submit(local.batch, applications[90:])
        under_way.wait(60)
        later = local.together(keyed(applications[30:90]))
        most = sum(answer["decision"] == "refer" for answer in answers) + 2
        first_page, after = local.page_of_referrals(None, most)
        may_go_on.set()
    answers += batch.result() + later
    walked = [record["decision_id"] for record in first_page] + local.open_referrals(after, 500)
    assert walked == [answer["decision_id"] for answer in answers if answer["decision"] == "refer"]
