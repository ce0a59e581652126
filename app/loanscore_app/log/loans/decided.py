"""Take from a logged decision what its loan keeps."""

import math
from dataclasses import dataclass

from loanscore.errors import LoanscoreError
from loanscore.schema.identifiers import id_key
from loanscore.schema.schema import Schema
from loanscore.version.scale import Scale
from loanscore_app.log.loans.record import Decided, Terms
from loanscore_app.log.logged import DeciderOf, Logged, MadeBy

_LEAST_PROBABILITY = 1e-12


@dataclass(frozen=True)
class _Lending:
    """What the registry knows of a decision, and its answer does not say."""

    scale: Scale
    schema: Schema | None = None
    amount_column: int | None = None
    term_column: int | None = None
    months_in_a_period: float = 1.0


class DecisionReader:
    def __init__(self, decider_of: DeciderOf | None) -> None:
        """Without the decider that made a decision, the amount that was asked for is not known."""
        self._decider_of = decider_of
        self._lending: dict[MadeBy, _Lending] = {}

    def decided(self, logged: Logged) -> Decided:
        record = logged.record
        made_by = logged.made_by
        if made_by not in self._lending:
            self._lending[made_by] = self._lending_under(made_by)
        lending = self._lending[made_by]

        asked = Terms(
            probability=record["probability"],
            score=record["score"],
            grade=record.get("grade"),
            amount=_fact(logged, lending, lending.amount_column),
            rate=record.get("rate"),
            term=_term_asked(logged, lending),
        )
        offered = None
        if offer := record.get("offer"):
            offered = Terms(
                probability=offer["probability"],
                score=_score_of(offer["probability"], lending.scale),
                grade=offer["grade"],
                amount=offer["amount"],
                rate=offer["rate"],
                term=offer.get("term"),
            )
        return Decided(
            decision_id=record["decision_id"],
            product=logged.entry.product,
            applicant=id_key(record["id"]) or "",
            version=record["version"],
            model=record["model"],
            cutoff=record["cutoff"],
            test=record.get("test", ""),
            arm=record["arm"] if "test" in record else "",
            answer=record["decision"],
            rules=record.get("rules", []),
            asked=asked,
            offer=offered,
        )

    def _lending_under(self, made_by: MadeBy) -> _Lending:
        if not self._decider_of:
            return _Lending(Scale())
        try:
            decider = self._decider_of(made_by)
        except LoanscoreError:
            # A loan must still be recorded when its version has been deleted, or is damaged.
            return _Lending(Scale())
        if not decider.strategy.amount:
            return _Lending(decider.version.scale)
        rulebook = decider.judge.rulebook
        return _Lending(
            scale=decider.version.scale,
            schema=decider.schema,
            amount_column=rulebook.layout.column(str(rulebook.amount_name)),
            term_column=rulebook.layout.column(rulebook.term_name) if rulebook.term_name else None,
            months_in_a_period=rulebook.months_in_a_period,
        )


def _term_asked(logged: Logged, lending: _Lending) -> float | None:
    periods = _fact(logged, lending, lending.term_column)
    return periods and round(periods * lending.months_in_a_period)


def _fact(logged: Logged, lending: _Lending, column: int | None) -> float | None:
    if lending.schema is None or column is None:
        return None
    value = logged.parsed(lending.schema)[column]
    return None if value is None or math.isnan(value) else float(value)


def _score_of(probability: float, scale: Scale) -> int:
    bad = max(probability, _LEAST_PROBABILITY)
    good = max(1 - probability, _LEAST_PROBABILITY)
    return round(scale.points(math.log(bad / good)))
