"""Read the vocabulary from the TOML files in this folder, and from any of the lender's own."""

import tomllib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from loanscore.config import read_config, validated
from loanscore.version.settings import VersionSettings
from loanscore.words.debts import DebtWords
from loanscore.words.entries import Attribute, RecordWords
from loanscore.words.phrases import Phrases
from loanscore.words.prose import Grammar
from loanscore.words.vocabulary import Vocabulary

_STOCK_FILES = ("protected", "leaks", "trade", "debts", "columns", "lists", "prose")
_LISTS_OF_PHRASES = {
    key
    for model in (Vocabulary, Attribute, DebtWords, RecordWords, Grammar)
    for key, member in model.model_fields.items()
    if member.annotation is Phrases
}
"""The keys under which the lender's words add to the stock ones. Under others they replace them."""


def vocabulary_of(settings: VersionSettings) -> Vocabulary:
    """The words of a training run, with all that the lender has said of its columns."""
    return load_vocabulary(settings.vocabulary).with_descriptions(settings.all_descriptions())


def load_vocabulary(own: Sequence[str] = ()) -> Vocabulary:
    """`own` are the paths of the lender's files. Their lists add to the built-in ones."""
    if not own:
        return _built_in()
    merged = _stock()
    for path in own:
        merged = _merged_tables(merged, read_config(Path(path)))
    return validated(Vocabulary, merged, ", ".join(own))


@cache
def _built_in() -> Vocabulary:
    return Vocabulary.model_validate(_stock())


def _stock() -> dict[str, Any]:
    folder = files("loanscore.words")
    stock: dict[str, Any] = {}
    for name in _STOCK_FILES:
        stock |= tomllib.loads((folder / f"{name}.toml").read_text("utf-8"))
    return stock


def _merged_tables(stock: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    return stock | {key: _merged_values(key, stock.get(key), value) for key, value in own.items()}


def _merged_values(key: str, stock: Any, own: Any) -> Any:
    if isinstance(own, dict):
        return _merged_tables(stock if isinstance(stock, dict) else {}, own)
    # The lender may give phrases as a list. Only `beside` is really one.
    if isinstance(own, list) and key != "beside":
        own = ", ".join(str(phrase) for phrase in own)
    if stock and key in _LISTS_OF_PHRASES:
        return f"{stock}, {own}"
    return own
