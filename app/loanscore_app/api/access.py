"""Who may call what."""

import re
from functools import lru_cache

from loanscore_app.api.routes import Access
from loanscore_app.errors import ForbiddenCaller, UnknownCaller
from loanscore_app.service.keys import Key, Keys, digest

LOCAL = Key("localhost", ("admin",))
_LOOPBACK = re.compile(r"(::ffff:)?127\.\d+\.\d+\.\d+|::1").fullmatch
_LOCALHOST = re.compile(rb"(?i)(localhost|127\.\d+\.\d+\.\d+|\[::1\])(:\d+)?").fullmatch
_PROXIED = frozenset([b"forwarded", b"x-forwarded-for", b"x-forwarded-host", b"x-real-ip"])


def admit(
    keys: Keys, access: Access, method: str, client: str, headers: dict[bytes, bytes]
) -> Key | None:
    """The caller, or None for a stranger on a route that shows no data."""
    if access == "anyone":
        return None
    valid = keys.current()
    if valid is None:
        _require_local(method, client, headers)
        return LOCAL
    scheme, _, secret = headers.get(b"authorization", b"").partition(b" ")
    key = valid.get(digest(secret.strip())) if scheme.lower() == b"bearer" else None
    if not key:
        if access == "page":
            return None
        raise UnknownCaller("Send a valid key as `Authorization: Bearer KEY`.")
    if not (key.allows(access) or access in ("any key", "page")):
        raise ForbiddenCaller(f"This key lacks the scope `{access}`.")
    return key


@lru_cache(maxsize=16)
def _is_local(client: str, host: bytes) -> bool:
    return bool(_LOOPBACK(client) and _LOCALHOST(host))


def _require_local(method: str, client: str, headers: dict[bytes, bytes]) -> None:
    # Checking Host stops a web page that has pointed its own name at this machine.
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
