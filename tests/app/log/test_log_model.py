"""Whatever is done to the log and its backup, in whatever order, they hold what an oracle says.

`make test` makes a few runs. LOG_MODEL_EXAMPLES sets the number that the long test makes.
"""

import os
import shutil
import tempfile
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from loanscore.errors import NotFound
from loanscore.horizon import USUAL_DAYS
from loanscore.tape.settings import TapeSettings
from loanscore.values.notation import Notation
from loanscore_app.errors import Conflicting, DamagedEntry, LogUnavailable
from loanscore_app.log import lookup, retention
from loanscore_app.log.applications import as_they_stand
from loanscore_app.log.database import Database
from loanscore_app.log.encodings import ERASED
from loanscore_app.log.ids import locate
from loanscore_app.log.issued_notices import keep_notice
from loanscore_app.log.loans.loading import load_tape
from loanscore_app.log.loans.maturity import maturity_at
from loanscore_app.log.loans.reading import histories_of, loans_of, outcomes_of, shown_months
from loanscore_app.log.outcomes import store_outcomes
from loanscore_app.log.records import without_inputs
from loanscore_app.log.reviews import Reviewer, Ruling, reviews_of, rule_on
from loanscore_app.log.tables import notices
from loanscore_app.log.withdrawals import withdraw, withdrawals_of
from loanscore_app.monitoring.book import book_of_loans
from loanscore_app.service.backups import back_up, restore
from loanscore_app.settings import sqlite_url
from tests.app.log.log_oracle import Applications, Attempt, Store, entry_of, time_of
from tests.in_process import FOR_EVER, LocalService, small_applications

RUNS_OF_THE_LONG_TEST = int(os.environ.get("LOG_MODEL_EXAMPLES", 8))
APPLICANTS = ["ann", "bo", "cy", "di", "ed"]
APPLICATIONS = small_applications(20)
applications = st.builds(
    lambda fields, name: fields | {"id": name},
    st.sampled_from(APPLICATIONS),
    st.sampled_from(APPLICANTS),
)
places = st.integers(0, 1000)
ages = st.integers(1, 3)
statuses = st.sampled_from(["open", "open", "repaid", "written off"])


def chosen(items, place):
    """Ids are random, so things are chosen by their place in the order of their coming."""
    items = list(items)
    return items[place % len(items)]


def place_in_the_log(result):
    return locate(result["decision_id"]) if isinstance(result, dict) else ("", 0)


class LogAndBackup(RuleBasedStateMachine):
    def __init__(self, local):
        super().__init__()
        self.local, self.database = local, local.database
        self.scratch = Path(tempfile.mkdtemp())
        self.log, self.backup = Store(), None
        self.requests = {}
        """Each key that was ever sent, with its latest attempt."""
        self.decided = []
        self.applications = Applications()
        self.times = count(1)
        local.lose_log()

    def teardown(self):
        shutil.rmtree(self.scratch)

    def _new_key(self):
        self.requests[key := f"key-{len(self.requests)}"] = None
        return key

    def _logged(self, attempt, key):
        assert [answer["id"] for answer in attempt.answers] == [
            sent["id"] for sent in attempt.applications
        ]
        assert not set(attempt.decision_ids) & set(self.decided)
        self.decided += attempt.decision_ids
        for answer in attempt.answers:
            is_held = self.applications.add(self.log, answer)
            self.log.decisions[answer["decision_id"]] = answer
            if answer["id"] not in self.applications.in_doubt:
                assert not (is_held and answer["decision"] == "approve")
                assert is_held or "held" not in answer
        self.log.log(attempt, key)
        if key:
            self.requests[key] = attempt

    def _check_single(self, key, sent, result):
        first = self.log.keys.get(key)
        if not first:
            self._logged(Attempt([sent], [result], "single"), key)
        elif first.entry_ids & self.log.damaged:
            assert isinstance(result, DamagedEntry)
        else:
            assert result == first.answers[0]

    @initialize(sent=st.lists(applications, min_size=4, max_size=7))
    def begin(self, sent):
        self.decide_a_batch(sent, keyed=True, kind="json")

    @rule(
        new=st.lists(st.tuples(applications, st.integers(0, 2)), max_size=7),
        retried=st.lists(places, max_size=3),
    )
    def decide_together(self, new, retried):
        """Each new application is sent with no key, or once or twice under one."""
        singles = [k for k, attempt in self.requests.items() if attempt.kind == "single"]
        keys = [chosen(singles, place) for place in retried if singles]
        requests = [(key, self.requests[key].applications[0]) for key in keys]
        for sent, times in new:
            requests += [(self._new_key(), sent)] * times if times else [(None, sent)]
        results = zip(requests, self.local.together(requests), strict=True)
        for (key, sent), result in sorted(results, key=lambda pair: place_in_the_log(pair[1])):
            self._check_single(key, sent, result)

    @rule(
        sent=st.lists(applications, min_size=1, max_size=8),
        keyed=st.booleans(),
        kind=st.sampled_from(["json", "table"]),
    )
    def decide_a_batch(self, sent, keyed, kind):
        key = self._new_key() if keyed else None
        self._logged(
            Attempt(sent, self.local.batch(sent, key, as_table=kind == "table"), kind), key
        )

    @rule(place=places)
    def retry_a_batch(self, place):
        key = chosen([k for k, a in self.requests.items() if a.kind != "single"], place)
        sent, kind = self.requests[key].applications, self.requests[key].kind

        def retry():
            return self.local.batch(sent, key, as_table=kind == "table")

        first = self.log.keys.get(key)
        if not first:
            self._logged(Attempt(sent, retry(), kind), key)
        elif first.entry_ids - self.log.entries or first.entry_ids & self.log.damaged:
            with pytest.raises((LogUnavailable, DamagedEntry)):
                retry()
        else:
            blank = {"id": None, "error": ERASED}
            assert retry() == [self.log.decisions.get(d, blank) for d in first.decision_ids]

    @rule(place=places, decision=st.sampled_from(["approve", "decline"]))
    def review(self, place, decision):
        decision_id = chosen(self.decided, place)
        try:
            ruling = Ruling(decision=decision, why="Seen")
            rule_on(self.database, decision_id, ruling, Reviewer("uw"), "")
        except (NotFound, DamagedEntry):
            assert decision_id not in self.log.readable
        except Conflicting:
            if decision_id in self.log.reviews:
                assert self.log.reviews[decision_id][1] != decision
            else:
                is_lent = decision == "decline" and self.log.is_a_loan(decision_id)
                is_over = is_lent or decision_id in self.log.withdrawals
                assert is_over or self._may_be_superseded(decision_id)
        else:
            assert decision_id in self.log.readable
            self.log.review(decision_id, decision)

    @rule(place=places)
    def withdraw(self, place):
        decision_id = chosen(self.decided, place)
        try:
            withdraw(self.database, decision_id, "Gone elsewhere", "uw", "")
        except (NotFound, DamagedEntry):
            assert decision_id not in self.log.readable
        except Conflicting:
            answer = self.log.decisions[decision_id]["decision"]
            _, standing = self.log.reviews.get(decision_id, (0, answer))
            is_over = standing == "decline" or self.log.is_a_loan(decision_id)
            assert is_over or self._may_be_superseded(decision_id)
        else:
            self.log.withdraw(decision_id)

    @rule(place=places)
    def rescore(self, place):
        decision_id = chosen(self.decided, place)
        answer = self.log.readable.get(decision_id)
        if not answer or answer["id"] in self.applications.in_doubt:
            return
        changes = {"amount": 1000 + next(self.times)}
        is_over = decision_id in self.log.withdrawals or self.log.is_a_loan(decision_id)
        if is_over or self.log.under(answer["id"])[-1] != decision_id:
            with pytest.raises(Conflicting):
                self.local.rescore(decision_id, changes)
        else:
            self._logged(Attempt([answer], [self.local.rescore(decision_id, changes)], ""), None)

    def _may_be_superseded(self, decision_id):
        is_in_doubt = self.log.decisions[decision_id]["id"] in self.applications.in_doubt
        return is_in_doubt or self.applications.is_followed(self.log, decision_id)

    @rule(place=st.integers(0, 3) | places, ruled_at=st.sampled_from([None, "2027-01-31"]))
    def issue_a_notice(self, place, ruled_at):
        """Each page is new, as if the wording changed all the time."""
        decision_id, at = chosen(self.decided, place), next(self.times)
        page = f"<p>Letter {at} \0 é"
        try:
            kept = keep_notice(self.database, decision_id, page, ruled_at=ruled_at, who="uw", at=at)
        except (NotFound, DamagedEntry):
            assert decision_id not in self.log.readable
        else:
            assert decision_id in self.log.readable
            assert kept == self.log.issue(decision_id, ruled_at, page)

    @precondition(lambda self: self.backup and self.backup.notices)
    @rule(place=places)
    def lose_a_notice_and_issue_it_again(self, place):
        """So it goes when a database is put back to an earlier moment."""
        decision_id, ruled_at = key = chosen(self.backup.notices, place)
        with self.database.writing() as connection:
            lost = notices.delete().filter_by(decision_id=decision_id, ruled_at=ruled_at or "")
            connection.execute(lost)
        self.log.notices.pop(key, None)
        self.issue_a_notice(self.decided.index(decision_id), ruled_at)

    @rule(place=places, defaulted=st.booleans())
    def report_an_outcome(self, place, defaulted):
        decision_id = chosen(self.decided, place)
        report = {"decision_id": decision_id, "defaulted": defaulted}
        recorded = store_outcomes(self.database, [report], Notation())["recorded"]
        assert recorded == self.log.knows_of(decision_id)
        if recorded:
            self.log.report(decision_id, defaulted)

    @rule(rows=st.lists(st.tuples(st.integers(0, 5) | places, ages, statuses), max_size=6))
    def load_a_tape(self, rows):
        rows = [(chosen(self.decided, place), age, status) for place, age, status in rows]
        tape = [{"decision_id": d, "as_of": age, "status": status} for d, age, status in rows]
        rejected = load_tape(self.database, [tape], TapeSettings())["rejected"]
        unknown = [place for place, (d, _, _) in enumerate(rows) if not self.log.knows_of(d)]
        assert [one["row"] for one in rejected] == unknown
        for (decision_id, age), status in {(d, age): status for d, age, status in rows}.items():
            if self.log.knows_of(decision_id):
                self.log.load(decision_id, age, status)

    @rule(name=st.sampled_from(APPLICANTS) | places)
    def erase(self, name):
        name = name if name in APPLICANTS else chosen(self.decided, name)
        expected = [d for d, answer in self.log.readable.items() if name in (d, answer["id"])]
        erased = []
        with suppress(NotFound):
            erased = retention.erase(self.database, name).decision_ids
        assert sorted(erased) == sorted(expected)
        in_a_damaged_entry = [name] if entry_of(name) in self.log.damaged else []
        self.log.erase(expected + in_a_damaged_entry)

    @rule(place=places)
    def purge(self, place):
        before = time_of(chosen(self.decided, place)) + 1
        held = len(self.log.readable)
        self.log.purge(before)
        assert retention.purge(self.database, before).count == held - len(self.log.readable)

    @rule(place=places, lost_bytes=st.integers(20, 9000))
    def damage_an_entry(self, place, lost_bytes):
        entry_id = entry_of(chosen(self.decided, place))
        if entry_id in self.log.entries:
            self.local.change_entry(entry_id, lambda payload: payload[:-lost_bytes])
            self.log.damaged.add(entry_id)
            in_it = [answer for d, answer in self.log.decisions.items() if entry_of(d) == entry_id]
            self.applications.in_doubt.update(answer["id"] for answer in in_it)

    @precondition(lambda self: self.backup)
    @rule()
    def lose_the_log(self):
        self.local.lose_log()
        self.log = Store()

    @rule(place=st.none() | places)
    def back_up(self, place):
        retained_from = 0 if place is None else time_of(chosen(self.decided, place))
        folder = self.scratch / "backup"
        copied = back_up(self.local.registry, self.database, folder, retained_from=retained_from)
        self.backup = self.backup or Store()
        self.backup.take_in(self.log, other_is_live=True, retained_from=retained_from)
        assert copied.decisions == len(self.backup.readable)
        copy = shutil.copy(folder / "log/decisions.sqlite", self.scratch)
        with closing(Database(sqlite_url(Path(copy)))) as database:
            assert_holds(database, self.backup, self.decided)

    @precondition(lambda self: self.backup)
    @rule(undo_purges=st.booleans())
    def restore(self, undo_purges):
        folder, before = self.scratch / "backup", set(self.log.readable)
        copied = restore(folder, self.local.registry, self.database, undo_purges=undo_purges)
        self.log.take_in(self.backup, other_is_live=False, undo_purges=undo_purges)
        assert copied.decisions == len(set(self.log.readable) - before)

    @invariant()
    def the_log_holds_what_the_oracle_does(self):
        assert_holds(self.database, self.log, self.decided)
        sure = {
            d: a for d, a in self.log.readable.items() if a["id"] not in self.applications.in_doubt
        }
        followed = {d for d in sure if self.applications.is_followed(self.log, d)}
        shown = as_they_stand(self.database, sure.values())
        assert {one["decision_id"] for one in shown if "superseded_by" in one} == {
            decision_id for decision_id in followed if not self.log.is_a_loan(decision_id)
        }
        closed = {*self.log.reviews, *self.log.withdrawals, *self.log.tapes, *followed}
        waiting = [
            d for d, answer in sure.items() if answer["decision"] == "refer" and d not in closed
        ]
        assert [d for d in self.local.open_referrals() if d in sure] == sorted(waiting)


def assert_holds(database, store, ever_decided):
    damaged = []
    found = [logged.record for logged in lookup.between(database, 0, FOR_EVER, damaged)]
    assert {r["decision_id"]: without_inputs(r) for r in found} == store.readable
    assert len(damaged) == len(store.damaged)

    with database.reading() as connection:
        reviews = reviews_of(database, connection, ever_decided)
        assert set(withdrawals_of(database, connection, ever_decided)) == set(store.withdrawals)
    assert {decision_id: review["decision"] for decision_id, review in reviews.items()} == {
        decision_id: decision for decision_id, (_, decision) in store.reviews.items()
    }
    assert_has_the_loans(database, store, ever_decided)

    with database.reading() as connection:
        rows = connection.execute(notices.select()).all()
    issued = {(row.decision_id, row.ruled_at or None): row.page.decode() for row in rows}
    assert issued == {key: page for key, (_, page) in store.notices.items()}

    with database.reading() as connection:
        for name in APPLICANTS:
            indexed = set(lookup.entries_naming(database, connection, [name]))
            naming = {entry_of(d) for d, answer in store.readable.items() if answer["id"] == name}
            assert indexed - store.damaged == naming


def assert_has_the_loans(database, store, ever_decided):
    tapes = store.tapes
    reported = {decision_id: defaulted for decision_id, (_, defaulted) in store.outcomes.items()}
    repaid = {d for d, statuses in tapes.items() if statuses[-1] == "repaid"}
    written_off = {d for d, statuses in tapes.items() if "written off" in statuses}
    outcomes = dict.fromkeys(repaid, False) | reported | dict.fromkeys(written_off, True)
    assert outcomes_of(database, ever_decided, USUAL_DAYS) == outcomes

    latest = {d: tapes.get(d, [None])[-1] for d in store.decisions if store.is_a_loan(d)}
    with database.reading() as connection:
        shown = loans_of(database, connection, ever_decided)
        months = shown_months(histories_of(database, connection, list(tapes)))
        book = book_of_loans(connection, maturity_at(connection, 0, FOR_EVER)) or {}
    assert {decision_id: loan["status"] for decision_id, loan in shown.items()} == latest
    assert [[month["status"] for month in own] for own in months] == list(tapes.values())
    assert book.get("loans", 0) == len(latest)
    assert book.get("open_loans", 0) == list(latest.values()).count("open")
    assert book.get("defaults", 0) == sum(outcomes.get(d, False) for d in latest)


@pytest.mark.parametrize("runs", [3, pytest.param(RUNS_OF_THE_LONG_TEST, marks=pytest.mark.long)])
def test_the_log_obeys_its_model(small_registry, new_log, monkeypatch, runs):
    # With so few entries to a commit, a batch lies across the pages of a copy and of a purge.
    monkeypatch.setattr("loanscore_app.log.copying._ENTRIES_PER_COMMIT", 2)
    monkeypatch.setattr("loanscore_app.log.retention._ENTRIES_PER_COMMIT", 2)
    search = settings(
        max_examples=runs,
        stateful_step_count=40,
        suppress_health_check=list(HealthCheck),
    )
    with LocalService(small_registry, new_log()) as local:
        run_state_machine_as_test(lambda: LogAndBackup(local), settings=search)


def test_a_notice_that_was_lost_and_issued_again_gives_way_to_the_first(small_registry, new_log):
    """A short search seldom makes these moves in this order."""
    with LocalService(small_registry, new_log()) as local:
        machine = LogAndBackup(local)
        machine.begin([APPLICATIONS[0] | {"id": "ann"}])
        machine.issue_a_notice(0, ruled_at=None)
        machine.back_up(None)
        machine.lose_a_notice_and_issue_it_again(0)
        assert machine.log.notices != machine.backup.notices
        machine.back_up(None)
        machine.restore(undo_purges=False)
        assert machine.log.notices == machine.backup.notices
        machine.the_log_holds_what_the_oracle_does()
        machine.teardown()


@pytest.mark.parametrize("is_retained", [True, False])
def test_a_purge_that_spares_an_open_loan_is_backed_up_and_undone_like_any(
    small_registry, new_log, is_retained
):
    with LocalService(small_registry, new_log()) as local:
        machine = LogAndBackup(local)
        machine.begin([APPLICATIONS[0] | {"id": name} for name in APPLICANTS])
        machine.load_a_tape([(0, 1, "open"), (1, 1, "repaid")])
        machine.decide_a_batch([APPLICATIONS[1] | {"id": "ann"}], keyed=False, kind="table")
        machine.back_up(None)
        machine.purge(0)
        machine.back_up(None if is_retained else -1)
        for undo_purges in (False, True):
            machine.restore(undo_purges)
            machine.the_log_holds_what_the_oracle_does()
        assert len(machine.log.readable) == (6 if is_retained else 2)
        machine.teardown()
