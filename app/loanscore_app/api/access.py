"""Who may call what, and how often."""

import re
import time
from functools import lru_cache

from loanscore_app.api.routes import Access
from loanscore_app.errors import ForbiddenCaller, RateLimited, UnknownCaller
from loanscore_app.service.keys import Key, Keys, digest

LOCAL = Key("localhost", ("score", "metrics"))
"""A proxy on this machine looks just like it, so it gets nothing that is stored."""
DEMO = Key("localhost", ("admin",), "demo")
_LOOPBACK = re.compile(r"(::ffff:)?127\.\d+\.\d+\.\d+|::1").fullmatch
_LOCALHOST = re.compile(rb"(?i)(localhost|127\.\d+\.\d+\.\d+|\[::1\])(:\d+)?").fullmatch
_PROXIED = frozenset([b"forwarded", b"x-forwarded-for", b"x-forwarded-host", b"x-real-ip"])


def admit(
    keys: Keys,
    access: Access,
    method: str,
    client: str,
    headers: dict[bytes, bytes],
    local: Key = LOCAL,
) -> Key | None:
    """The caller, or None for a stranger on a route that shows no data.

    `local` is who a caller on this machine is, so long as there are no keys.
    """
    if access.anyone:
        return None
    if (valid := keys.current()) is None:
        _require_local(method, client, headers)
        if access.stored and not local.digest:
            raise UnknownCaller(
                "Stored data always needs a key, and there is none yet. Make one with: "
                f"loanscore keys create NAME --scope {access.scope or 'read'}"
            )
        return local
    scheme, _, secret = headers.get(b"authorization", b"").partition(b" ")
    key = valid.get(digest(secret.strip())) if scheme.lower() == b"bearer" else None
    if not key or key.expired:
        if access.page:
            return None
        if key:
            raise UnknownCaller(f"This key expired at {key.expires_at}. Ask for a new one.")
        raise UnknownCaller("Send a valid key as `Authorization: Bearer KEY`.")
    if not access.admits(key):
        raise ForbiddenCaller(f"This key lacks the scope `{access.scope}`.")
    return key


class RateLimits:
    """A bucket for each key's name, which holds one second's requests and refills steadily."""

    def __init__(self, usual: float | None) -> None:
        self._usual = usual
        self._full_at: dict[str, float] = {}

    def count(self, key: Key) -> None:
        if rate := key.rate or self._usual:
            now = time.monotonic()
            full_at = max(self._full_at.get(key.name, 0.0), now)
            if full_at - now > max(1 - 1 / rate, 0) + 1e-9:
                raise RateLimited(
                    f"This key may make {rate:g} requests a second. Try again shortly."
                )
            self._full_at[key.name] = full_at + 1 / rate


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
