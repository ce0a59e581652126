"""Who may call what."""

import re
from functools import lru_cache

from loanscore_app.errors import ForbiddenCaller, UnknownCaller
from loanscore_app.service.keys import Key, Keys, digest

LOCAL = Key("localhost", ("admin",))
_SCORING = {"/predict", "/explain", "/predict/batch", "/outcomes"}
_ANY_KEY = {"/schema", "/openapi.json"}
_PAGES = {"/", "/docs", "/openapi.json", "/favicon.ico"}
_LOOPBACK = re.compile(r"(::ffff:)?127\.\d+\.\d+\.\d+|::1").fullmatch
_LOCALHOST = re.compile(rb"(?i)(localhost|127\.\d+\.\d+\.\d+|\[::1\])(:\d+)?").fullmatch
_PROXIED = frozenset([b"forwarded", b"x-forwarded-for", b"x-forwarded-host", b"x-real-ip"])


def admit(
    keys: Keys, path: str, method: str, client: str, headers: dict[bytes, bytes]
) -> Key | None:
    """The caller, or None on a route that shows no data. A route not listed here needs `read`."""
    if path in ("/health/live", "/health/ready"):
        return None
    valid = keys.current()
    if valid is None:
        _require_local(method, client, headers)
        return LOCAL
    scheme, _, secret = headers.get(b"authorization", b"").partition(b" ")
    key = valid.get(digest(secret.strip())) if scheme.lower() == b"bearer" else None
    if not key:
        if path in _PAGES or path.startswith("/static/"):
            return None
        raise UnknownCaller("Send a valid key as `Authorization: Bearer KEY`.")
    scope = "score" if path in _SCORING else "read"
    if not (key.allows(scope) or path in _ANY_KEY | _PAGES or path.startswith("/static/")):
        raise ForbiddenCaller(f"This key lacks the scope `{scope}`.")
    return key


@lru_cache(maxsize=16)
def _is_local(client: str, host: bytes) -> bool:
    return bool(_LOOPBACK(client) and _LOCALHOST(host))


def _require_local(method: str, client: str, headers: dict[bytes, bytes]) -> None:
    # The Host rules out a page whose own name has been pointed at this machine.
    host = headers.get(b"host", b"")
    if not (_is_local(client, host) and _PROXIED.isdisjoint(headers)):
        raise ForbiddenCaller(
            "With no keys, the service answers only this machine, addressed as localhost. "
            "Make one with: loanscore keys create NAME --scope score"
        )
    origin = headers.get(b"origin")
    foreign = headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site") and method != "GET"
    if foreign or (origin is not None and origin.partition(b"://")[2] != host):
        raise ForbiddenCaller("Another site's page may not call this service.")
