"""What a column's name says of when it is filled in, and by whom."""

from collections.abc import Collection, Sequence

from loanscore_training.words.phrases import spoken
from loanscore_training.words.vocabulary import Vocabulary


def after_the_loan(name: str, vocabulary: Vocabulary) -> str | None:
    """Why a name belongs to the time after the decision, or None if it does not."""
    if not _of_the_past(name, vocabulary):
        for entry in vocabulary.afterwards.values():
            if vocabulary.names(entry, name):
                return f"By its name it records {entry.what}, which no application can know."
    return None


def _of_the_past(name: str, vocabulary: Vocabulary) -> bool:
    readings = vocabulary.readings(name)
    return vocabulary.history.within(*readings) and not vocabulary.not_history.within(*readings)


def leaking_families(
    names: Sequence[str], leaks: Collection[str], vocabulary: Vocabulary
) -> dict[str, str]:
    """Columns that begin as several leaks do, and so come from the same system, with why."""
    families: dict[str, list[str]] = {}
    for name in names:
        start, *rest = spoken(name).split() or [""]
        if not "".join(rest).isdigit() and rest and not vocabulary.common_starts.equal(start):
            families.setdefault(start, []).append(name)
    found: dict[str, str] = {}
    for members in families.values():
        leaking = [name for name in members if name in leaks]
        if len(leaking) >= max(2, len(members) / 2):
            why = f"Its name begins as those of {len(leaking)} leaks do, such as {leaking[0]}."
            found |= {n: why for n in members if n not in leaks and not _of_the_past(n, vocabulary)}
    return found
