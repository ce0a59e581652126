"""One decision as it was logged, and how it is explained or replayed later."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np

from loanscore.deciding.answers import Held, Record
from loanscore.deciding.decider import Decider
from loanscore.schema.applications import NO_LISTS, Applications
from loanscore.schema.schema import Schema
from loanscore_app.log.entries import EDITION, Entry
from loanscore_app.log.first_reading import first_reading
from loanscore_app.log.records import LoggedRecord, ReplayedRecord, ShownRecord
from loanscore_app.log.rereading import reread

TERMS = ("decision", "grade", "rate", "limit", "rules")
"""What a replay must give again, besides the probability, the score and the offer's amount."""
TOLERANCE = 1e-9
"""How far a replayed probability may be from the logged one."""
_NEVER_SHOWN = ("parsed", "addressee")


class MadeBy(NamedTuple):
    """What made a decision."""

    version: str
    model: str
    cutoff: float
    strategy: str | None
    """The strategy's id. Release 0.1 logged only the cutoff."""

    @classmethod
    def of(cls, answer: Record) -> "MadeBy":
        return cls(answer["version"], answer["model"], answer["cutoff"], answer.get("strategy"))


DeciderOf = Callable[[MadeBy], Decider]


@dataclass(frozen=True)
class Logged:
    entry: Entry
    record: LoggedRecord
    """Its row in the entry: the answer, with its `inputs` as sent and as `parsed`."""

    @property
    def made_by(self) -> MadeBy:
        return MadeBy.of(self.record)

    @property
    def is_from_before_editions(self) -> bool:
        """Whether it is from before release 0.3, which mended faults in rules and in reasons."""
        return not self.entry.edition

    def shown(self) -> ShownRecord:
        """The decision as users see it, with its inputs and its caller."""
        shown = {name: value for name, value in self.record.items() if name not in _NEVER_SHOWN}
        return cast("ShownRecord", shown | {"caller": self.entry.caller})

    def parsed(self, schema: Schema) -> Sequence[float | None]:
        """Its row of facts, for the schema of the version and strategy that decided it."""
        inputs = self.record["inputs"]
        logged_row = self.record.get("parsed")
        if not logged_row:
            return first_reading(schema, inputs, self.entry.notations)
        if not self.is_from_before_editions:
            return logged_row
        input_count = len(schema.inputs)
        row = logged_row[:input_count]
        for field in schema.formula_fields:
            try:
                row.append(reread(field, inputs.get(field.name), logged_row[input_count:]))
            except ValueError:
                row.append(None)
        return row

    def application(self, decider: Decider) -> Applications:
        return applications_of([self], decider)

    def explained(self, decider: Decider) -> LoggedRecord:
        """The answer with its points and reasons. Whatever was issued at the time stands."""
        if "contributions" in self.record:
            return self.record
        explained = decider.explain(self.application(decider))
        (worked_out,) = explained.under_holds(_holds_of([self])).records()
        return cast("LoggedRecord", {**worked_out, **self.record})

    def replayed(self, decider: Decider) -> ReplayedRecord:
        """The answer that the same version, model and strategy give today, and if it agrees."""
        (answer,) = decided_again([self], decider)
        return {"decision_id": self.record["decision_id"], **answer, **self.verdict(answer)}

    def verdict(self, answer: Record) -> ReplayedRecord:
        """What a replay says of the answer that it gave today."""
        logged = self.record
        same_probability = abs(answer["probability"] - logged["probability"]) < TOLERANCE
        same_risk = same_probability and answer["score"] == logged["score"]
        logged_terms = _terms(logged)
        changed = [name for name, today in _terms(answer).items() if today != logged_terms[name]]
        if same_risk and not changed:
            return {"agrees": True}
        # An answer has `rules` if its strategy had any rule or limit.
        had_faulty_rules = self.is_from_before_editions and "rules" in logged
        had_a_faulty_offer = self.entry.edition != EDITION and changed == ["offer"]
        if same_risk and (had_faulty_rules or had_a_faulty_offer):
            as_logged = [f"{name} was {json.dumps(logged_terms[name])}" for name in changed]
            note = (
                "A fault in rules, limits or offers has been mended since it was decided. As "
                f"logged, its {', and its '.join(as_logged)}."
            )
            return {"agrees": False, "mended": note}
        return {"agrees": False}


def applications_of(decisions: Sequence[Logged], decider: Decider) -> Applications:
    """The decisions' applications, for the decider that made them all."""
    X = np.array([logged.parsed(decider.schema) for logged in decisions], np.float64)
    inputs = [logged.record["inputs"] for logged in decisions]
    lists = decider.schema.reread_lists(X, inputs).lists if decider.needs_records else NO_LISTS
    ids = [logged.record["id"] for logged in decisions]
    return Applications(X, ids=ids, inputs=inputs, errors={}, lists=lists)


def decided_again(decisions: Sequence[Logged], decider: Decider) -> list[Record]:
    """Today's answers to the same applications, under the holds that were logged with them."""
    decided = decider.decide(applications_of(decisions, decider))
    return decided.under_holds(_holds_of(decisions)).records()


def _holds_of(decisions: Sequence[Logged]) -> dict[int, Held]:
    records = enumerate(logged.record for logged in decisions)
    return {row: record["held"] for row, record in records if "held" in record}


def _terms(answer: Record) -> dict[str, object]:
    terms = {name: answer.get(name) for name in TERMS}
    offer = answer.get("offer")
    return terms | {"offer": offer and offer["amount"], "offered term": offer and offer.get("term")}
