"""A test on live traffic, in which a second deployment really decides a share of applications."""

import hashlib
import secrets
from dataclasses import dataclass

from typing_extensions import TypedDict

from loanscore.registry.deployment import Deployment
from loanscore.registry.history import StoredDeployment

_HASH_BYTES = 8
_POSSIBLE_HASHES: int = 256**_HASH_BYTES


@dataclass(frozen=True)
class LiveTest:
    id: str
    deployment: Deployment
    """What decides in the test arm."""
    against: Deployment
    """What was live throughout the test, and decides in the live arm."""
    share: float
    salt: str
    """It is new for each test, so that the same applicants are not always the ones tested."""
    started_at: str
    ended_at: str | None = None

    def takes(self, key: str) -> bool:
        """Whether the application whose id has this `id_key` is in the test arm.

        Applicants keep their arm only while this function stays the same, so it must not change.
        """
        digest = hashlib.blake2b(
            key.encode(errors="surrogatepass"), key=self.salt.encode(), digest_size=_HASH_BYTES
        ).digest()
        return int.from_bytes(digest, "big") < self.share * _POSSIBLE_HASHES


def new_test(deployment: Deployment, *, against: Deployment, share: float, at: str) -> LiveTest:
    return LiveTest(
        # The letter keeps a spreadsheet from reading the id as a number.
        id=f"t-{secrets.token_hex(4)}",
        deployment=deployment,
        against=against,
        share=share,
        salt=secrets.token_hex(16),
        started_at=at,
    )


class ListedTest(TypedDict):
    """A test on live traffic. Its `ended_at` is null while it runs."""

    id: str
    deployment: StoredDeployment
    against: StoredDeployment
    share: float
    started_at: str
    ended_at: str | None


def listed_test(test: LiveTest) -> ListedTest:
    """The salt is left out, since with it a caller could choose an id that lands in either arm."""
    return {
        "id": test.id,
        "deployment": test.deployment.as_json(),
        "against": test.against.as_json(),
        "share": test.share,
        "started_at": test.started_at,
        "ended_at": test.ended_at,
    }
