"""API keys. Only their hashes are stored, in the registry folder, where replicas share them."""

import hashlib
import json
import os
import re
import secrets
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

from loanscore.errors import DamagedVersion, InvalidSetting, NotFound
from loanscore.files import hand_over
from loanscore.registry.products import shown_name
from loanscore.registry.registry import Registry

FORMAT = 3
"""2 adds expiry and rate limits, and 3 keys that are limited to some products."""
FORMAT_OF_ONE_PRODUCT = 2
"""It is written while no key is limited to products, so that earlier releases can still read it."""
SCOPES = ("score", "read", "review", "propose", "approve", "metrics", "admin")
GIVEN_PREFIX = "env-"
"""A key from the settings is named by this and the start of its hash."""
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
    products: tuple[str, ...] | None = None
    """The only products that it may touch, as users name them. With None, it may touch all."""
    holder_since: str = ""
    """When its holder first got a key of this name. It is worked out on reading, and not stored."""

    def allows(self, scope: str) -> bool:
        return scope in self.scopes or "admin" in self.scopes

    def covers(self, product: str) -> bool:
        return self.products is None or shown_name(product) in self.products

    def asked_for(self, caller: str, decided_at: str) -> bool:
        """Whether a decision is this holder's own. A name may have been somebody else's before."""
        if self.name != caller or not self.allows("score"):
            return False
        since = self.holder_since
        return not since or datetime.fromisoformat(decided_at) >= datetime.fromisoformat(since)

    def expiring_by(self, moment: str) -> "Key":
        return replace(self, expires_at=min(self.expires_at or moment, moment))

    @property
    def days_of_life(self) -> float | None:
        if not self.expires_at:
            return None
        life = datetime.fromisoformat(self.expires_at) - datetime.fromisoformat(self.created_at)
        return life / timedelta(days=1)

    def ended_before(self, moment: str) -> bool:
        """Whether it had been revoked, or had run out, when a later key was made."""
        made = datetime.fromisoformat(moment)
        if self.revoked_at and datetime.fromisoformat(self.revoked_at) <= made:
            return True
        return bool(self.expires_at and datetime.fromisoformat(self.expires_at) < made)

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
        registry = registry.home
        self._registry = registry
        self._path = registry.root / "keys.json"
        self._marks = [folder / EVER_MADE for folder in (registry.root, state) if folder]
        self.given: dict[str, Key] = {}
        """The keys from the settings, by their hashes. They have no names, so each is given one."""
        for scope, secrets_of_scope in given.items():
            for secret in secrets_of_scope:
                hashed = digest(secret.encode())
                self.given[hashed] = Key(f"{GIVEN_PREFIX}{hashed[:8]}", (scope,), hashed)
        self._current: dict[str, Key] | None = None
        self._fresh_until = 0.0
        self._file_stamp: tuple[int, ...] | None = None
        """The inode and times of keys.json when it was last read."""
        self._valid = self.given

    def current(self) -> dict[str, Key] | None:
        """The keys that are not revoked, by their hashes. None if no key was ever made."""
        now = time.monotonic()
        if now > self._fresh_until:
            self._current = self._look()
            self._fresh_until = now + _FRESH_SECONDS
        return self._current

    @property
    def lost(self) -> bool:
        """Whether there have been keys, and nothing is left of them."""
        return self.current() == {} and not self._path.exists()

    def _look(self) -> dict[str, Key] | None:
        try:
            status = self._path.stat()
        except (FileNotFoundError, NotADirectoryError):
            ever_had_keys = self.given or self._file_stamp or any(map(os.path.exists, self._marks))
            return self.given if ever_had_keys else None
        except OSError as error:
            raise _unreadable(error) from None
        stamp = (status.st_ino, status.st_mtime_ns, status.st_ctime_ns)
        if stamp != self._file_stamp:
            self.mark()
            keys = _with_holders(self.stored())
            self._valid = {key.digest: key for key in keys if not key.revoked_at} | self.given
            self._file_stamp = stamp
        return self._valid

    def mark(self) -> None:
        """Note that there have been keys."""
        for mark in self._marks:
            with suppress(OSError):  # The registry may be mounted read-only.
                mark.touch()
                hand_over(mark, mark.parent)

    def stored(self) -> list[Key]:
        try:
            stored = json.loads(self._path.read_bytes())
            if stored["format"] > FORMAT:
                raise ValueError("a later release wrote it")
            return [_as_key(key) for key in stored["keys"]]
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
        products: Iterable[str] = (),
    ) -> str:
        """Returns the key itself, which can never be shown again.

        With no `products`, it is for all of them.
        """
        scopes = tuple(dict.fromkeys(scopes))
        limited_to = tuple(dict.fromkeys(map(shown_name, products))) or None
        is_reserved = re.fullmatch(rf"localhost|{GIVEN_PREFIX}\w{{8}}", name)
        if is_reserved or not re.fullmatch(r"[\w.@-]{1,64}", name):
            raise InvalidSetting(
                "A key's name is up to 64 letters, digits and . _ @ -, but not localhost."
            )
        if not scopes or not set(scopes) <= set(SCOPES):
            raise InvalidSetting(f"--scope is one or more of: {', '.join(SCOPES)}.")
        with self._registry.lock():
            keys = self.stored()
            if any(key.name == name and not (key.revoked_at or key.expired) for key in keys):
                raise InvalidSetting(
                    f"There is already a key named {name}. Rotate it, or use another name."
                )
            key = Key(name, scopes, rate=rate, products=limited_to)
            return self._add(keys, key, days, datetime.now(UTC))

    def rotate(self, name: str, *, grace_hours: float, days: float | None = None) -> str:
        """A new key with the same name, scopes and limits. The old one expires after the grace."""
        with self._registry.lock():
            keys = self.stored()
            moment = datetime.now(UTC)
            end = _text(moment + timedelta(hours=grace_hours))
            old = [key for key in keys if key.name == name and not key.revoked_at]
            if not old:
                raise NotFound(
                    f"There is no key named {name!r} to rotate. See: loanscore keys list"
                )
            keys = [key.expiring_by(end) if key in old else key for key in keys]
            if days is None:
                days = old[-1].days_of_life
            return self._add(keys, old[-1], days, moment)

    def revoke(self, name: str) -> list[Key]:
        """Returns the keys of that name that were still in force."""
        with self._registry.lock():
            keys = self.stored()
            if all(key.name != name for key in keys):
                raise NotFound(f"There is no key named {name!r}. See: loanscore keys list")
            in_force = [key for key in keys if key.name == name and not key.revoked_at]
            moment = _text(datetime.now(UTC))
            self.write([replace(k, revoked_at=moment) if k in in_force else k for k in keys])
            return in_force

    def _add(self, keys: list[Key], like: Key, days: float | None, moment: datetime) -> str:
        secret = f"ls_{secrets.token_urlsafe(32)}"
        new = replace(
            like,
            digest=digest(secret.encode()),
            created_at=_text(moment),
            expires_at=None if days is None else _text(moment + timedelta(days)),
        )
        self.write([*keys, new])
        return secret

    def write(self, keys: list[Key]) -> None:
        """Replace the stored keys. The caller holds the registry's lock."""
        stored = [
            {name: value for name, value in asdict(key).items() if value not in (None, "")}
            for key in keys
        ]
        needed = FORMAT if any(key.products for key in keys) else FORMAT_OF_ONE_PRODUCT
        with self._registry.replacing(self._path) as file:
            file.write(json.dumps({"format": needed, "keys": stored}, indent=1).encode())
        self.mark()
        time.sleep(_FRESH_SECONDS)


def with_endings(keys: list[Key], other_copy: list[Key], revoked: Mapping[str, str]) -> list[Key]:
    """The keys, with every revocation and early expiry that is known elsewhere.

    `revoked` has the times of the revocations that the log records, by each key's hash. A revoked
    key that only the other copy has is added, so that its revocation is never forgotten.
    """
    others = {key.digest: key for key in other_copy}
    merged = []
    for key in keys:
        other = others.pop(key.digest, key)
        revoked_at = key.revoked_at or other.revoked_at or revoked.get(key.digest)
        expires_at = min(filter(None, [key.expires_at, other.expires_at]), default=None)
        merged.append(replace(key, revoked_at=revoked_at, expires_at=expires_at))
    merged += [key for key in others.values() if key.revoked_at]
    return sorted(merged, key=lambda key: key.created_at)


def _as_key(stored: dict[str, Any]) -> Key:
    lists = {name: tuple(stored[name]) for name in ("scopes", "products") if name in stored}
    members: dict[str, Any] = stored | lists
    return Key(**members)


def _with_holders(keys: list[Key]) -> list[Key]:
    """A rotation keeps a name with its holder. Once all its keys have ended, the name is free."""
    lineages: dict[str, list[Key]] = {}
    dated = []
    for key in keys:
        lineage = lineages.setdefault(key.name, [])
        if all(earlier.ended_before(key.created_at) for earlier in lineage):
            lineage.clear()
        lineage.append(key)
        dated.append(replace(key, holder_since=lineage[0].created_at))
    return dated


def _unreadable(error: Exception) -> DamagedVersion:
    cause = getattr(error, "strerror", None) or "it is damaged"
    return DamagedVersion(
        f"keys.json cannot be read: {cause}. Run loanscore as the user who owns the file, or "
        "restore the file from a backup."
    )


def _text(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds")
