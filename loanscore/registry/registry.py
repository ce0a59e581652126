"""The folder of versions, and the one file in it that says what is live and how it came to be."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import IO, cast

from pydantic import TypeAdapter

from loanscore.errors import (
    DamagedVersion,
    InvalidSetting,
    NoLiveVersion,
    NotFound,
    RegistryUnwritable,
    quoted,
)
from loanscore.files import hand_over, replacing
from loanscore.registry.deployment import Deployment
from loanscore.registry.history import (
    Author,
    Change,
    Proposal,
    Requirement,
    Signature,
    StoredDeployment,
)
from loanscore.registry.live_tests import ListedTest, LiveTest, listed_test
from loanscore.registry.manifest import is_version
from loanscore.strategy.strategy import Strategy

FORMAT = 3
"""Format 1 has only cutoffs. Format 2 can name a strategy by its id. Format 3 can hold tests,
proposals and a requirement for approvals, which an earlier release must refuse and not ignore."""
_PLAIN_FORMAT = 2
"""A registry is written in this format while it can be, so that earlier releases still read it."""
PRODUCTS = "products"
"""The folder that holds a registry for each named product."""
PRODUCTS_MARK = "loanscore-products.txt"
"""A file in that folder, which tells it from any other folder that is called `products`."""
STOCK_NOTICE = Path(__file__).with_name("notice.html")
_STRATEGY = TypeAdapter(Strategy)
_PROPOSALS = TypeAdapter(tuple[Proposal, ...])
_REQUIREMENT: TypeAdapter[Requirement | None] = TypeAdapter(Requirement | None)
_LOCK_SECONDS = 60
_ACTIONS_THAT_LAPSE_PROPOSALS = ("promote", "rollback", "start test", "end test", "end approvals")


class _StoredTest(ListedTest):
    salt: str


@dataclass(frozen=True)
class Promotions:
    stack: tuple[Deployment, ...] = ()
    """The last is live, and a rollback removes it."""
    shadow: Deployment | None = None
    history: tuple[Change, ...] = ()
    tests: tuple[LiveTest, ...] = ()
    """Every test on live traffic, oldest first. Only the last can still be running."""
    proposals: tuple[Proposal, ...] = ()
    """Every proposal, oldest first."""
    requirement: Requirement | None = None
    """What this file says of approvals. `approvals.are_required` gives the whole answer."""

    @property
    def live(self) -> Deployment | None:
        return self.stack[-1] if self.stack else None

    @property
    def test(self) -> LiveTest | None:
        """The test that is running."""
        return self.tests[-1] if self.tests and self.tests[-1].ended_at is None else None

    @property
    def changes_of_live(self) -> int:
        """How often what decides has changed, counting the changes that were undone later."""
        return sum(line["action"] in _ACTIONS_THAT_LAPSE_PROPOSALS for line in self.history)

    def with_change(
        self,
        action: str,
        subject: Deployment | None,
        author: Author,
        *,
        test: LiveTest | None = None,
        proposal: Proposal | None = None,
    ) -> "Promotions":
        """The same, with one more line of history. If what decides has changed, proposals lapse."""
        signature = author.signature()
        what = subject.as_json() if subject else dict.fromkeys(["version", "model", "cutoff"])
        change = {**signature, "action": action, **what}
        if test:
            change |= {"test": test.id, "share": test.share}
        if proposal:
            change |= {"proposal": proposal["id"], "proposed_by": proposal["key"]}
        proposals = self.proposals
        if action in _ACTIONS_THAT_LAPSE_PROPOSALS:
            proposals = tuple(_lapsed_if_open(one, signature) for one in proposals)
        return replace(self, history=(*self.history, cast("Change", change)), proposals=proposals)


def _lapsed_if_open(proposal: Proposal, cause: Signature) -> Proposal:
    if proposal["state"] != "open":
        return proposal
    return proposal | {"state": "lapsed", "settled": cause}


class Registry:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.promotions_file = root / "registry.json"
        self.config_file = root / "config.toml"
        self.dictionary_file = root / "dictionary.csv"
        self.protected_file = root / "protected.toml"
        self.notice_file = root / "notice.html"
        self.strategies = root / "strategies"
        self.evidence = root / "evidence"
        self._approvals_mark = root / ".approvals-required"
        """While it is there, losing `registry.json` does not end the need for a second person."""

    @cached_property
    def product(self) -> str:
        """The name of the product that this registry holds. The default product's is empty."""
        folder = Path(os.path.abspath(self.root))  # noqa: PTH100
        is_named = folder.parent.name == PRODUCTS and os.path.lexists(folder.parent / PRODUCTS_MARK)
        return folder.name if is_named else ""

    @cached_property
    def home(self) -> "Registry":
        """The default product's registry. It also holds what all products share, such as keys."""
        if not self.product:
            return self
        return Registry(Path(os.path.normpath(self.root / os.pardir / os.pardir)))

    def command(self, words: str) -> str:
        """A command as a user must type it to work on this product."""
        option = f" --product {self.product}" if self.product else ""
        return f"loanscore {words}{option}"

    def create(self) -> None:
        try:
            is_new = not self.root.exists()
            self.root.mkdir(parents=True, exist_ok=True)
            if is_new and self.product:
                hand_over(self.root, self.home.owned)
        except OSError as error:
            raise InvalidSetting(f"--models: cannot make {self.root}: {error.strerror}.") from None
        if not os.access(self.root, os.W_OK):
            raise InvalidSetting(f"--models: {self.root} is not writable. Choose another folder.")

    @property
    def owned(self) -> Path:
        """A path that belongs to the user who runs the service. New files are given to them."""
        return self.promotions_file if self.promotions_file.exists() else self.root

    def replacing(self, path: Path) -> AbstractContextManager[IO[bytes]]:
        return replacing(path, owner_of=self.owned)

    def names(self) -> list[str]:
        """The versions, oldest first."""
        if not self.root.is_dir():
            return []
        visible = [path for path in self.root.iterdir() if not path.name.startswith(".")]
        return sorted(path.name for path in visible if path.is_dir() and is_version(path))

    def version_named(self, name: str | None) -> str:
        """The name of the version that `live` or `latest` stands for. No name means `live`."""
        if not name or name == "live":
            return self.live().version
        if name == "latest" and (names := self.names()):
            return names[-1]
        return name

    def folder(self, name: str) -> Path:
        names = self.names()
        if name not in names:
            known = f"The latest are: {', '.join(names[-5:])}." if names else "There are none yet."
            raise NotFound(f"There is no version {quoted(name)}. {known}")
        return self.root / name

    def promotions(self) -> Promotions:
        try:
            stored = json.loads(self.promotions_file.read_bytes())
            if stored["format"] not in range(1, FORMAT + 1):
                raise ValueError(f"format {stored['format']} needs a later release")
            shadow = stored["shadow"]
            return Promotions(
                stack=tuple(map(self.deployment, stored["promoted"])),
                shadow=self.deployment(shadow, is_shadow=True) if shadow else None,
                history=tuple(stored["history"]),
                tests=tuple(map(self._test, stored.get("tests", ()))),
                proposals=_PROPOSALS.validate_python(stored.get("proposals", ())),
                requirement=_REQUIREMENT.validate_python(stored.get("approvals_required_for")),
            )
        except (FileNotFoundError, NotADirectoryError):
            if not os.path.lexists(self._approvals_mark):
                return Promotions()
            raise DamagedVersion(
                f"{self.promotions_file} is gone, and it required approvals. Bring it back with: "
                "loanscore restore BACKUP"
            ) from None
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise DamagedVersion(
                f"Cannot read {self.promotions_file} ({error}). Run loanscore as the user who owns "
                "the file, or restore the file from a backup."
            ) from None

    def deployment(self, stored: StoredDeployment, *, is_shadow: bool = False) -> Deployment:
        cutoff = stored["cutoff"]
        strategy_id = stored.get("strategy")
        if cutoff is not None and not 0 < cutoff < 1:
            raise ValueError(f"a cutoff is a probability between 0 and 1, not {cutoff}")
        strategy = None
        if strategy_id:
            strategy = self.strategy(strategy_id)
        elif cutoff is not None:
            strategy = Strategy(cutoff)
        pinned = is_shadow and bool(strategy_id)
        return Deployment(stored["version"], stored["model"], strategy, pinned=pinned)

    def _test(self, stored: _StoredTest) -> LiveTest:
        if not 0 < stored["share"] < 1:
            raise ValueError(f"a test's share is between 0 and 1, not {stored['share']}")
        if not re.fullmatch("[0-9a-f]{32}", stored["salt"]):
            raise ValueError("a test's salt is 32 hexadecimal digits")
        return LiveTest(
            id=stored["id"],
            deployment=self.deployment(stored["deployment"]),
            against=self.deployment(stored["against"]),
            share=stored["share"],
            salt=stored["salt"],
            started_at=stored["started_at"],
            ended_at=stored["ended_at"],
        )

    def strategy(self, name: str) -> Strategy:
        """Read a strategy that has been promoted or shadowed. `name` is its id and checksum."""
        with suppress(OSError, ValueError):
            stored = (self.strategies / f"{Path(name).name}.json").read_bytes()
            strategy = _STRATEGY.validate_python(json.loads(stored))
            if strategy.id == name:
                return strategy
        raise DamagedVersion(
            f"Strategy {name} is missing or damaged in {self.strategies}. Restore it from a backup."
        )

    def keep(self, strategy: Strategy) -> None:
        """Store a strategy for good, since decisions are replayed under it."""
        with suppress(DamagedVersion):
            self.strategy(strategy.id)
            return
        self.strategies.mkdir(exist_ok=True)
        hand_over(self.strategies, self.owned)
        with self.replacing(self.strategies / f"{strategy.id}.json") as file:
            file.write(json.dumps(strategy.content, indent=1).encode())

    def live(self) -> Deployment:
        if live := self.promotions().live:
            return live
        if advice := self.advice_to_name_a_product():
            raise NoLiveVersion(advice)
        remedy = "promote VERSION" if self.names() else "train TABLE"
        raise NoLiveVersion(f"Nothing is live in {self.root}. Run: {self.command(remedy)}")

    def awaits_first_promotion(self) -> bool:
        """Whether nothing has gone live yet. A registry that has lost its file does not count."""
        if not os.path.lexists(self.promotions_file):
            return not self.names()
        try:
            return self.promotions().live is None
        except DamagedVersion:
            return False

    def advice_to_name_a_product(self) -> str | None:
        """What to tell somebody who has named no product, where all the products have names."""
        if self.names() or not os.path.lexists(self.root / PRODUCTS / PRODUCTS_MARK):
            return None
        return (
            "Name a product: give a command --product NAME, and put /products/NAME in front of a "
            "route. The command `products` and the route /products list them."
        )

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Keep other processes from changing the registry."""
        # It is slow to import, and readers need no lock.
        from filelock import FileLock, Timeout

        self.create()
        try:
            lock = FileLock(self.root / ".lock", timeout=_LOCK_SECONDS).acquire()
        except Timeout:
            raise RegistryUnwritable(
                f"Another process has held the registry for {_LOCK_SECONDS} seconds. Try again."
            ) from None
        with lock:
            hand_over(self.root / ".lock", self.owned)
            yield

    @contextmanager
    def locked(self) -> Iterator[Promotions]:
        """Take the lock, and give the promotions, for a change that ends in `write`."""
        with self.lock():
            yield self.promotions()

    def write(self, promotions: Promotions) -> None:
        tested = [test.deployment for test in promotions.tests]
        for deployment in (*promotions.stack, promotions.shadow, *tested):
            if deployment and deployment.stored_strategy:
                self.keep(deployment.stored_strategy)
        stored = {
            "format": _PLAIN_FORMAT,
            "promoted": [deployment.as_json() for deployment in promotions.stack],
            "shadow": promotions.shadow and promotions.shadow.as_json(),
            "history": promotions.history,
        }
        if promotions.tests:
            tests = [{**listed_test(test), "salt": test.salt} for test in promotions.tests]
            stored |= {"format": FORMAT, "tests": tests}
        if promotions.proposals:
            stored |= {"format": FORMAT, "proposals": promotions.proposals}
        if promotions.requirement:
            stored |= {"format": FORMAT, "approvals_required_for": promotions.requirement}
        with self.replacing(self.promotions_file) as file:
            file.write(json.dumps(stored, indent=1).encode())
        self.mark_whether_approvals_are_required(promotions)

    def mark_whether_approvals_are_required(self, promotions: Promotions) -> None:
        if not promotions.requirement:
            self._approvals_mark.unlink(missing_ok=True)
        elif not self._approvals_mark.exists():
            with self.replacing(self._approvals_mark) as file:
                file.write(b"registry.json requires approvals.\n")
