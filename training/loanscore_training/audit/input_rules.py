"""Give each input its direction, its guards and the trade's wording."""

from dataclasses import replace

from loanscore.arrays import Floats
from loanscore.schema.field_parts import FieldWording
from loanscore.schema.fields import CategoryField, Field
from loanscore.schema.schema import Schema
from loanscore.version.settings import FieldSettings
from loanscore.version.summary import AuditWarning, Direction
from loanscore_training.audit.directions import SIGNS, trades_sign
from loanscore_training.audit.guards import guarded, means_never
from loanscore_training.settings import Settings
from loanscore_training.words.vocabulary import Vocabulary


def with_rules(
    schema: Schema,
    X: Floats,
    directions: list[Direction],
    settings: Settings,
    vocabulary: Vocabulary,
) -> tuple[Schema, list[AuditWarning]]:
    """The schema, and the inputs whose gaps mean never."""
    signs, fields, nevers = {d.column: SIGNS[d.direction] for d in directions}, [], []
    for at, field in enumerate(schema.fields):
        declared = settings.fields.get(field.name, FieldSettings())
        if why := means_never(at, schema, X, declared, vocabulary):
            nevers.append(AuditWarning(field.name, why))
        field = guarded(field, X[:, at], declared, vocabulary, never=bool(why))
        field = replace(field, direction=signs.get(field.name, 0))
        fields.append(replace(field, wording=_trade_wording(field, vocabulary)))
    return replace(schema, fields=tuple(fields)), nevers


def _trade_wording(field: Field, vocabulary: Vocabulary) -> FieldWording:
    """The field's wording with the trade's sentences, unless the rows contradict its name."""
    meaning, known = vocabulary.known_input(field.name)
    if not known or field.direction * trades_sign(field, known) < 0:
        return field.wording
    sentences = known.model_dump(include={"high", "low", "missing", "special"}, exclude_none=True)
    if isinstance(field, CategoryField) and field.direction and field.ordered == field.levels:
        sentences["category"] = known.high or known.low
    return replace(
        field.wording,
        sentences=tuple((kind, text) for kind, text in sentences.items() if text),
        counts_inquiries=meaning == "inquiries",
    )
