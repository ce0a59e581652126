"""Mistakes that a user can mend. Each message names the cause and the remedy."""

from collections.abc import Mapping


class LoanscoreError(Exception):
    """The base of every error that is the input's fault and not the program's."""


class UnreadableTable(LoanscoreError):
    """A file that is not a table, or that could be read in more than one way."""


class UnusableData(LoanscoreError):
    """A table from which no trustworthy model can be trained."""


class InvalidSetting(LoanscoreError):
    """An option or a config file that makes no sense."""


class LimitExceeded(LoanscoreError):
    """Input past a stated limit."""


class NotFound(LoanscoreError):
    """A version, model or decision that does not exist."""


class NoLiveVersion(LoanscoreError):
    """A registry in which nothing has been trained or promoted."""


class DamagedVersion(LoanscoreError):
    """A version or registry whose files are missing, changed or unreadable."""


class AccessDenied(LoanscoreError):
    """A key that the service does not know, or that lacks a scope."""


class ServiceUnavailable(LoanscoreError):
    """A service that gave no answer, though it was asked again and again."""


class InvalidApplication(LoanscoreError):
    """An application with absent or unreadable fields."""

    def __init__(self, faults: Mapping[str, str]) -> None:
        super().__init__(dict(faults))
        self.faults = dict(faults)

    def __str__(self) -> str:
        return "; ".join(f"{name}: {fault}" for name, fault in self.faults.items())

    def briefly(self) -> str:
        """For one row among many. Fields with the same fault are named together."""
        alike: dict[str, list[str]] = {}
        for name, fault in self.faults.items():
            alike.setdefault(fault, []).append(name)
        return "; ".join(
            f"{', '.join(names[:5])}{f' and {len(names) - 5} more' * (len(names) > 5)}: {fault}"
            for fault, names in alike.items()
        )


def quoted(value: object) -> str:
    """Show a user's value in a message, cut to a readable length."""
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."
