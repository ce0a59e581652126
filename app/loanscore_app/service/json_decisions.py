"""Applications that came as JSON, alone or in a batch: their answers, and the entry for the log."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from loanscore.deciding.decider import Decider
from loanscore.deciding.screen import DECISIONS
from loanscore_app.log.entries import DAY, Entry, iso_time
from loanscore_app.log.idempotency import Claim
from loanscore_app.log.tallies import Tally, tally

Answer = dict[str, Any]


class Terms(NamedTuple):
    """What the decisions of one entry have in common."""

    decider: Decider
    trial: bool
    caller: str
    claim: Claim | None = None


class Sent(NamedTuple):
    identifier: str | int | float | None
    row: list[float] | None
    """None if the application could not be read."""
    inputs: dict[str, Any]
    more: Mapping[str, Any]
    """Its answer's explanation or reasons, or the error that stands in place of a decision."""


class Group(NamedTuple):
    """An entry, with all that is committed beside it."""

    entry: Entry
    applicants: list[str]
    counted: Tally | None
    claim: Claim | None


def with_fields(
    inputs: dict[str, Any], application: Mapping[str, Any], names: Sequence[str]
) -> dict[str, Any]:
    """The inputs, and those other fields that the lender wants logged."""
    for name in names:
        if name in application:
            inputs[name] = application[name]
    return inputs


def decide_group(
    terms: Terms, entry: str, at: int, items: Sequence[Sent]
) -> tuple[Group, list[Answer]]:
    decider = terms.decider
    X = decider.schema.stack([sent.row for sent in items if sent.row is not None])
    verdicts = decider.decide_each(X)
    marks = {"trial": terms.trial, "simulated": decider.version.simulated}
    marks = {name: True for name, marked in marks.items() if marked}
    coming, time, answers, records = iter(verdicts), iso_time(at), [], []
    for place, (identifier, row, inputs, more) in enumerate(items):
        if row is None:  # No decision was made, so the inputs are not kept.
            answer = record = {"id": identifier, **more}
        else:
            answer = {"decision_id": f"{entry}-{place}", "id": identifier, "decided_at": time}
            answer |= next(coming)
            if more or marks:
                answer |= {**more, **marks}
            record = answer | {"inputs": inputs}
        answers.append(answer)
        records.append(record)
    counted = None
    if not terms.trial:
        probability = np.array([verdict["probability"] for verdict in verdicts])
        decisions = np.array([DECISIONS.index(v["decision"]) for v in verdicts], np.int64)
        counted = tally(decider, at // DAY, X, probability, decisions)
    applicants = sorted({str(sent.identifier) for sent in items if sent.identifier is not None})
    logged = Entry.of_records(entry, terms.caller, records)
    return Group(logged, applicants, counted, terms.claim), answers
