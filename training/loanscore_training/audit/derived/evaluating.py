"""Work formulas out for past loans, by the very code that will serve them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from loanscore.arrays import Floats
from loanscore.formulas.derived_inputs import with_derived_inputs
from loanscore.schema.fields import NumberField
from loanscore.schema.lists import Derivation
from loanscore.schema.schema import Schema
from loanscore.tables.sheet import Sheet


@dataclass(frozen=True)
class Evaluator:
    derivation: Derivation
    """Its sources are all the fields that a formula may name, the model's own inputs too."""

    def schema(self, formulas: Mapping[str, str]) -> Schema:
        """The schema whose inputs are just these formulas."""
        every_formula = dict(self.derivation.formulas) | dict(formulas)
        derivation = replace(self.derivation, formulas=tuple(every_formula.items()))
        fields = tuple(NumberField(name=name) for name in formulas)
        return with_derived_inputs(Schema(fields, derivation=derivation))

    def values(self, formulas: Mapping[str, str], sheet: Sheet) -> Floats:
        """In the shape (rows, formulas). An unreadable cell counts as a gap."""
        if not formulas:
            return np.empty((len(sheet), 0))
        return self.schema(formulas).parse(sheet).X
