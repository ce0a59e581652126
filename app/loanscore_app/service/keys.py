"""API keys. Only their hashes are stored, in the registry folder, where replicas share them."""

import hashlib
import json
import re
import secrets
import time
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime

from loanscore.errors import DamagedVersion, InvalidSetting, NotFound
from loanscore.files import replacing
from loanscore.registry.registry import Registry
from loanscore_app.settings import comma_separated

SCOPES = ("score", "read", "admin")
_FRESH_SECONDS = 0.02
"""How long a worker trusts its last look at the file. A change waits that out before it returns."""


@dataclass(frozen=True)
class Key:
    name: str
    scopes: tuple[str, ...]
    digest: str = ""
    created_at: str = ""
    revoked_at: str | None = None

    def allows(self, scope: str) -> bool:
        return scope in self.scopes or "admin" in self.scopes


def digest(secret: bytes) -> str:
    """A key is 256 random bits, so a quick hash protects it as well as a slow one would."""
    return hashlib.sha256(secret).hexdigest()


class Keys:
    def __init__(self, registry: Registry, **given: str) -> None:
        """`given` has, under a scope's name, comma-separated keys from the settings."""
        self._registry = registry
        self._path = registry.root / "keys.json"
        self._current: dict[str, Key] | None = None
        self._fresh_until = 0.0
        self._given = {}
        for scope, listed in given.items():
            for hashed in (digest(secret.encode()) for secret in comma_separated(listed)):
                self._given[hashed] = Key(f"env-{hashed[:8]}", (scope,))
        self._stamp: tuple[int, int] | None = None
        self._valid = self._given

    def current(self) -> dict[str, Key] | None:
        """The valid keys by digest. None if no key was ever made."""
        if (now := time.monotonic()) > self._fresh_until:
            self._current, self._fresh_until = self._look(), now + _FRESH_SECONDS
        return self._current

    def _look(self) -> dict[str, Key] | None:
        try:
            status = self._path.stat()
        except (FileNotFoundError, NotADirectoryError):
            # A file that was there and is gone must not open the service.
            return self._given if self._given or self._stamp else None
        if (stamp := (status.st_ino, status.st_mtime_ns)) != self._stamp:
            self._valid = {
                key.digest: key for key in self.stored() if not key.revoked_at
            } | self._given
            self._stamp = stamp
        return self._valid

    def stored(self) -> list[Key]:
        try:
            keys = json.loads(self._path.read_bytes())["keys"]
            return [Key(**key | {"scopes": tuple(key["scopes"])}) for key in keys]
        except FileNotFoundError:
            return []
        except (OSError, ValueError, KeyError, TypeError):
            raise DamagedVersion(
                "keys.json cannot be read. Run as its owner, or restore it."
            ) from None

    def create(self, name: str, scopes: Iterable[str]) -> str:
        """Returns the key itself, which can never be shown again."""
        scopes = tuple(dict.fromkeys(scopes))
        if not re.fullmatch(r"[\w.@-]{1,64}", name):
            raise InvalidSetting("A key's name is up to 64 letters, digits and . _ @ -")
        if not scopes or not set(scopes) <= set(SCOPES):
            raise InvalidSetting(f"--scope is one or more of: {', '.join(SCOPES)}.")
        secret = f"ls_{secrets.token_urlsafe(32)}"
        with self._registry.locked():
            keys = self.stored()
            if any(key.name == name and not key.revoked_at for key in keys):
                raise InvalidSetting(
                    f"There is a key named {name}. Revoke it, or use another name."
                )
            self._write([*keys, Key(name, scopes, digest(secret.encode()), _now())])
        return secret

    def revoke(self, name: str) -> None:
        with self._registry.locked():
            keys = self.stored()
            valid = [key for key in keys if key.name == name and not key.revoked_at]
            if not valid:
                raise NotFound(f"There is no valid key named {name!r}. See: loanscore keys list")
            self._write([replace(key, revoked_at=_now()) if key in valid else key for key in keys])

    def _write(self, keys: list[Key]) -> None:
        with replacing(self._path) as file:
            file.write(
                json.dumps({"format": 1, "keys": list(map(asdict, keys))}, indent=1).encode()
            )
        time.sleep(_FRESH_SECONDS)


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
