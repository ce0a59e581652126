"""What a registry records of each change and each proposal, and of who made it."""

import getpass
import os
import pwd
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, NotRequired

from typing_extensions import TypedDict

Requirement = Literal["this product", "all products"]
"""What approvals are required for. Only the default product's registry can say "all products"."""
ProposedAction = Literal["promote", "start test", "end test", "end approvals"]
ProposalState = Literal["open", "approved", "rejected", "withdrawn", "lapsed"]


class StoredDeployment(TypedDict):
    version: str
    model: str
    cutoff: float | None
    strategy: NotRequired[str]
    """The id of a strategy that is more than a cutoff, or that was given to a shadow."""


class Signature(TypedDict):
    """Who did something, when and why. `by` is any name that they gave."""

    at: str
    by: str
    why: str
    login: NotRequired[str]
    """Who ran the command. A request over HTTP has none, and nor do lines of earlier releases."""
    key: NotRequired[str]
    """The name of the key that was shown."""


class Change(Signature):
    """One line of the history. Its version, model and cutoff are null if it concerns no version."""

    action: str
    version: str | None
    model: str | None
    cutoff: float | None
    strategy: NotRequired[str]
    test: NotRequired[str]
    """The id of the test that was started or ended."""
    share: NotRequired[float]
    proposal: NotRequired[str]
    """The id of the proposal whose approval made the change. The approver has signed the line."""
    proposed_by: NotRequired[str]
    """The name of the key that proposed it."""


class ProposedChange(TypedDict):
    """What a proposal would do. It names no file, so nothing that is edited later can alter it."""

    action: ProposedAction
    deployment: StoredDeployment | None
    version_sha256: str | None
    """The checksum of the version's manifest, which in turn names each array by its content."""
    share: float | None
    accept_new_inputs: bool
    ends: Requirement | None


class Proposal(Signature):
    """A change that waits for a second person, or that did."""

    id: str
    state: ProposalState
    change: ProposedChange
    against: StoredDeployment | None
    """What was live when it was proposed."""
    key_made_at: str
    """It tells the proposer's key from any other that has had the same name."""
    evidence_sha256: str
    settled: Signature | None
    """Who approved, rejected or withdrew it, or made the change by which it lapsed."""


@dataclass(frozen=True, kw_only=True)
class Author:
    """Somebody who changes a registry, with what they say of the change."""

    by: str | None = None
    why: str = ""
    key: str | None = None
    """The name of their key. Whoever makes an `Author` has checked the key."""
    key_made_at: str = ""
    is_remote: bool = False
    """Whether they call over HTTP, so that this process's login is not theirs."""

    def signature(self) -> Signature:
        by = self.by or self.key or login()
        signature = Signature(at=time_now(), by=_storable(by), why=_storable(self.why))
        if not self.is_remote:
            signature["login"] = _storable(_login_and_account())
        if self.key:
            signature["key"] = self.key
        return signature


def time_now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have a number and no name.
        return f"uid {os.getuid()}"


def _login_and_account() -> str:
    """Anybody can set the variables that name a login, so the real account is given too."""
    claimed = os.environ.get("SUDO_USER") or login()
    try:
        account = pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        account = f"uid {os.getuid()}"
    return account if claimed == account else f"{claimed} as {account}"


def _storable(text: str) -> str:
    """A command's argument may hold half of a character, which no reply could carry."""
    return text.encode(errors="replace").decode()
