"""What a change of the live model would mean to callers, and what it would drop."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from loanscore.errors import DamagedVersion
from loanscore.messages import Message, Phrase
from loanscore.names import name_key, suggestion
from loanscore.registry.declarations import declarations, dropped, live_declarations
from loanscore.registry.deployment import Deployment
from loanscore.registry.registry import Registry
from loanscore.registry.storage import Description, description_of, load_version
from loanscore.schema.id_finder import id_names
from loanscore.schema.schema import Schema
from loanscore.strategy.rulebook import Rulebook
from loanscore.version.version import Version


@dataclass(frozen=True)
class Consequences:
    registry: Registry
    old: Deployment | None
    new: Deployment
    new_version: Version
    is_test: bool = False
    """Whether the new deployment only takes a share, while the old one stays live."""

    def to_confirm(self) -> list[str]:
        """All that the change must be confirmed for. They come together, as one --yes does."""
        sentences: list[str] = []
        if self._new_inputs:
            same_version = self.old and self.old.version == self.new.version
            what = "The strategy" if same_version else f"Version {self.new.version}"
            names = ", ".join(self._new_inputs)
            sentences.append(
                Message(
                    f"{what} needs inputs that the live one does not: {names}. "
                    "Check that each name is spelt right. Callers that omit them would get 422.",
                    Phrase(usual=" Once they send them, add --accept-new-inputs.", in_form=""),
                )
            )
        if self.is_test and self._renamed_id:
            old_id, new_id = self._renamed_id
            sentences.append(
                f"The live version reads an application's id as {old_id}, and this one as "
                f"{new_id}. Once callers send both, add --accept-new-inputs."
            )
        version = self.new_version
        declared = declarations(version.summary.settings, version.wording)
        lost = dropped(live_declarations(self.registry), declared, version.schema.names)
        if lost:
            listed = "; ".join(dict.fromkeys(map(str, lost)))
            sentences.append(
                f"Version {version.name} drops what the live one was told: {listed}. "
                "Train again without --fresh to keep them, or add --yes."
            )
        return sentences

    def notes(self) -> list[str]:
        """What callers must know once the change is made."""
        notes = []
        if self._new_inputs:
            notes.append(f"Callers must now send {', '.join(self._new_inputs)}, or they get 422.")
        if self._renamed_id:
            old_id, new_id = self._renamed_id
            beside_or_not = "as well as" if self.is_test else "not"
            notes.append(
                f"Callers must now send an application's id as {new_id}, {beside_or_not} {old_id}."
            )
        old_strategy = self.old.strategy if self.old else None
        if old_strategy and self.new.strategy and old_strategy.cutoff != self.new.strategy.cutoff:
            old_cutoff, new_cutoff = old_strategy.cutoff, self.new.strategy.cutoff
            if self.is_test:
                notes.append(f"The test's cutoff is {new_cutoff:g}, against {old_cutoff:g}.")
            else:
                notes.append(f"The cutoff goes from {old_cutoff:g} to {new_cutoff:g}.")
        passed_over = self._own_cutoff_if_passed_over()
        if passed_over and not self.is_test:
            command = self.registry.command(f"promote --cutoff {passed_over:g}")
            notes.append(
                f"This version was trained with a cutoff of {passed_over:g}, which is not in "
                f"force. To use it, run: {command}"
            )
        if self.new.strategy and self.new.strategy.ungraded:
            notes.append(self.new.strategy.ungraded)
        return notes

    def _own_cutoff_if_passed_over(self) -> float | None:
        """The cutoff that the lender chose in training a new version, if the old strategy stays."""
        old, new = self.old, self.new
        if not (old and new.strategy) or self.new_version.summary.cutoff_is_stand_in:
            return None
        own_cutoff = self.new_version.cutoffs[new.model]
        keeps_the_strategy = old.version != new.version and old.strategy == new.strategy
        return own_cutoff if keeps_the_strategy and own_cutoff != new.strategy.cutoff else None

    @cached_property
    def _old_description(self) -> Description | None:
        return description_of(self.registry, self.old)

    @cached_property
    def _renamed_id(self) -> tuple[str, str] | None:
        """The old and the new name of an application's id, if the old one is no longer read."""
        schema = self.new_version.schema
        old_id = self._old_description.schema.id_column if self._old_description else None
        if old_id and not id_names([old_id], schema.id_column, schema.names):
            return old_id, schema.id_column or "id"
        return None

    @cached_property
    def _new_inputs(self) -> list[str]:
        """The fields that callers do not send yet, or that they send as another kind of value."""
        if not self._old_description:
            return []
        old_kinds = _kinds_sent(self._old_description.schema)
        already_sent = {name_key(name) for name in (*old_kinds, *self._named_by_old_strategy())}
        old_kind_of = {name_key(name): kind for name, kind in old_kinds.items()}

        schema = self.new_version.schema
        kinds = _kinds_sent(schema)
        new_inputs = []
        for name, kind in kinds.items():
            if name_key(name) not in already_sent:
                new_inputs.append(name)
            elif old_kind_of.get(name_key(name), kind) != kind:
                new_inputs.append(f"{name} (now a {kind})")
        if self.new.strategy:
            known = schema.derivation.lists
            of_records = {f"{one.name}.{name}" for one in known for name in one.names}
            for name in _kinds_sent(Rulebook(self.new.strategy, self.new_version).layout.schema):
                if name not in kinds and name_key(name) not in already_sent:
                    # A formula's field that the model lacks may only be misspelt.
                    hint = "" if name in of_records else suggestion(name, kinds)
                    new_inputs.append(name + hint)
        return new_inputs

    def _named_by_old_strategy(self) -> list[str]:
        if self.old and self.old.strategy and not self.old.strategy.bare:
            with suppress(DamagedVersion):
                version = load_version(self.registry.folder(self.old.version))
                return list(_kinds_sent(Rulebook(self.old.strategy, version).layout.schema))
        return []


def _kinds_sent(schema: Schema) -> dict[str, str]:
    """The kind of each field that callers must send. A record's is named as `list.field`."""
    kinds: dict[str, str] = {field.name: field.kind for field in schema.sent_fields}
    for records in schema.lists:
        kinds[records.name] = "list"
        kinds |= {f"{records.name}.{field.name}": field.kind for field in records.fields}
    return kinds
