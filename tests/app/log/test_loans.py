"""Each row of a tape, and each outcome, goes to its own loan or is rejected."""

from itertools import permutations

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from loanscore.errors import UnreadableTable
from loanscore_app.log import outcome_reports, outcomes, retention, tables
from loanscore_app.log.loans import loading, sorting
from loanscore_app.log.lookup import find
from loanscore_app.log.withdrawals import withdraw
from tests.app.loan_book import SAFE, lending_registry, loan_book, noon_of


@pytest.fixture(scope="module")
def registry(small_registry, tmp_path_factory):
    return lending_registry(small_registry, tmp_path_factory.mktemp("lending"))


@pytest.fixture
def book(registry, new_log):
    with loan_book(registry, new_log()) as opened:
        yield opened


def row(name, as_of, **others):
    return {"id": name, "as_of": as_of, "days_past_due": 0, "status": "open"} | others


def errors(reply):
    return {one["row"]: one["error"] for one in reply["rejected"]}


def test_loading_twice_changes_nothing_and_a_corrected_row_replaces_the_old(book):
    decision_id = book.apply("2024-01-10", "ann")
    tape = [row("ann", "2024-02", balance=4800), row("ann", "2024-03", days_past_due=95)]
    assert book.load(tape) == {"recorded": 2, "rejected": [], "rejected_count": 0, "notes": []}
    held = [book.rows_of(table) for table in (tables.loans, tables.loan_records)]
    (before,) = book.loans(decision_id)
    assert before.items() >= {"amount": 5000, "rate": 0.07, "age": 2, "default_age": 2}.items()

    assert book.load(tape)["recorded"] == 2
    assert [book.rows_of(table) for table in (tables.loans, tables.loan_records)] == held

    book.load([row("ann", "2024-03-31", days_past_due=5, amount=4900)])
    (after,) = book.loans(decision_id)
    changes = {"defaulted": False, "default_age": None, "days_past_due": 5, "amount": 4900}
    assert after == before | changes

    book.load([row("ann", "2024-04", status="Paid off")])
    (closed,) = book.loans(decision_id)
    assert (closed["state"], closed["changed_at"] > before["changed_at"]) == ("closed", True)


def test_two_loans_under_one_id_get_their_own_rows_in_any_order(book):
    first = {"booked_on": "2024-01-12", "amount": 1000}
    second = {"booked_on": "2024-03-05", "amount": 2000}
    for number, order in enumerate(permutations(range(3))):
        name = f"customer-{number}"
        loans = book.apply("2024-01-10", name), book.apply("2024-03-05", name)
        not_taken_up = book.apply("2024-03-20", name)
        loads = [
            [row(name, "2024-02", **first)],
            [row(name, "2024-03", **first), row(name, "2024-03", **second)],
            [row(name, "2024-04", **second, days_past_due=90), row(name, "2024-04", **first)],
        ]
        assert [book.load(loads[place])["rejected"] for place in order] == [[], [], []]
        shown = [(one["amount"], one["age"], one["defaulted"]) for one in book.loans(*loans)]
        assert shown == [(1000, 3, False), (2000, 1, True)]
        assert book.loans(not_taken_up) == [None]


def test_with_no_day_of_booking_a_row_goes_to_the_loan_that_was_open(book):
    first, second = book.apply("2024-01-10", "ann"), book.apply("2024-05-10", "ann")
    assert "ambiguous" in errors(book.load([row("ann", "2024-06")]))[0]
    book.load([row("ann", "2024-01")])
    assert "ambiguous" in errors(book.load([row("ann", "2024-06")]))[0]

    book.load([row("ann", "2024-02", status="repaid")])
    book.load([row(None, "2024-05", decision_id=second)])
    assert book.load([row("ann", "2024-06"), row("ann", "2024-01", balance=9)])["recorded"] == 2
    shown = [(one["age"], one["balance"]) for one in book.loans(first, second)]
    assert shown == [(1, 9), (1, None)]


def test_a_loan_may_be_on_an_approval_that_was_followed_by_another(book):
    first, second = book.apply("2024-01-10", "ann"), book.apply("2024-01-11", "ann")
    book.load([row("ann", "2024-01", decision_id=first)])
    book.load([row("ann", "2024-02"), row("ann", "2024-03", booked_on="2024-01-15")])
    own, other = book.loans(first, second)
    assert (own["age"], own["booked_on"], other) == (2, "2024-01-15", None)


def test_an_approval_that_was_withdrawn_gives_way_to_an_earlier_one(book):
    first, second = book.apply("2024-01-10", "ann"), book.apply("2024-03-10", "ann")
    withdraw(book.database, second, "", "uw", "")
    book.load([row("ann", "2024-04", booked_on="2024-03-15")])
    assert [bool(loan) for loan in book.loans(first, second)] == [True, False]


def test_the_terms_of_a_ruling_are_those_lent_unless_the_tape_has_its_own(book):
    referred = book.apply("2024-01-10", "ann", home="family")
    book.rule(referred, amount=3000, rate=0.2, term=24)
    book.load([row("ann", 1, term=18)])
    assert book.loans(referred)[0].items() >= {"amount": 3000, "rate": 0.2, "term": 18}.items()


def test_a_row_in_doubt_is_rejected_by_its_line_and_spoils_no_other(book):
    sound = book.apply("2024-01-10", "sound")
    twice = [book.apply("2024-01-10", "twice") for _ in range(2)]
    book.apply("2024-01-10", "declined", utilisation=99)
    tape = [
        row("twice", "2024-02", booked_on="2024-01-11"),
        row("twice", "2024-02", booked_on="2024-01-20"),
        row("declined", "2024-02"),
        row("nobody", "2024-02"),
        row("sound", "2024-02"),
        row("sound", "2023-12"),
        row("sound", "2204-02"),
        row("sound", "2024-03", booked_on="2024-01-09"),
        row("sound", "2024-04", balance=1e20),
        row("sound", "soon"),
    ]
    reply = book.load(tape)
    expected = [
        *["ambiguous", "ambiguous", "is an approval", "No live decision"],
        *[
            "before its application",
            "20 years from now",
            "by 2024-01-09",
            "balance: is over",
            "as_of",
        ],
    ]
    assert [one["line"] for one in reply["rejected"]] == [1, 2, 3, 4, 6, 7, 8, 9, 10]
    for one, words in zip(reply["rejected"], expected, strict=True):
        assert words in one["error"]
    assert (reply["recorded"], book.loans(sound)[0]["age"]) == (1, 1)
    assert book.loans(*twice) == [None, None]


def test_two_rows_that_differ_are_a_correction_only_if_one_loan_can_be_meant(book):
    once = book.apply("2024-01-10", "once")
    for _ in range(2):
        book.apply("2024-01-10", "twice")
    tape = [row(name, 1, balance=balance) for name in ("once", "twice") for balance in (9, 8)]
    assert list(errors(book.load(tape))) == [2, 3]
    assert book.loans(once)[0]["balance"] == 8


def test_only_the_first_rejected_rows_are_listed(book, monkeypatch):
    monkeypatch.setattr(loading, "MOST_LISTED", 3)
    reply = book.load([row(name, 1) for name in "edcba"] + [row("f", "soon")])
    assert (list(errors(reply)), reply["rejected_count"], reply["recorded"]) == ([0, 1, 2], 6, 0)


def test_an_outcome_keeps_its_amount_and_loss_and_an_offer_counts_at_its_own_terms(book):
    offered = book.apply("2024-01-10", "offered", amount=29_000)
    other = book.apply("2024-01-10", "other")
    reports = [
        {"id": "offered", "defaulted": False},
        {"id": "other", "defaulted": True, "amount": "4,500.00", "loss": 1200},
        {"id": "other", "defaulted": True},
        {"id": "other", "defaulted": True, "amount": "a lot"},
    ]
    assert list(errors(book.report(reports))) == [3]
    shown = [(one["origin"], one["amount"], one["loss"]) for one in book.loans(offered, other)]
    assert shown == [("offer", 25_000, None), ("approval", 4500, 1200)]

    decision = find(book.database, offered).record
    (origin,) = [one for one in book.overview()["book"]["by_origin"] if one["name"] == "offer"]
    assert origin["predicted_rate"] == decision["offer"]["probability"] < decision["probability"]


def test_an_offer_whose_outcome_an_earlier_release_recorded_counts_now(book):
    offered = book.apply("2024-01-10", "ann", amount=29_000)
    decision = find(book.database, offered).record
    older = {
        name: decision[name] for name in ("version", "model", "score", "cutoff", "probability")
    }
    older |= {"decision_id": offered, "approved": False, "defaulted": 1, "observed_at": 0}
    with book.database.writing() as connection:
        connection.execute(tables.outcomes.insert(), older | {"day": 0, "decided_at": 0})
    shown = book.overview("2025-02-01")["book"]
    assert (shown["amount"], shown["defaults"]) == (25_000, 1)
    assert shown["predicted_rate"] == decision["offer"]["probability"]


def test_outcomes_of_two_loans_under_one_id_are_told_apart_or_rejected(book):
    first, second = book.apply("2023-01-10", "ann"), book.apply("2024-05-10", "ann")
    assert "ambiguous" in errors(book.report([{"id": "ann", "defaulted": True}]))[0]
    book.report([{"id": "ann", "defaulted": False, "observed_at": "2024-01-31"}])
    assert [one and one["defaulted"] for one in book.loans(first, second)] == [False, None]

    for _ in range(2):
        book.apply("2024-05-10", "bo")
    both = [{"id": "bo", "defaulted": bad} for bad in (True, False)]
    assert list(errors(book.report(both))) == [0, 1]


@pytest.mark.parametrize("at_once", [1, 3, 100])
def test_the_last_outcome_of_a_loan_wins_however_the_reports_are_paged(book, monkeypatch, at_once):
    monkeypatch.setattr(outcome_reports, "_REPORTS_MATCHED_AT_ONCE", at_once)
    monkeypatch.setattr(outcomes, "LOANS_PER_COMMIT", 2)
    decision_ids = {name: book.apply("2024-01-10", name) for name in ("ann", "bo", "cy", "di")}
    random = np.random.default_rng(at_once)
    reports, last_loss, unknown_rows = [], {}, []
    for place, name in enumerate(random.choice([*decision_ids, "nobody"], 30).tolist()):
        by_decision = {"decision_id": decision_ids.get(name, "0" * 30 + "-0")}
        naming = by_decision if random.random() < 0.5 else {"id": name}
        reports.append(naming | {"defaulted": True, "loss": place + 1})
        last_loss[name] = place + 1
        if name == "nobody":
            unknown_rows.append(place)

    reply = book.report(iter(reports))

    assert list(errors(reply)) == unknown_rows
    assert reply["recorded"] == len(reports) - len(unknown_rows)
    losses = [loan["loss"] for loan in book.loans(*decision_ids.values())]
    assert losses == [last_loss[name] for name in decision_ids]


def test_a_referral_is_a_loan_once_it_is_approved_though_its_outcome_came_first(book):
    referred = book.apply("2024-01-10", "ann", home="family")
    book.report([{"id": "ann", "defaulted": True}])
    assert "book" not in book.overview()
    book.rule(referred, who="dana")
    overview = book.overview()
    assert [one["name"] for one in overview["book"]["by_underwriter"]] == ["dana"]
    assert (book.loans(referred)[0]["origin"], overview["outcomes"]["too_young"]) == ("referral", 1)


def test_a_default_counts_whether_the_tape_or_an_outcome_tells_of_it(book):
    names = {"by tape": (False, 90), "by report": (True, 0), "by neither": (False, 0)}
    decisions = [book.apply("2024-01-10", name) for name in names]
    book.report([{"id": name, "defaulted": bad} for name, (bad, _) in names.items()])
    book.load([row(name, 4, days_past_due=days) for name, (_, days) in names.items()])
    assert [one["defaulted"] for one in book.loans(*decisions)] == [True, True, False]
    assert book.overview()["book"]["loans"] == 3


def test_a_new_meaning_of_default_is_noticed_until_the_tape_is_loaded_again(book):
    decision_id = book.apply("2024-01-10", "ann")
    tape = [row("ann", 1, days_past_due=60), row("ann", 2)]
    book.load(tape)
    assert "tape" not in {alarm["kind"] for alarm in book.overview()["alarms"]}
    stricter = "days_past_due >= 60"
    (note,) = book.load(tape[1:], default_when=stricter)["notes"]
    assert note.startswith("1 loan has months that were loaded under another default_when")
    assert book.load(tape, default_when=stricter)["notes"] == []
    assert book.loans(decision_id)[0]["defaulted"]
    # The service's own settings still have the usual meaning.
    assert "tape" in {alarm["kind"] for alarm in book.overview()["alarms"]}


def test_a_purge_spares_an_open_loan_and_an_erasure_does_not(book):
    decisions = {name: book.apply("2024-01-10", name) for name in ("open", "repaid", "reported")}
    book.load([row("open", 1), row("repaid", 1, status="repaid")])
    book.report([{"id": "reported", "defaulted": False}])
    removed = retention.purge(book.database, noon_of("2024-02-01"))
    assert (removed.count, removed.spared) == (2, 1)
    assert [bool(loan) for loan in book.loans(*decisions.values())] == [True, False, False]
    retention.erase(book.database, "open")
    for table in (tables.loans, tables.loan_records, tables.loan_totals):
        assert book.rows_of(table) == []


def test_rows_are_sorted_through_files_and_no_key_is_split(monkeypatch):
    for name, size in {"IN_MEMORY": 300, "PER_READ": 7, "PER_PAGE": 50}.items():
        monkeypatch.setattr(sorting, f"_ROWS_{name}", size)
    monkeypatch.setattr(sorting, "_KEYS_PER_PAGE", 5)
    random = np.random.default_rng(0)
    keys = [f"{'aé€'[key % 3]}{key}" for key in random.zipf(1.2, 3000) % 400]
    table = pa.table({"key": keys, "row": range(len(keys))})
    sorter = sorting.RowSorter()
    for start in range(0, len(table), 110):
        sorter.add(table[start : start + 110])
    pages = [page.to_pydict() for page in sorter.pages()]
    sorter.close()
    found = [pair for page in pages for pair in zip(page["key"], page["row"], strict=True)]
    assert found == sorted(zip(keys, range(len(keys)), strict=True))
    assert sum(len(set(page["key"])) for page in pages) == len(set(keys))


def test_a_loan_booked_in_the_evening_west_of_greenwich_finds_its_decision(book):
    book.decide("2024-01-11", pd.DataFrame([SAFE | {"id": "ann"}]), hours_early=9)
    book.apply("2024-01-11", "bo")
    tape = [row(name, "2024-01", booked_on="2024-01-10") for name in ("ann", "bo")]
    assert list(errors(book.load(tape))) == [1]


def test_rows_that_cannot_be_one_loans_are_rejected_whatever_names_it(book):
    decision_id = book.apply("2024-01-10", "ann")
    two_loans = [row("ann", "2024-02", amount=amount) for amount in (5000, 500)]
    assert book.load(two_loans)["recorded"] == 0
    book.load([row("ann", "2024-02-29", status="repaid"), row("ann", "2024-02-01")])
    later_loan = row("ann", "2024-06", booked_on="2024-05-05", decision_id=decision_id)
    assert book.load([later_loan, row("ann", "2072-02")])["recorded"] == 0
    assert book.loans(decision_id)[0]["status"] == "repaid"


@pytest.mark.parametrize("as_given", [list, pd.DataFrame])
def test_a_column_of_arrears_under_another_name_is_not_passed_over(book, as_given):
    decision_id = book.apply("2024-01-10", "ann")
    tape = as_given([{"id": "ann", "as_of": "2024-06", "DPD": 120, "status": "open"}])
    with pytest.raises(UnreadableTable, match='days_past_due = "DPD"'):
        book.load(tape)
    book.load(tape, days_past_due="DPD")
    assert book.loans(decision_id)[0]["defaulted"]
