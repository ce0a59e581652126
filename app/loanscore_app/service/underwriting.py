"""What an underwriter does that needs more than the log: ruling on a decision, and rescoring it."""

import asyncio
import json
from collections.abc import Mapping

from loanscore.deciding.answers import Record
from loanscore.errors import InvalidApplication, InvalidSetting
from loanscore.names import name_key
from loanscore.schema.applications import Inputs
from loanscore.schema.plain_inputs import plain_inputs
from loanscore_app.errors import Conflicting
from loanscore_app.log import lookup
from loanscore_app.log.arms import UNDRAWN
from loanscore_app.log.attempts import Hold, HoldKind, as_first_attempt, name_of
from loanscore_app.log.idempotency import IdempotencyKey
from loanscore_app.log.ids import locate
from loanscore_app.log.logged import Logged
from loanscore_app.log.pending import DecisionRequest, Trace
from loanscore_app.log.reviews import Reviewer, Ruling, rule_on
from loanscore_app.log.succession import Rescoring
from loanscore_app.service.service import Service


def rule(
    service: Service, decision_id: str, ruling: Ruling, reviewer: Reviewer, request_id: str
) -> None:
    logged = lookup.find(service.database, decision_id)
    final_rules = _final_rules_of(service, logged) if ruling.decision == "approve" else set()
    rule_on(service.database, decision_id, ruling, reviewer, request_id, final_rules=final_rules)


async def rescore(
    service: Service,
    logged: Logged,
    changes: Mapping[str, object],
    reviewer: Reviewer,
    request_id: str,
    *,
    trial: bool,
) -> Record:
    """Decide a logged application again, by what is live now and with some fields changed."""
    record = logged.record
    if "trial" in record:
        raise InvalidSetting("This is a trial, and decided nothing. It cannot be rescored.")
    request = await service.request_of(reviewer.name)
    name = name_of(record)
    if request.test and locate(name):
        # It came with no id, so the live arm decides it again.
        request = request._replace(test=None, arm=UNDRAWN)
    application = await asyncio.to_thread(_corrected, service, request, logged, changes)
    application["id"] = name if locate(name) else record["id"]
    request = request._replace(reasons=True, trial=trial)
    if not trial:
        rescoring = await asyncio.to_thread(_rescoring_of, service, logged, reviewer)
        request = request._replace(rescoring=rescoring, key=_key_of(logged, changes, reviewer))
    try:
        return await service.decide(request, application, Trace(request_id), explain=False)
    except Conflicting:
        # The later decision that stands in its way may be this very request's first answer.
        if first := await asyncio.to_thread(service.first_answer, request):
            return first
        raise


def _key_of(logged: Logged, changes: Mapping[str, object], reviewer: Reviewer) -> IdempotencyKey:
    """The same changes to the same decision are a retry, so a double click makes one decision."""
    asked = f"rescore {logged.record['decision_id']} {json.dumps(changes, sort_keys=True)}"
    return IdempotencyKey.of(reviewer.name, asked)


def _rescoring_of(service: Service, logged: Logged, reviewer: Reviewer) -> Rescoring:
    attempt = as_first_attempt(logged.record)
    if _final_rules_of(service, logged):
        attempt = attempt._replace(hold=Hold(HoldKind.FINAL_RULE, attempt.decision_id))
    return Rescoring(attempt, by_admin=reviewer.is_admin)


def _final_rules_of(service: Service, logged: Logged) -> set[str]:
    """The codes of the final rules that fired on a decision, under the strategy that made it."""
    fired = logged.record.get("rules")
    if not fired:
        return set()
    strategy = service.registry.strategy(logged.record["strategy"])
    return {rule.code for rule in strategy.rules if rule.final and rule.code in fired}


def _corrected(
    service: Service, request: DecisionRequest, logged: Logged, changes: Mapping[str, object]
) -> Inputs:
    """The application as it was sent, with the changes in the place of the old values."""
    record = logged.record
    inputs, rows = record["inputs"], logged.entry.rows
    if not rows.came_as_json:
        schema = service.served.decider_of(logged.made_by).schema
        table = list(filter(None, rows.column("inputs")))
        inputs = plain_inputs(schema, inputs, logged.parsed(schema), table)
    application = inputs | record.get("addressee", {})

    read_now = [name for decider in request.deciders for name in decider.schema.sent_names]
    known = [*application, *read_now, *service.log_fields, *service.served.addressee_fields]
    known_keys = set(map(name_key, known))
    if unknown := [name for name in changes if name_key(name) not in known_keys]:
        # A misspelt name would otherwise change nothing, and nobody would notice.
        raise InvalidApplication(dict.fromkeys(unknown, "is not a field that can be changed"))
    changed_keys = set(map(name_key, changes))
    kept = {
        name: value for name, value in application.items() if name_key(name) not in changed_keys
    }
    return kept | dict(changes)
