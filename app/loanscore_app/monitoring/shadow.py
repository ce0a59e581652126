"""Score live traffic with a second version, after the reply, and keep count of the differences."""

import json
import secrets
import threading
from collections import Counter, deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import sqlalchemy as sa

from loanscore.deciding.decider import Decider
from loanscore.deciding.decisions import as_records
from loanscore.errors import UnreadableTable
from loanscore.strategy.strategy import DECISIONS
from loanscore.tables.sheet import Sheet
from loanscore_app.errors import LogUnavailable
from loanscore_app.log.arms import TEST
from loanscore_app.log.database import Database
from loanscore_app.log.tables import shadows
from loanscore_app.monitoring.figures import Disagreement, Flip, ShadowSummary
from loanscore_app.process_log import logger

_MOST_WAITING_BYTES = 256 * 1024 * 1024
_GROWTH_OF_PARSED_JSON = 8
"""Parsed JSON is reckoned to take this many times the memory of its text."""
_BYTES_OF_AN_ANSWER = 1000
_SECONDS_BETWEEN_ROUNDS = 0.25
_MOST_EXAMPLES = 20
_ERROR = "error"
"""This stands for the shadow's decision where the shadow cannot read an application."""
_PAIR_SEPARATOR = ">"
_COMPARED_FIELDS = ("decision_id", "probability", "decision", "arm", "held")


@dataclass
class _Comparison:
    """One worker's running counts for one pairing. The log stores these fields as JSON."""

    pairs: Counter[str] = field(default_factory=Counter)
    """The count of each pair of a live decision and the shadow's, such as "approve>decline"."""
    skipped: int = 0
    distance: float = 0.0
    """The sum of the absolute differences between the two probabilities."""
    examples: list[Disagreement] = field(default_factory=list)
    """The latest disagreements, oldest first."""

    def count(self, live: str, shadow: str) -> None:
        self.pairs[f"{live}{_PAIR_SEPARATOR}{shadow}"] += 1

    def skip(self, applications: int) -> None:
        self.skipped += applications

    def add(self, answer: Mapping[str, Any], decision: str, probability: float) -> None:
        """Compare a live answer with the shadow's decision and probability."""
        live = answer["decision"]
        self.count(live, decision)
        if decision != _ERROR:
            self.distance += abs(probability - answer["probability"])
        if decision != live:
            example = Disagreement(decision_id=answer["decision_id"], live=live, shadow=decision)
            self.examples.append(example)
            del self.examples[:-_MOST_EXAMPLES]


class Pairing(NamedTuple):
    """The two deciders of a product that are compared."""

    product: str
    live: Decider
    shadow: Decider

    @property
    def key(self) -> str:
        """What their comparison is stored under. A change on either side starts a new count."""
        deciders = f"{_full_name(self.live)} {_full_name(self.shadow)}"
        return f"{self.product} {deciders}" if self.product else deciders


def _full_name(decider: Decider) -> str:
    return f"{decider.version.name}/{decider.name}/{decider.strategy.id}"


class _Job(NamedTuple):
    """Applications that have been answered, and wait to be scored by the shadow."""

    pairing: Pairing
    sent: Sheet | Sequence[object]
    answers: Any
    bytes_held: int


class ShadowScorer:
    """Scores in a thread of its own. Under overload it skips applications, and says how many."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._writer = secrets.token_hex(8)
        self._waiting: deque[_Job] = deque()
        # The callers add to one of these totals, and the scoring thread to the other.
        self._bytes_offered = 0
        self._bytes_taken = 0
        self._comparisons: dict[str, _Comparison] = {}
        self._unsaved_pairings: set[str] = set()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._work, name="shadow", daemon=True)
        self._thread.start()

    def offer(
        self,
        pairing: Pairing,
        sent: Sheet | Sequence[object],
        answers: Any,
        size: int,
    ) -> None:
        """Queue JSON applications or a sheet, with a list or a table of their answers.

        `size` is the number of bytes in which the applications were sent.
        """
        if isinstance(sent, Sheet):
            bytes_held = sent.table.nbytes + answers.nbytes
        else:
            bytes_held = _GROWTH_OF_PARSED_JSON * size + _BYTES_OF_AN_ANSWER * len(sent)
        bytes_waiting = self._bytes_offered - self._bytes_taken
        if bytes_waiting + bytes_held > _MOST_WAITING_BYTES:
            self.skip(pairing, len(answers))
            return
        self._bytes_offered += bytes_held
        self._waiting.append(_Job(pairing, sent, answers, bytes_held))

    def skip(self, pairing: Pairing, count: int) -> None:
        """Count applications that the shadow has no room to score."""
        self._comparison(pairing).skip(count)
        self._unsaved_pairings.add(pairing.key)

    def close(self) -> None:
        """Score and save what is waiting, and then end the thread."""
        self._stopping.set()
        self._thread.join()

    def _comparison(self, pairing: Pairing) -> _Comparison:
        return self._comparisons.setdefault(pairing.key, _Comparison())

    def _work(self) -> None:
        stopping = False
        while not stopping:
            stopping = self._stopping.wait(_SECONDS_BETWEEN_ROUNDS)
            # Jobs that arrive meanwhile wait for the next round, so a busy worker still saves.
            for _ in range(len(self._waiting)):
                self._run(self._waiting.popleft())
            if self._unsaved_pairings:
                with suppress(LogUnavailable):
                    self._save()

    def _run(self, job: _Job) -> None:
        self._bytes_taken += job.bytes_held
        comparison = self._comparison(job.pairing)
        try:
            _compare(job, comparison)
        except Exception as error:
            # A fault in the shadow must never touch a live decision.
            comparison.skip(len(job.answers))
            logger.error("The shadow failed: %s", type(error).__name__)
        self._unsaved_pairings.add(job.pairing.key)

    def _save(self) -> None:
        rows = [
            {
                "pairing": key,
                "writer": self._writer,
                "comparison": json.dumps(vars(self._comparisons[key])),
            }
            for key in list(self._unsaved_pairings)
        ]
        with self._database.writing() as connection:
            connection.execute(self._database.upsert(shadows), rows)
        self._unsaved_pairings.clear()


def _compare(job: _Job, comparison: _Comparison) -> None:
    """Score a job's applications with the shadow. Only the live model's decisions are counted."""
    answers = job.answers
    if not isinstance(answers, list):
        needed = [name for name in _COMPARED_FIELDS if name in answers.column_names]
        answers = as_records(answers.select(needed))
    try:
        applications = job.pairing.shadow.schema.parse(job.sent)
    except UnreadableTable:
        # The table lacks one of the shadow's inputs.
        for answer in answers:
            if _is_by_the_live_model(answer):
                comparison.count(answer["decision"], _ERROR)
        return

    judgement = job.pairing.shadow.score(applications.X)
    decisions = [DECISIONS[code] for code in judgement.decision.tolist()]
    for row in applications.errors:
        decisions[row] = _ERROR
    probabilities = judgement.assessment.probability.tolist()
    for answer, decision, probability in zip(answers, decisions, probabilities, strict=True):
        if _is_by_the_live_model(answer):
            comparison.add(answer, decision, probability)


def _is_by_the_live_model(answer: Mapping[str, Any]) -> bool:
    """The shadow knows no application's past, so an answer that was held is not compared."""
    return "decision" in answer and answer.get("arm") != TEST and "held" not in answer


def shadow_summary(connection: sa.Connection, pairing: Pairing) -> ShadowSummary:
    """Add up what every worker has stored about this pairing."""
    query = sa.select(shadows.c.comparison).where(shadows.c.pairing == pairing.key)
    comparisons = [_Comparison(**json.loads(text)) for text in connection.scalars(query)]

    shadow = pairing.shadow
    pairs: Counter[str] = Counter()
    examples = []
    for comparison in comparisons:
        pairs.update(comparison.pairs)
        examples += comparison.examples
    examples.sort(key=lambda example: example["decision_id"])
    latest_examples = list(reversed(examples[-_MOST_EXAMPLES:]))

    flips = []
    scored = 0
    for pair, count in pairs.most_common():
        live_decision, shadow_decision = pair.split(_PAIR_SEPARATOR)
        if shadow_decision != live_decision:
            flips.append(Flip(live=live_decision, shadow=shadow_decision, count=count))
        if shadow_decision != _ERROR:
            scored += count
    distance = sum(comparison.distance for comparison in comparisons)

    return {
        "version": shadow.version.name,
        "model": shadow.name,
        "cutoff": shadow.strategy.cutoff,
        "strategy": shadow.strategy.id,
        "compared": pairs.total(),
        "skipped": sum(comparison.skipped for comparison in comparisons),
        "disagreements": sum(flip["count"] for flip in flips),
        "flips": flips,
        "mean_probability_gap": distance / scored if scored else None,
        "examples": latest_examples,
    }
