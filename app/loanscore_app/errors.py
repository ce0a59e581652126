"""What can go wrong in the service, beyond a user's mistake in the library."""

from pathlib import Path

from loanscore.errors import LoanscoreError


class LogUnavailable(LoanscoreError):
    """The decision log cannot be reached or written, so no decision may be given."""


class DamagedLog(LogUnavailable):
    """A SQLite log whose file is damaged, and not only an entry in it."""

    def __init__(self, file: Path) -> None:
        super().__init__(
            f"The decision log's file, {file.name}, is damaged. Move it out of its folder, with "
            f"{file.name}-wal if there is one, and then restore from a backup. Keep the file: any "
            "decisions since that backup are only there, and `sqlite3 FILE .recover` may read them."
        )


class DamagedEntry(LoanscoreError):
    """An entry of the log that cannot be unpacked, or that has changed since it was written."""

    def __init__(self, entry_id: str, written_at: str) -> None:
        self.cause = f"The log's entry {entry_id}, from {written_at}, is damaged."
        super().__init__(f"{self.cause} Restore it from a backup.")


class TooSlow(LoanscoreError):
    """A caller who stalled in the middle of a request."""


class RateLimited(LoanscoreError):
    """A key that is used faster than its limit."""


class KeyReused(LoanscoreError):
    """An idempotency key that was first sent with another request."""


class StillInFlight(LoanscoreError):
    """An idempotency key whose first request is still being logged."""


class Conflicting(LoanscoreError):
    """A second ruling on a decision, or a notice of one that is no decline."""


class Overloaded(LoanscoreError):
    """More waiting work than the stated limit."""


class MalformedRequest(LoanscoreError):
    """A body, query or header that cannot be understood."""


class UnsupportedType(LoanscoreError):
    """A Content-Type or Content-Encoding that the route does not take."""


class UnknownCaller(LoanscoreError):
    """A missing, wrong or revoked key."""


class ForbiddenCaller(LoanscoreError):
    """A key without the scope, or a remote caller of a service that has no keys."""
