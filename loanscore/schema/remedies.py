"""The endings of faults that say what to do about a value, for programs and for people."""

from loanscore.messages import Phrase


def _another_value(wanted: str, *, gap: str = "null for a gap") -> Phrase:
    return Phrase(
        usual=f"; send {wanted}, or {gap}",
        in_form=f". Type {wanted}, or leave it empty.",
        in_file=f"; give {wanted}, or leave it empty",
    )


SEND_A_NUMBER = _another_value("a number")
SEND_TEXT = _another_value("text")
SEND_A_DATE = _another_value("one like 2024-01-31", gap="null")
WRITE_ONE_READING = Phrase(usual="; write it so", in_form=". Type the one that you mean.")
"""This follows the two ways in which a value could be read."""
