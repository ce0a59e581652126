"""Give each input its direction, its guards and the trade's wording."""

from collections.abc import Collection
from dataclasses import replace

from loanscore.arrays import Floats
from loanscore.schema.field_parts import FieldWording, GapRule
from loanscore.schema.fields import Field
from loanscore.schema.schema import Schema
from loanscore.version.audit_summary import AuditWarning, Direction
from loanscore.version.screen import wide_range
from loanscore.version.settings import FieldSettings
from loanscore.version.wording import VALUE, plain_sentence, spoken_name
from loanscore.words.loading import load_vocabulary
from loanscore.words.sentences import sure_sentences
from loanscore.words.vocabulary import Vocabulary
from loanscore_training.audit.directions import SIGNS, counts_backwards, trades_sign
from loanscore_training.audit.gap_meanings import means_never
from loanscore_training.audit.guards import referral_rules
from loanscore_training.settings import Settings

_KINDS_OF_SENTENCE = {"high", "low", "missing", "special"}
_NOT_WORKED_OUT = "could not be worked out"


def with_rules(
    schema: Schema,
    X: Floats,
    directions: list[Direction],
    settings: Settings,
    vocabulary: Vocabulary,
) -> tuple[Schema, list[AuditWarning]]:
    """The finished schema, and a note on each input whose gaps mean "never"."""
    signs = {chosen.column: SIGNS[chosen.direction] for chosen in directions}
    by_name_alone = load_vocabulary(settings.vocabulary)
    fields = []
    gaps_that_mean_never = []
    for column, field in enumerate(schema.fields):
        declared = settings.fields.get(field.name, FieldSettings())
        why_never = means_never(column, schema, X, declared, vocabulary)
        if why_never:
            gaps_that_mean_never.append(AuditWarning(field.name, why_never))
        referral = referral_rules(
            field, X[:, column], declared, vocabulary, gaps_mean_never=bool(why_never)
        )
        sign = signs.get(field.name, 0)
        named_like = by_name_alone.meaning_of(field.name) or ""
        wording = _wording(field, sign, vocabulary, named_like)
        if field.name == schema.loan_date:
            wording = replace(wording, meaning="loan_date")
        fields.append(replace(field, direction=sign, referral=referral, wording=wording))
    return replace(schema, fields=tuple(fields)), gaps_that_mean_never


def with_rules_of_formulas(
    schema: Schema, from_lists: Collection[str], found: Collection[str], settings: Settings
) -> Schema:
    """Set the rules in which a derived input differs from a column."""
    fields = []
    for field in schema.fields:
        declared = settings.fields.get(field.name, FieldSettings())
        if field.name in found:
            # The trade's sentences would take a word of its name for the whole.
            own = FieldWording(label=field.wording.label, bare_names=field.wording.bare_names)
            field = replace(field, wording=own)
        if field.name in from_lists:
            field = _with_rules_of_a_list(field, declared)
        if field.name in schema.derived:
            means_none = field.name in from_lists and declared.empty != "unknown"
            field = _with_words_for_a_gap(field, "no record" if means_none else _NOT_WORKED_OUT)
        fields.append(field)
    return replace(schema, fields=tuple(fields))


def _with_rules_of_a_list(field: Field, declared: FieldSettings) -> Field:
    """Its gap says that there was no record to reduce. An unknown list is referred anyway."""
    least, most = wide_range(field.seen.low, field.seen.high)
    limits = (
        least if declared.min is None else declared.min,
        most if declared.max is None else declared.max,
    )
    referral = replace(field.referral, limits=limits, least_size=0.0)
    # A gap that training seldom saw is still referred, since the model has not learnt its risk.
    if declared.empty != "unknown" and referral.gap_rule is not GapRule.RARE:
        referral = replace(referral, gap_rule=GapRule.NEVER)
    return replace(field, referral=referral)


def _with_words_for_a_gap(field: Field, words: str) -> Field:
    """Nobody sends a derived input, so it would be untrue to say that it was not given."""
    # A sentence would make an undescribed input seem described.
    if not field.wording.is_described:
        return field
    plain = plain_sentence(field.wording.label or spoken_name(field.name))
    sentences = dict(field.wording.sentences) | {"missing": plain.replace(VALUE, words)}
    return replace(field, wording=replace(field.wording, sentences=tuple(sentences.items())))


def _wording(field: Field, sign: int, vocabulary: Vocabulary, named_like: str) -> FieldWording:
    """The field's wording, with the trade's sentences unless its direction contradicts them."""
    meaning = vocabulary.meaning_of(field.name) or ""
    wording = replace(
        field.wording, meaning=meaning, named_like=named_like, backwards=counts_backwards(field)
    )
    known = vocabulary.known_input(field.name)
    if not known or sign * trades_sign(field, known) < 0:
        return wording

    # Only a vocabulary of the lender's own puts sentences in an entry, so they are no guess.
    lenders_own = known.model_dump(include=_KINDS_OF_SENTENCE, exclude_none=True)
    sentences = sure_sentences(field, vocabulary) | lenders_own
    return replace(
        wording,
        sentences=tuple((kind, text) for kind, text in sentences.items() if text),
        counts_inquiries=meaning == "inquiries",
    )
