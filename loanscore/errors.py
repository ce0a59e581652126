"""Mistakes that a user can mend. Each message names the cause and the remedy."""

from collections.abc import Mapping

from loanscore.messages import Interface, Message, Part, worded

_MOST_NAMES_LISTED = 5
_LONGEST_QUOTATION = 60
SettingPath = tuple[str | int, ...]
"""The way to a setting in its file. The first rule's condition is ("rules", 0, "when")."""


class LoanscoreError(Exception):
    """The base of every error that is the input's fault and not the program's."""

    def __init__(self, *parts: Part) -> None:
        """Take the parts of a message. The error's own text is that message as Python words it."""
        self.message = Message(*parts)
        super().__init__(worded(self.message, Interface.PYTHON))


class UnreadableTable(LoanscoreError):
    """A file that is not a table, or that could be read in more than one way."""


class UnusableData(LoanscoreError):
    """A table from which no trustworthy model can be trained."""


class InvalidSetting(LoanscoreError):
    """An option or a config file that makes no sense."""

    def __init__(self, *parts: Part, path: SettingPath = (), line: int | None = None) -> None:
        """`path` and `line` say where in its file the mistake stands, if that is known."""
        super().__init__(*parts)
        self.path = path
        self.line = line


class LimitExceeded(LoanscoreError):
    """Input past a stated limit."""


class NotFound(LoanscoreError):
    """A version, model or decision that does not exist."""


class NoLiveVersion(LoanscoreError):
    """A registry in which nothing has been trained or promoted."""


class DamagedVersion(LoanscoreError):
    """A version or registry whose files are missing, changed or unreadable."""


class RegistryUnwritable(LoanscoreError):
    """A registry that cannot be changed, as when it is mounted read-only."""


class Unconfirmed(InvalidSetting):
    """A promotion that asks more of callers, or drops a setting, and has not been confirmed."""


class ProposalRefused(LoanscoreError):
    """A proposal that cannot be made or settled, as the registry now stands."""


class AccessDenied(LoanscoreError):
    """A key that is unknown, or that may not do what was asked."""


class ServiceUnavailable(LoanscoreError):
    """A service that gave no answer, though it was asked again and again."""


class InvalidApplication(LoanscoreError):
    """An application with absent or unreadable fields."""

    def __init__(self, faults: Mapping[str, str]) -> None:
        self.messages = dict(faults)
        """Each field's fault, which is still to be worded for its reader."""
        self.faults = self.faults_for(Interface.PYTHON)
        super().__init__(_in_one_line(self.faults))
        # An error is made again from its arguments when it comes back from another process.
        self.args = (self.faults,)

    def __str__(self) -> str:
        return str(self.message)

    def faults_for(self, interface: Interface) -> dict[str, str]:
        """Each field's fault, as users of this interface should read it."""
        return {name: worded(fault, interface) for name, fault in self.messages.items()}

    def in_full(self, interface: Interface) -> str:
        """The message for one application, which gives each field's fault in turn."""
        return _in_one_line(self.faults_for(interface))

    def briefly(self, interface: Interface) -> str:
        """The message for one row among many, in which fields with the same fault go together."""
        names_of_fault: dict[str, list[str]] = {}
        for name, fault in self.faults_for(interface).items():
            names_of_fault.setdefault(fault, []).append(name)
        return "; ".join(f"{_listed(names)}: {fault}" for fault, names in names_of_fault.items())


def _in_one_line(faults: Mapping[str, str]) -> str:
    return "; ".join(f"{name}: {fault}" for name, fault in faults.items())


def _listed(names: list[str]) -> str:
    listed = ", ".join(names[:_MOST_NAMES_LISTED])
    others = len(names) - _MOST_NAMES_LISTED
    return f"{listed} and {others} more" if others > 0 else listed


def quoted(value: object) -> str:
    """Show a user's value in a message, cut to a readable length."""
    text = repr(value)
    if len(text) <= _LONGEST_QUOTATION:
        return text
    return text[: _LONGEST_QUOTATION - len("...")] + "..."
