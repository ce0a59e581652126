"""The schema of a model that has derived inputs."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from loanscore.formulas.facts import FactSchema
from loanscore.formulas.formula import Scope
from loanscore.formulas.layout import Layout
from loanscore.messages import Interface
from loanscore.schema.applications import Applications, Inputs
from loanscore.schema.fields import Field
from loanscore.schema.lists import ListSchema
from loanscore.schema.schema import Block, Schema


def with_derived_inputs(schema: Schema) -> Schema:
    """The same schema, which works its derived inputs out, and does not take them ready-made."""
    if not schema.derivation:
        return schema
    return DerivedInputs(schema.fields, schema.id_column, schema.loan_date, schema.derivation)


@dataclass(frozen=True)
class DerivedInputs(Schema):
    """It parses applications into facts, and gives the model's inputs among those."""

    def __getstate__(self) -> dict[str, Any]:
        """A saved pipeline holds the formulas' texts, and not what they were linked into."""
        return {member.name: getattr(self, member.name) for member in fields(self)}

    @cached_property
    def _facts(self) -> FactSchema:
        return Layout(Scope(self), ()).schema

    @cached_property
    def sent_fields(self) -> tuple[Field, ...]:
        return self._facts.sent_fields

    @cached_property
    def lists(self) -> tuple[ListSchema, ...]:
        return self._facts.lists

    def parse_blocks(
        self,
        blocks: Iterable[Block],
        extra: Sequence[str] = (),
        *,
        interface: Interface = Interface.PYTHON,
    ) -> Iterator[tuple[Block, Applications]]:
        for block, applications in self._facts.parse_blocks(blocks, extra, interface=interface):
            yield block, self._only_inputs(applications)

    def parse_one(self, application: object) -> Applications:
        return self._only_inputs(self._facts.parse_one(application))

    def example(self) -> Inputs:
        return self._facts.example()

    def _only_inputs(self, applications: Applications) -> Applications:
        return applications._replace(X=np.ascontiguousarray(applications.X[:, : len(self.fields)]))
