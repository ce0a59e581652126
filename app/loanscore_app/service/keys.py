"""API keys. Only their hashes are stored, in the registry folder, where replicas share them."""

import hashlib
import json
import os
import re
import secrets
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path

from loanscore.errors import DamagedVersion, InvalidSetting, NotFound
from loanscore.files import hand_over
from loanscore.registry.registry import Registry

FORMAT = 2
"""2 adds expiry and rate limits."""
SCOPES = ("score", "read", "review", "metrics", "admin")
EVER_MADE = ".keys-required"
"""A file that says that there have been keys, so that losing keys.json opens nothing."""
_FRESH_SECONDS = 0.02
"""How long a worker trusts its last look at the file. A change waits that out before it returns."""


@dataclass(frozen=True)
class Key:
    name: str
    scopes: tuple[str, ...]
    digest: str = ""
    """Empty for a caller who is let in without a key."""
    created_at: str = ""
    revoked_at: str | None = None
    expires_at: str | None = None
    rate: float | None = None
    """The most requests a second."""

    def allows(self, scope: str) -> bool:
        return scope in self.scopes or "admin" in self.scopes

    @property
    def expired(self) -> bool:
        return bool(self.expires_at and time.time() >= self._expiry)

    @cached_property
    def _expiry(self) -> float:
        return datetime.fromisoformat(str(self.expires_at)).timestamp()


def digest(secret: bytes) -> str:
    """A key is 256 random bits, so a quick hash protects it as well as a slow one would."""
    return hashlib.sha256(secret).hexdigest()


class Keys:
    def __init__(self, registry: Registry, state: Path | None = None, **given: list[str]) -> None:
        """`given` has, under a scope's name, keys from the settings.

        `state` is a second folder in which to note that there have been keys.
        """
        self._registry = registry
        self._path = registry.root / "keys.json"
        self._marks = [folder / EVER_MADE for folder in (registry.root, state) if folder]
        self._current: dict[str, Key] | None = None
        self._fresh_until = 0.0
        self.given: dict[str, Key] = {}
        for scope, listed in given.items():
            for hashed in (digest(secret.encode()) for secret in listed):
                self.given[hashed] = Key(f"env-{hashed[:8]}", (scope,), hashed)
        self._stamp: tuple[int, ...] | None = None
        self._valid = self.given

    def current(self) -> dict[str, Key] | None:
        """The keys that are not revoked, by digest. None if no key was ever made."""
        if (now := time.monotonic()) > self._fresh_until:
            self._current, self._fresh_until = self._look(), now + _FRESH_SECONDS
        return self._current

    @property
    def lost(self) -> bool:
        """Whether there have been keys, and nothing is left of them."""
        return self.current() == {} and not self._path.exists()

    def _look(self) -> dict[str, Key] | None:
        try:
            status = self._path.stat()
        except (FileNotFoundError, NotADirectoryError):
            closed = self.given or self._stamp or any(map(os.path.exists, self._marks))
            return self.given if closed else None
        except OSError as error:
            raise _unreadable(error) from None
        if (stamp := (status.st_ino, status.st_mtime_ns, status.st_ctime_ns)) != self._stamp:
            self._mark()
            self._valid = {k.digest: k for k in self.stored() if not k.revoked_at} | self.given
            self._stamp = stamp
        return self._valid

    def _mark(self) -> None:
        for mark in self._marks:
            with suppress(OSError):  # The registry may be mounted read-only.
                mark.touch()
                hand_over(mark, mark.parent)

    def stored(self) -> list[Key]:
        try:
            stored = json.loads(self._path.read_bytes())
            if stored["format"] > FORMAT:
                raise ValueError("a later release wrote it")
            return [Key(**key | {"scopes": tuple(key["scopes"])}) for key in stored["keys"]]
        except FileNotFoundError:
            return []
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise _unreadable(error) from None

    def create(
        self,
        name: str,
        scopes: Iterable[str],
        *,
        days: float | None = None,
        rate: float | None = None,
    ) -> str:
        """Returns the key itself, which can never be shown again."""
        scopes = tuple(dict.fromkeys(scopes))
        if not re.fullmatch(r"[\w.@-]{1,64}", name) or re.fullmatch(r"localhost|env-\w{8}", name):
            raise InvalidSetting(
                "A key's name is up to 64 letters, digits and . _ @ -, but not localhost."
            )
        if not scopes or not set(scopes) <= set(SCOPES):
            raise InvalidSetting(f"--scope is one or more of: {', '.join(SCOPES)}.")
        with self._registry.lock():
            keys = self.stored()
            if any(key.name == name and not (key.revoked_at or key.expired) for key in keys):
                raise InvalidSetting(
                    f"There is a key named {name}. Rotate it, or use another name."
                )
            return self._add(keys, Key(name, scopes, rate=rate), days)

    def rotate(self, name: str, *, grace_hours: float, days: float | None = None) -> str:
        """A new key under the same name, scopes and limit. The old one expires after the grace."""
        with self._registry.lock():
            keys, end = self.stored(), _time(grace_hours / 24)
            if not (old := [key for key in keys if key.name == name and not key.revoked_at]):
                raise NotFound(
                    f"There is no key named {name!r} to rotate. See: loanscore keys list"
                )
            keys = [
                replace(k, expires_at=min(k.expires_at or end, end)) if k in old else k
                for k in keys
            ]
            if days is None and old[-1].expires_at:
                days = (
                    old[-1]._expiry - datetime.fromisoformat(old[-1].created_at).timestamp()
                ) / 86_400
            return self._add(keys, old[-1], days)

    def revoke(self, name: str) -> int:
        """Returns how many keys of that name were still in force."""
        with self._registry.lock():
            keys = self.stored()
            if all(key.name != name for key in keys):
                raise NotFound(f"There is no key named {name!r}. See: loanscore keys list")
            valid = [key for key in keys if key.name == name and not key.revoked_at]
            self._write([replace(key, revoked_at=_time()) if key in valid else key for key in keys])
            return len(valid)

    def _add(self, keys: list[Key], like: Key, days: float | None) -> str:
        secret, expiry = f"ls_{secrets.token_urlsafe(32)}", None if days is None else _time(days)
        self._write(
            [
                *keys,
                replace(
                    like, digest=digest(secret.encode()), created_at=_time(), expires_at=expiry
                ),
            ]
        )
        return secret

    def _write(self, keys: list[Key]) -> None:
        # What is not set is left out, so that a release which does not know it can still read on.
        stored = [{n: v for n, v in asdict(key).items() if v is not None} for key in keys]
        with self._registry.replacing(self._path) as file:
            file.write(json.dumps({"format": FORMAT, "keys": stored}, indent=1).encode())
        self._mark()
        time.sleep(_FRESH_SECONDS)


def _unreadable(error: Exception) -> DamagedVersion:
    cause = getattr(error, "strerror", None) or "it is damaged"
    return DamagedVersion(f"keys.json cannot be read: {cause}. Run as its owner, or restore it.")


def _time(days_ahead: float = 0) -> str:
    return (datetime.now(UTC) + timedelta(days_ahead)).isoformat(timespec="seconds")
