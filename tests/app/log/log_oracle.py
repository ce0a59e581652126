"""What a log, or a backup of one, ought to hold: plain sets and dicts, with no product code."""

from dataclasses import dataclass, field
from itertools import count

_ticks = count()


def entry_of(decision_id):
    return decision_id.partition("-")[0]


def time_of(any_id):
    return int(any_id[:11], 16)


@dataclass(frozen=True)
class Attempt:
    """A request that was answered."""

    applications: list
    answers: list
    kind: str

    @property
    def decision_ids(self):
        return [answer["decision_id"] for answer in self.answers]

    @property
    def entry_ids(self):
        return set(map(entry_of, self.decision_ids))


@dataclass
class Store:
    entries: set = field(default_factory=set)
    damaged: set = field(default_factory=set)
    decisions: dict = field(default_factory=dict)
    """The answers, also those in damaged entries."""
    reviews: dict = field(default_factory=dict)
    notices: dict = field(default_factory=dict)
    """By the decision, and the time of the ruling that the notice is for."""
    outcomes: dict = field(default_factory=dict)
    """This, `reviews`, `notices` and `purges` have pairs: when it was said, and what."""
    months: dict = field(default_factory=dict)
    """By the decision and the loan's age: when the row was loaded, and its status."""
    keys: dict = field(default_factory=dict)
    withdrawals: dict = field(default_factory=dict)
    """When each was made."""
    erased: set = field(default_factory=set)
    purges: dict = field(default_factory=dict)
    """By the entry or, if that stayed for an open loan's sake, by the decision."""

    @property
    def readable(self):
        return {d: a for d, a in self.decisions.items() if entry_of(d) not in self.damaged}

    def log(self, attempt, key):
        self.entries |= attempt.entry_ids
        self.decisions |= zip(attempt.decision_ids, attempt.answers, strict=True)
        if key:
            self.keys[key] = attempt

    def review(self, decision_id, decision):
        self.reviews.setdefault(decision_id, (next(_ticks), decision))

    def withdraw(self, decision_id):
        self.withdrawals.setdefault(decision_id, next(_ticks))

    def under(self, name):
        """The ids of an applicant's decisions, oldest first."""
        own = [d for d, answer in self.decisions.items() if answer["id"] == name]
        return sorted(own, key=lambda d: (entry_of(d), int(d.partition("-")[2])))

    def is_a_loan(self, decision_id):
        _, ruling = self.reviews.get(decision_id, (0, None))
        answer = self.decisions[decision_id]["decision"]
        is_approved = (ruling or answer) == "approve"
        return decision_id in self.tapes or (decision_id in self.outcomes and is_approved)

    def issue(self, decision_id, ruled_at, page):
        """Gives the page that stands."""
        return self.notices.setdefault((decision_id, ruled_at), (next(_ticks), page))[1]

    def report(self, decision_id, defaulted):
        self.outcomes[decision_id] = next(_ticks), defaulted

    def load(self, decision_id, age, status):
        _, held = self.months.get((decision_id, age), (None, None))
        if held != status:
            self.months[decision_id, age] = next(_ticks), status

    @property
    def tapes(self):
        """Each loan's statuses, from its youngest age."""
        tapes = {}
        for (decision_id, _), (_, status) in sorted(self.months.items()):
            tapes.setdefault(decision_id, []).append(status)
        return tapes

    def knows_of(self, decision_id):
        """A loan that has been recorded can be added to, though its entry is damaged."""
        return any(decision_id in held for held in (self.readable, self.outcomes, self.tapes))

    def erase(self, decision_ids):
        self.erased |= set(decision_ids)
        self._forget(self.erased)

    def purge(self, before):
        old = {entry for entry in self.entries if time_of(entry) < before}
        open_loans = {d for d, statuses in self.tapes.items() if statuses[-1] == "open"}
        spared = old & set(map(entry_of, open_loans))
        rows = {d for d in self.readable if entry_of(d) in spared} - open_loans
        self.purges |= {name: (next(_ticks), True) for name in (old - spared) | rows}
        self._drop(old - spared)
        self._forget(rows)

    def _drop(self, entries):
        dropped = self.entries & entries
        self.entries -= dropped
        self.damaged -= dropped
        self.keys = {k: a for k, a in self.keys.items() if not a.entry_ids & dropped}
        self._forget({d for d in self.decisions if entry_of(d) in dropped})

    def _forget(self, decision_ids):
        for held in (self.decisions, self.reviews, self.withdrawals, self.outcomes):
            for decision_id in decision_ids:
                held.pop(decision_id, None)
        self.notices = {k: kept for k, kept in self.notices.items() if k[0] not in decision_ids}
        self.months = {k: kept for k, kept in self.months.items() if k[0] not in decision_ids}
        self.keys = {key: attempt for key, attempt in self.keys.items() if self._needs(attempt)}

    def _needs(self, attempt):
        """A key goes with the last of its decisions. A damaged part of a batch may hold one."""
        may_hold_one = attempt.kind != "single" and attempt.entry_ids & self.damaged
        return may_hold_one or any(d in self.decisions for d in attempt.decision_ids)

    def take_in(self, other, *, other_is_live, retained_from=None, undo_purges=False):
        """Gain all that the other holds, but what either knows to be erased or purged."""
        self.erased |= other.erased
        self.purges = _latest(self.purges, other.purges)
        if undo_purges:
            self.purges |= {
                name: (next(_ticks), False)
                for name in self.purges
                if entry_of(name) in other.entries
            }
        gone = {
            entry
            for entry, (_, in_force) in self.purges.items()
            if in_force and (retained_from is None or time_of(entry) < retained_from)
        }
        blank = self.erased | {name for name in gone if name != entry_of(name)}
        self._drop(gone)
        self._forget(blank)

        # Damaged bytes are passed on only if they hold nobody who was erased.
        tainted = (other.damaged & set(map(entry_of, blank))) - self.entries
        offered = other.entries - gone - tainted
        self.damaged -= offered - other.damaged
        self.damaged |= (offered & other.damaged) - self.entries
        self.entries |= offered

        def of_offered(held):
            return {d: value for d, value in held.items() if entry_of(d) in offered}

        self.decisions |= of_offered(other.decisions)
        self.outcomes = _latest(self.outcomes, of_offered(other.outcomes))
        months = {key: row for key, row in other.months.items() if entry_of(key[0]) in offered}
        self.months = _latest(self.months, months)
        for decision_id, review in of_offered(other.reviews).items():
            self.reviews[decision_id] = min(review, self.reviews.get(decision_id, review))
        for decision_id, at in of_offered(other.withdrawals).items():
            self.withdrawals[decision_id] = min(at, self.withdrawals.get(decision_id, at))
        for key, notice in other.notices.items():
            if entry_of(key[0]) in offered:
                self.notices[key] = min(notice, self.notices.get(key, notice))
        for key, attempt in other.keys.items():
            usable = attempt.entry_ids & offered and not attempt.entry_ids & gone
            usable = usable and not (attempt.kind == "single" and attempt.decision_ids[0] in blank)
            if usable and (other_is_live or key not in self.keys):
                self.keys[key] = attempt
        self._forget(blank)


def _latest(first, second):
    return {name: max(first.get(name, ()), second.get(name, ())) for name in first | second}


class Applications:
    """What each decision continued when it was made, whichever store holds it now."""

    def __init__(self):
        self.first_of = {}
        self._held = set()
        self.in_doubt = set()
        """Applicants who have been in a damaged entry, where an erasure cannot be seen."""

    def add(self, store, answer):
        """Note a decision that the store is about to gain. Gives whether a hold stands."""
        own = self.first_of[answer["decision_id"]] = answer["decision_id"]
        earlier = store.under(answer["id"])
        if not earlier or store.is_a_loan(earlier[-1]):
            return False
        last = earlier[-1]
        self.first_of[own] = self.first_of[last]
        _, ruling = store.reviews.get(last, (0, None))
        if ruling == "decline" or (last in self._held and not ruling):
            self._held.add(own)
        return own in self._held

    def is_followed(self, store, decision_id):
        own = store.under(store.decisions[decision_id]["id"])
        following = own[own.index(decision_id) + 1 :]
        return bool(following) and self.first_of[following[0]] == self.first_of[decision_id]
