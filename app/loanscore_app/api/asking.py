"""Work out what a call asks of the service: which model, whether it is a trial, and its key."""

from functools import lru_cache
from typing import NamedTuple

from starlette.datastructures import QueryParams

from loanscore_app.api.call import Call
from loanscore_app.api.query import flag, require_known
from loanscore_app.errors import MalformedRequest
from loanscore_app.log.idempotency import IdempotencyKey
from loanscore_app.log.pending import DecisionRequest

IDEMPOTENCY_HEADER = b"idempotency-key"
_LONGEST_KEY = 255


class ModelChoice(NamedTuple):
    """A version and a model, as a request names them. None leaves the choice to the service."""

    version: str | None = None
    model: str | None = None


class _Query(NamedTuple):
    choice: ModelChoice
    trial: bool
    reasons: bool


async def decision_request(
    call: Call,
    *,
    reasons_by_default: bool,
    key: IdempotencyKey | None = None,
    other_parameters: tuple[str, ...] = (),
    in_path: ModelChoice | None = None,
) -> DecisionRequest:
    """Read the query of a route that decides, and load the model that it names.

    `other_parameters` are those that this route takes besides the ones that all such routes take.
    """
    query = _parse_query(call.head.query_string, other_parameters, reasons_by_default)
    version, model = query.choice
    if in_path is not None:
        version = _agreed(in_path.version, version)
        model = _agreed(in_path.model, model)
    request = await call.service.request_of(call.caller.name, version or None, model or None)
    return request._replace(trial=query.trial or request.trial, key=key, reasons=query.reasons)


# Callers repeat a few queries, and parsing one costs a fifth of a decision.
@lru_cache(maxsize=64)
def _parse_query(
    query_string: bytes, other_parameters: tuple[str, ...], reasons_by_default: bool
) -> _Query:
    query = QueryParams(query_string)
    require_known(query, "version", "model", "trial", "reasons", *other_parameters)
    return _Query(
        choice=ModelChoice(version=query.get("version"), model=query.get("model")),
        trial=flag(query, "trial"),
        reasons=flag(query, "reasons", default=reasons_by_default),
    )


def _agreed(in_path: str | None, in_query: str | None) -> str | None:
    if in_path and in_query not in (None, in_path):
        raise MalformedRequest("The path names one version or model, and the query another.")
    return in_query or in_path


def idempotency_key(call: Call, *content: bytes) -> IdempotencyKey | None:
    """Give the call's key, if it has one. A retry must repeat the path, the query and `content`."""
    head = call.head
    header = head.headers.get(IDEMPOTENCY_HEADER)
    if header is None:
        return None
    key = header.strip().strip(b'"').decode("latin-1")
    if not 0 < len(key) <= _LONGEST_KEY:
        raise MalformedRequest(f"An Idempotency-Key has from 1 to {_LONGEST_KEY} characters.")
    target = head.full_path.encode() + b"?" + head.query_string
    caller = call.caller.name
    names = [caller, *call.service.shared.former_names(caller)]
    if product := call.service.product:
        # A caller may use one key, such as an application's id, under each of its products.
        names = [f"{product}/{name}" for name in names]
    return IdempotencyKey.of(names[0], key, target, *content, former=names[1:])
