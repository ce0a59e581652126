"""Give new decisions the marks under which they are indexed as attempts."""

from collections.abc import Sequence
from functools import lru_cache

from loanscore.strategy.rulebook import FIRED
from loanscore.strategy.strategy import APPROVE, DECISIONS, REFER
from loanscore_app.log.attempts import NO_ATTEMPT, HoldKind, mark, source_code
from loanscore_app.log.shares import Share


def marks_and_lending(shares: Sequence[Share], span: slice) -> tuple[list[str], list[bool]]:
    """For each row in a span of a block: its mark, and whether it approves or has an offer."""
    if shares[0].rows is None:
        return _of_share(shares[0], span)
    marks = [NO_ATTEMPT] * (span.stop - span.start)
    lends = [False] * len(marks)
    for share in shares:
        part = share.part_within(span)
        rows = (share.positions[part] - span.start).tolist()
        for row, own_mark, does_lend in zip(rows, *_of_share(share, part), strict=True):
            marks[row], lends[row] = own_mark, does_lend
    return marks, lends


def _of_share(share: Share, part: slice) -> tuple[list[str], list[bool]]:
    decisions = share.decisions
    codes = decisions.judgement.decision[part].tolist()
    source = source_code(decisions.version, decisions.model, *share.test_and_arm)
    plain_marks = _plain_marks(source)
    marks = [plain_marks[code] for code in codes]
    for row, hold in _holds_of_rules(share, part, codes).items():
        marks[row] = mark(codes[row], source, hold)
    if decisions.applications.errors:
        for row in decisions.applications.failed[part].nonzero()[0].tolist():
            marks[row] = NO_ATTEMPT

    lends = [code == APPROVE for code in codes]
    if decisions.offer:
        offers = decisions.offer[part]
        lends = [approved or bool(offer) for approved, offer in zip(lends, offers, strict=True)]
    return marks, lends


@lru_cache(maxsize=256)
def _plain_marks(source: str) -> list[str]:
    return [mark(decision, source, HoldKind.NONE) for decision in range(len(DECISIONS))]


def _holds_of_rules(share: Share, part: slice, codes: list[int]) -> dict[int, HoldKind]:
    """The rows that a rule has referred, or on which a final rule has fired."""
    rules = share.decider.strategy.rules
    final_rules = [place for place, rule in enumerate(rules) if rule.final]
    if not rules or not (final_rules or REFER in codes):
        return {}
    fired = share.decisions.judgement.checks.results[part, : len(rules)] == FIRED
    rows_with_a_rule = fired.any(axis=1).nonzero()[0].tolist()
    holds = {row: HoldKind.RULE for row in rows_with_a_rule if codes[row] == REFER}
    if final_rules:
        rows_with_a_final_rule = fired[:, final_rules].any(axis=1).nonzero()[0].tolist()
        holds |= dict.fromkeys(rows_with_a_final_rule, HoldKind.FINAL_RULE)
    return holds
