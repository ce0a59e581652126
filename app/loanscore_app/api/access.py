"""Who may call what, and how often."""

import re
import time
from functools import lru_cache

from loanscore_app.api.call import Head
from loanscore_app.api.routes import Access
from loanscore_app.errors import ForbiddenCaller, RateLimited, UnknownCaller
from loanscore_app.service.keys import Key, Keys, digest

LOCAL_CALLER = Key(name="localhost", scopes=("score", "metrics"))
"""A caller on this machine, while there are no keys.

It may see nothing that is stored, because a proxy on this machine looks just like it.
"""
DEMO_CALLER = Key(name="localhost", scopes=("admin",), digest="demo")
"""A caller of the demo on this machine. Having a digest, it counts as the holder of a key."""

_LOOPBACK_ADDRESS = re.compile(r"(::ffff:)?127\.\d+\.\d+\.\d+|::1")
_LOCAL_HOST = re.compile(rb"(?i)(localhost|127\.\d+\.\d+\.\d+|\[::1\])(:\d+)?")
_PROXY_HEADERS = frozenset([b"forwarded", b"x-forwarded-for", b"x-forwarded-host", b"x-real-ip"])
_ROUNDING = 1e-9


def admit(
    keys: Keys, access: Access, head: Head, product: str = "", local_caller: Key = LOCAL_CALLER
) -> Key | None:
    """Give the caller's key, or None for a stranger on a route that shows no data.

    So long as there are no keys, a caller on this machine is taken to be `local_caller`.
    """
    if access.anyone:
        return None
    keys_by_digest = keys.current()
    if keys_by_digest is None:
        return _admit_without_keys(access, head, local_caller)

    scheme, _, secret = head.headers.get(b"authorization", b"").partition(b" ")
    key = None
    if scheme.lower() == b"bearer":
        key = keys_by_digest.get(digest(secret.strip()))

    if not key or key.expired:
        if access.page:
            return None
        if key:
            raise UnknownCaller(f"This key expired at {key.expires_at}. Ask for a new one.")
        raise UnknownCaller("Send a valid key as `Authorization: Bearer KEY`.")
    names_no_product = access.across_products and head.product is None
    if not (key.covers(product) or names_no_product):
        if access.page:
            return None
        paths = " or ".join(f"/products/{name}" for name in key.products or ())
        raise ForbiddenCaller(f"This key is not for this product. Call its routes under {paths}.")
    if not access.admits(key):
        raise ForbiddenCaller(f"This key lacks the scope `{access.scope}`.")
    return key


def _admit_without_keys(access: Access, head: Head, local_caller: Key) -> Key:
    # Checking Host stops a web page that has pointed its own name at this machine.
    host = head.headers.get(b"host", b"")
    is_proxied = not _PROXY_HEADERS.isdisjoint(head.headers)
    if is_proxied or not _is_local(head.client, host):
        raise ForbiddenCaller(
            "With no keys, the service answers only this machine, addressed as localhost. "
            "Make one with: loanscore keys create NAME --scope score"
        )
    if _comes_from_another_site(head, host):
        raise ForbiddenCaller(
            "A web page on another site may not call this service. Call it from your own server."
        )
    if access.stored and not local_caller.digest:
        raise UnknownCaller(
            "Stored data always needs a key, and there is none yet. Make one with: "
            f"loanscore keys create NAME --scope {access.scope or 'read'}"
        )
    return local_caller


@lru_cache(maxsize=16)
def _is_local(client: str, host: bytes) -> bool:
    return bool(_LOOPBACK_ADDRESS.fullmatch(client) and _LOCAL_HOST.fullmatch(host))


def _comes_from_another_site(head: Head, host: bytes) -> bool:
    """Say whether a browser made the request for another site's page. A mere link is allowed."""
    site = head.headers.get(b"sec-fetch-site")
    if site in (b"cross-site", b"same-site") and head.method != "GET":
        return True
    origin = head.headers.get(b"origin")
    if origin is None:
        return False
    _, _, origin_host = origin.partition(b"://")
    return origin_host != host


class RateLimits:
    """Each key's name has a bucket, which holds one second's requests and refills steadily."""

    def __init__(self, usual_rate: float | None) -> None:
        self._usual_rate = usual_rate
        self._full_at: dict[str, float] = {}
        """The time at which each name's bucket will be full again."""

    def count(self, key: Key) -> None:
        """Take one request out of the key's bucket, or raise if the bucket is empty."""
        rate = key.rate or self._usual_rate
        if not rate:
            return
        now = time.monotonic()
        full_at = max(self._full_at.get(key.name, 0.0), now)
        seconds_a_request = 1 / rate
        # A full bucket always holds one request, however low the rate is.
        most_seconds_to_refill = max(1 - seconds_a_request, 0)
        if full_at - now > most_seconds_to_refill + _ROUNDING:
            raise RateLimited(f"This key may make {rate:g} requests a second. Try again shortly.")
        self._full_at[key.name] = full_at + seconds_a_request
