"""Check the inputs of a registry's versions against what the lender has since said of them."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import tomli_w

from loanscore.errors import LoanscoreError
from loanscore.names import match_names
from loanscore.registry.deployment import Deployment
from loanscore.registry.protected_inputs import alarms, recorded
from loanscore.registry.registry import Registry
from loanscore.registry.storage import description_of
from loanscore.version.summary import TrainingSummary
from loanscore.words.loading import load_vocabulary
from loanscore_training.audit.protected import protected_by_words
from loanscore_training.data.book import Book
from loanscore_training.data.dictionary import read_dictionary
from loanscore_training.starter_dictionary import filled_in

_PREAMBLE = """\
# `train` and `audit` found these inputs to be protected. There is an alarm while one is live.
# If a description was wrong, correct it and delete its line here.
"""


def check_live_inputs(registry: Registry, book: Book) -> list[str]:
    """Record the stored versions' inputs that are protected, and give the live version's alarms.

    Every version is checked, since a promotion or a rollback may make any of them live.
    """
    summaries = _summaries(registry)
    scored = list(dict.fromkeys(name for each in summaries.values() for name in each.inputs))
    descriptions = _descriptions(scored, registry, book)
    vocabulary = load_vocabulary(book.settings.vocabulary).with_descriptions(descriptions)
    in_the_table = match_names(scored, book.closed.columns)

    found = {}
    for name in descriptions:
        column = book.closed.columns.get(in_the_table.get(name, ""))
        is_allowed = all(
            name in each.settings.use_protected
            for each in summaries.values()
            if name in each.inputs
        )
        if not is_allowed and (why := protected_by_words(name, column, vocabulary)):
            found[name] = why
    found = _record(registry, found)

    live = registry.promotions().live
    if not live or live.version not in summaries:
        return []
    return list(alarms(found, summaries[live.version]).values())


def _summaries(registry: Registry) -> dict[str, TrainingSummary]:
    """The summary of each version that can be read."""
    return {
        name: description.summary
        for name in registry.names()
        if (description := description_of(registry, Deployment(name, model="")))
    }


def _descriptions(names: Sequence[str], registry: Registry, book: Book) -> dict[str, list[str]]:
    """All that this run was told of these inputs, whether or not its table still has them."""
    texts = {}
    with suppress(LoanscoreError):
        texts = {each.name: str(each.value) for each in filled_in(registry)}
    for path in book.settings.dictionary:
        with suppress(LoanscoreError):
            texts |= read_dictionary(Path(path).expanduser(), names)
    said = {name: text.splitlines() for name, text in texts.items()}
    said |= book.settings.all_descriptions()
    return {name: said[described] for name, described in match_names(names, said).items()}


def _record(registry: Registry, found: dict[str, str]) -> dict[str, str]:
    """Add to the record, and give the whole of it. An auditor may have no leave to write it."""
    whole = found
    with suppress(LoanscoreError, OSError):
        whole = recorded(registry) | found
        if whole != recorded(registry):
            with registry.lock(), registry.replacing(registry.protected_file) as file:
                file.write((_PREAMBLE + tomli_w.dumps(recorded(registry) | found)).encode())
    return whole
