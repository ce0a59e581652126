"""The sentences of a notice: its principal reasons, and the key factors of its score."""

from collections.abc import Iterable
from typing import NamedTuple

from loanscore.deciding.decider import Decider
from loanscore.deciding.phrasebook import Phrasebook, Reason
from loanscore_app.log.logged import Logged


class Grounds(NamedTuple):
    reasons: list[str]
    key_factors: list[str]
    undescribed: list[str]
    """The inputs that these sentences cite by nothing but a column's name."""


def reasons_to_choose(logged: Logged, decider: Decider) -> list[Reason]:
    """The version's sentences that are true of this application, the most harmful first."""
    decisions = decider.decide(logged.application(decider))
    return decider.true_reasons(decisions, decider.points_of(decisions)).only()


def grounds_of(
    logged: Logged, reviewers_reasons: list[str], decider: Decider, *, reword_all: bool
) -> Grounds:
    """`decider` is the one that made the decision, under today's wording.

    A reason stands as it was given, unless it rests on a column's name. The lender may have
    described that input since, so today's sentence takes its place. With `reword_all`, so it does
    for each reason that the model gave.
    """
    phrasebook = decider.phrasebook
    decisions = decider.decide(logged.application(decider))
    points = decider.points_of(decisions)
    key_factors = decider.key_factors(decisions, points).only()
    todays = decider.true_reasons(decisions, points).only()

    if reviewers_reasons:
        reasons = [_as_chosen(text, todays, phrasebook) for text in reviewers_reasons]
    else:
        answer = logged.record
        given = answer.get("reasons") or decider.principal_reasons(decisions, points).only()
        reasons = []
        for reason in given:
            is_the_models = reason["code"] not in answer.get("rules", ())
            if is_the_models and (reword_all or phrasebook.rests_on_a_name(reason)):
                reasons.append(_reworded(reason, todays))
            else:
                reasons.append(reason)

    bare = filter(phrasebook.rests_on_a_name, [*reasons, *key_factors])
    return Grounds(
        reasons=_each_once(reason["text"] for reason in reasons),
        key_factors=_each_once(factor["text"] for factor in key_factors),
        undescribed=_each_once(reason["features"][0] for reason in bare),
    )


def _as_chosen(text: str, todays: list[Reason], phrasebook: Phrasebook) -> Reason:
    """A reviewer's sentence. If it was chosen while it rested on a name, it is reworded."""
    for name in phrasebook.schema.names:
        chosen = Reason(code="", text=text, features=[name])
        if phrasebook.rests_on_a_name(chosen):
            return _reworded(chosen, todays)
    return Reason(code="", text=text, features=[])


def _reworded(reason: Reason, todays: list[Reason]) -> Reason:
    """Today's reason for the same input, if there is one."""
    same_input = (one for one in todays if set(reason["features"][:1]) & set(one["features"]))
    return next(same_input, reason)


def _each_once(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(texts))
