"""Score live traffic with a second version, after the reply, and keep count of the differences."""

import json
import secrets
import threading
from collections import Counter, deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from loanscore.deciding.decider import Decider
from loanscore.deciding.decisions import as_records
from loanscore.errors import UnreadableTable
from loanscore.strategy.strategy import DECISIONS
from loanscore.tables.sheet import Sheet
from loanscore_app.errors import LogUnavailable
from loanscore_app.log.database import Database
from loanscore_app.log.tables import shadows
from loanscore_app.monitoring.figures import Disagreement, Flip, ShadowSummary
from loanscore_app.process_log import logger

_MOST_WAITING = 256 << 20
"""Bytes. Parsed JSON is reckoned at eight times its text."""
_EXAMPLES = 20


@dataclass
class _Comparison:
    pairs: Counter[str] = field(default_factory=Counter)
    """By "live>shadow" decision."""
    skipped: int = 0
    distance: float = 0.0
    examples: list[Disagreement] = field(default_factory=list)


def pairing(live: Decider, shadow: Decider) -> str:
    return " ".join(f"{d.version.name}/{d.name}/{d.strategy.id}" for d in (live, shadow))


class ShadowScorer:
    """Best effort: under overload it skips applications, and says how many."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._writer = secrets.token_hex(8)
        self._waiting: deque[tuple[Decider, Decider, Any, Any, int]] = deque()
        self._offered = self._taken = 0
        self._comparisons: dict[str, _Comparison] = {}
        self._unsaved: set[str] = set()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._work, name="shadow", daemon=True)
        self._thread.start()

    def offer(
        self,
        live: Decider,
        shadow: Decider,
        sent: Sheet | Sequence[object],
        answers: Any,
        size: int,
    ) -> None:
        """JSON applications with their answers, or a sheet with its table of them.

        `size` is the bytes that they came in.
        """
        size = (
            sent.table.nbytes + answers.nbytes
            if isinstance(sent, Sheet)
            else 8 * size + 1000 * len(sent)
        )
        if self._offered - self._taken + size > _MOST_WAITING:
            self._comparison(live, shadow).skipped += len(answers)
        else:
            self._offered += size
            self._waiting.append((live, shadow, sent, answers, size))

    def close(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _comparison(self, live: Decider, shadow: Decider) -> _Comparison:
        return self._comparisons.setdefault(pairing(live, shadow), _Comparison())

    def _work(self) -> None:
        stopping = False
        while not stopping:
            stopping = self._stopping.wait(0.25)
            for _ in range(len(self._waiting)):
                live, shadow, sent, answers, size = self._waiting.popleft()
                self._taken += size
                try:
                    _compare(shadow, sent, answers, self._comparison(live, shadow))
                except Exception as error:  # A fault here must never touch a live decision.
                    self._comparison(live, shadow).skipped += len(answers)
                    logger.error("The shadow failed: %s", type(error).__name__)
                self._unsaved.add(pairing(live, shadow))
            if self._unsaved:
                with suppress(LogUnavailable):
                    self._save()

    def _save(self) -> None:
        rows = [
            {
                "pairing": key,
                "writer": self._writer,
                "comparison": json.dumps(vars(self._comparisons[key])),
            }
            for key in self._unsaved
        ]
        with self._database.writing() as connection:
            connection.execute(self._database.upsert(shadows), rows)
        self._unsaved.clear()


def _compare(shadow: Decider, sent: Any, answers: Any, comparison: _Comparison) -> None:
    if isinstance(sent, Sheet):
        answers = as_records(answers.select(["decision_id", "probability", "decision"]))
    try:
        applications = shadow.schema.parse(sent)
    except UnreadableTable:  # The table lacks one of the shadow's inputs.
        comparison.pairs.update(f"{a['decision']}>error" for a in answers if "decision" in a)
        return
    scores = shadow.score(applications.X)
    others = zip(
        answers, scores.assessment.probability.tolist(), scores.decision.tolist(), strict=True
    )
    for row, (answer, probability, verdict) in enumerate(others):
        if "decision" not in answer:
            continue
        decision = "error" if row in applications.errors else DECISIONS[verdict]
        comparison.pairs[f"{answer['decision']}>{decision}"] += 1
        if decision != "error":
            comparison.distance += abs(probability - answer["probability"])
        if decision != answer["decision"]:
            example: Disagreement = {
                "decision_id": answer["decision_id"],
                "live": answer["decision"],
                "shadow": decision,
            }
            comparison.examples = [*comparison.examples[1 - _EXAMPLES :], example]


def shadow_summary(connection: sa.Connection, live: Decider, shadow: Decider) -> ShadowSummary:
    stored = connection.scalars(
        sa.select(shadows.c.comparison).where(shadows.c.pairing == pairing(live, shadow))
    )
    parts = [_Comparison(**json.loads(text)) for text in stored]
    pairs: Counter[str] = sum((Counter(part.pairs) for part in parts), Counter())
    flips = [
        Flip(live=pair.split(">")[0], shadow=pair.split(">")[1], count=count)
        for pair, count in pairs.most_common()
        if len(set(pair.split(">"))) == 2
    ]
    scored = sum(count for pair, count in pairs.items() if not pair.endswith("error"))
    examples = sorted((e for part in parts for e in part.examples), key=lambda e: e["decision_id"])
    return {
        "version": shadow.version.name,
        "model": shadow.name,
        "cutoff": shadow.strategy.cutoff,
        "strategy": shadow.strategy.id,
        "compared": pairs.total(),
        "skipped": sum(part.skipped for part in parts),
        "disagreements": sum(flip["count"] for flip in flips),
        "flips": flips,
        "mean_probability_gap": sum(part.distance for part in parts) / scored if scored else None,
        "examples": examples[::-1][:_EXAMPLES],
    }
