"""Check and read a request's query parameters."""

from starlette.datastructures import QueryParams

from loanscore.errors import quoted
from loanscore.names import suggestion
from loanscore_app.errors import MalformedRequest

_REPEATABLE = ("carry",)


def require_known(query: QueryParams, *names: str) -> None:
    """Refuse any parameter but these, so that a misspelt `?trial=` makes no real decision."""
    for name in query:
        if name not in names:
            raise MalformedRequest(
                f"This route has no parameter {quoted(name)}{suggestion(name, names)}. "
                f"It takes: {', '.join(names) or 'none'}."
            )
        distinct_values = set(query.getlist(name))
        if len(distinct_values) > 1 and name not in _REPEATABLE:
            raise MalformedRequest(f"?{name}= is given more than once.")


def flag(query: QueryParams, name: str, *, default: bool = False) -> bool:
    if name not in query:
        return default
    value = query[name].lower()
    if value in ("true", "1"):
        return True
    if value in ("false", "0"):
        return False
    raise MalformedRequest(f"?{name}= is true or false, not {quoted(value)}.")
