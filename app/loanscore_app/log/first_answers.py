"""Read back what a request was answered, for its retry."""

from collections import defaultdict
from collections.abc import Iterable

from loanscore.deciding.answers import Record
from loanscore.errors import LoanscoreError
from loanscore_app.errors import DamagedEntry, LogUnavailable
from loanscore_app.log.database import Database
from loanscore_app.log.encodings import Answers
from loanscore_app.log.idempotency import Earlier
from loanscore_app.log.ids import Place, entry_id, locate
from loanscore_app.log.lookup import each_entry, of_stem, read_entries


def first_answers(database: Database, earlier: Earlier) -> list[Answers]:
    """A batch's answers, entry by entry. It gives every one of them, or raises."""
    with database.reading() as connection:
        found = read_entries(connection, of_stem(earlier.stem))
    expected = earlier.entry_count or len(found) or 1
    if [entry.id for entry in found] != [entry_id(earlier.stem, n) for n in range(expected)]:
        raise _incomplete()
    return [entry.answers() for entry in found]


def first_single_answers(
    database: Database, requests: Iterable[Earlier]
) -> dict[Earlier, Record | LoanscoreError]:
    """Each single application's answer, or why it cannot be given. An entry is read only once."""
    results: dict[Earlier, Record | LoanscoreError] = {}
    wanted: dict[str, list[tuple[Earlier, int]]] = defaultdict(list)
    for earlier in requests:
        # Before release 0.3, the key of a request that had an entry to itself named only the stem.
        place = locate(earlier.stem) or Place(entry_id(earlier.stem, 0), 0)
        wanted[place.entry_id].append((earlier, place.row))
        results[earlier] = _incomplete()
    for entry in each_entry(database, sorted(wanted)):
        try:
            answers = entry.answer_records()
        except DamagedEntry as error:
            results.update((earlier, error) for earlier, _ in wanted[entry.id])
            continue
        for earlier, row in wanted[entry.id]:
            if row < len(answers) and "decision_id" in answers[row]:
                results[earlier] = answers[row]
    return results


def _incomplete() -> LogUnavailable:
    return LogUnavailable(
        "The log holds only a part of the first answer to this request. If a restore is running, "
        "try again when it has ended. If none is, restore the log from a backup."
    )
