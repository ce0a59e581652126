"""What the routes on logged decisions share: finding one, and noting who saw it."""

from starlette.requests import Request

from loanscore_app.api.call import Call
from loanscore_app.api.routes import READ_OR_REVIEW
from loanscore_app.errors import ForbiddenCaller
from loanscore_app.log import lookup
from loanscore_app.log.accesses import note_access
from loanscore_app.log.applications import with_history
from loanscore_app.log.logged import Logged
from loanscore_app.log.records import ShownRecord
from loanscore_app.log.reviews import Reviewer

WITHOUT_NUL = r"^[^\x00]*$"
DECISION_ID = r"^[0-9a-f]{30}-(0|[1-9][0-9]{0,5})$"
MOST_BYTES_IN_A_RULING = 1 << 16


def find(call: Call, decision_id: str, *, action: str | None) -> Logged:
    """Find a decision that the caller may see, and note in the log that the caller saw it.

    There is no `action` where the log has a record of the caller already, such as a ruling.
    """
    logged = lookup.find(call.service.database, decision_id)
    is_callers_own = call.caller.asked_for(logged.entry.caller, logged.record["decided_at"])
    if not (is_callers_own or READ_OR_REVIEW.admits(call.caller)):
        raise ForbiddenCaller("This key lacks the scope `read`.")
    if action:
        note_read(call, action, [decision_id])
    return logged


def as_it_stands(call: Call, decision_id: str, *, action: str | None = "read") -> ShownRecord:
    logged = find(call, decision_id, action=action)
    (shown,) = with_history(call.service.database, [logged.shown()])
    return shown


def note_read(call: Call, action: str, decision_ids: list[str]) -> None:
    note_access(
        call.service.database,
        call.caller.name,
        action,
        decision_ids,
        request_id=call.head.request_id,
    )


def reviewer_of(call: Call) -> Reviewer:
    return Reviewer(call.caller.name, is_admin=call.caller.allows("admin"))


def link_to_next_page(call: Call, request: Request, path: str, after: str) -> str:
    """The value of the header `Link`."""
    next_query = request.url.include_query_params(after=after).query
    return f'<{call.head.root_path}{path}?{next_query}>; rel="next"'
