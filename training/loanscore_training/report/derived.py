"""The version's derived inputs, as the report lists them."""

from typing import NamedTuple

from loanscore.version.version import Version


class DerivedRow(NamedTuple):
    name: str
    formula: str
    label: str
    direction: str | None
    is_scored: bool
    """A formula that is not scored only serves other formulas, or a strategy's rules."""


def derived_rows(version: Version) -> list[DerivedRow]:
    """A row for each of the version's formulas. Those that are scored come first."""
    schema = version.schema
    labels = {field.name: field.wording.label for field in schema.fields}
    directions = {chosen.column: chosen.direction for chosen in version.summary.directions}
    rows = [
        DerivedRow(
            name=name,
            formula=formula,
            label=labels.get(name, ""),
            direction=directions.get(name),
            is_scored=name in schema.derived,
        )
        for name, formula in schema.derivation.formulas
    ]
    return sorted(rows, key=lambda row: not row.is_scored)
