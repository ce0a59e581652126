"""Say in words what stood between an application and its approval, other than its score.

These sentences are for the lender's own people. An applicant is given reasons, and not these.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NotRequired

from typing_extensions import TypedDict

from loanscore.deciding.answers import Record
from loanscore.deciding.decider import Decider
from loanscore.deciding.field_labels import labels_of
from loanscore.schema.applications import Applications, Inputs
from loanscore.schema.schema import Schema
from loanscore.strategy.rulebook import Rulebook
from loanscore.strategy.strategy import OVER_LIMIT, Strategy
from loanscore.values.numbers import is_blank
from loanscore.version.screen import WarningCode

_WARNINGS: dict[WarningCode, tuple[str, str]] = {
    "missing": ("Empty value", "has no value"),
    "new_category": ("Unusual value", "is a new category"),
    "out_of_range": ("Unusual value", "is out of range"),
    "excluded_segment": ("Unusual value", "marks an excluded segment"),
}
"""The topic of each kind of warning, and what it says of an input."""


class Cause(TypedDict):
    topic: str
    """A few words by which like causes are counted, such as `Rule R01` or `Review band`."""
    text: str
    fields: list[str]
    """The fields and lists that it concerns."""
    is_obstacle: bool
    """It is false for a warning that would not have kept the application from an approval."""
    when: NotRequired[str]
    """A rule's formula."""


@dataclass(frozen=True)
class Causes:
    """Words the answers of one strategy. With no decider, it knows fields only by their names."""

    strategy: Strategy
    rulebook: Rulebook | None = None
    labels: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def under(cls, decider: Decider) -> "Causes":
        return cls(decider.strategy, decider.judge.rulebook, labels_of(decider.schema))

    def of(self, answer: Record, inputs: Inputs) -> list[Cause]:
        causes = []
        if held := answer.get("held"):
            causes.append(_obstacle("Earlier decision", held["text"]))
        causes += [self._fired(code, answer) for code in answer.get("rules", ())]
        causes += [self._undecided(code, answer, inputs) for code in answer.get("undecided", ())]
        causes += self._review_band(answer)
        causes += self._warnings(answer)
        return sorted(causes, key=lambda cause: not cause["is_obstacle"])

    def about_later_records(self, schema: Schema, application: Applications) -> Iterator[Cause]:
        for one in schema.lists:
            if later := application.lists[one.name].left_out.later:
                text = (
                    f"{self.labels[one.name]}: {later:,} of its records did not count, since a "
                    f"record must be from before the application ({self.labels[str(one.as_of)]})."
                )
                yield Cause(topic="Later records", text=text, fields=[one.name], is_obstacle=False)

    def _fired(self, code: str, answer: Record) -> Cause:
        fields = self._fields_behind(code, answer)
        if code == OVER_LIMIT:
            return _obstacle("Over the limit", "The amount is over its grade's limit.", fields)
        return self._about_a_rule(code, f"Rule {code}", "applies", fields)

    def _undecided(self, code: str, answer: Record, inputs: Inputs) -> Cause:
        fields = self._fields_behind(code, answer)
        empty = [name for name in fields if name in inputs and _is_empty(inputs[name])]
        if empty:
            verb = "has" if len(empty) == 1 else "have"
            why = f"{self._listed(empty, 'and')} {verb} no value"
        elif fields:
            why = f"{self._listed(fields, 'or')} gave it no value to go by"
        else:
            why = "a field that it needs has no value"
        finding = f"could not be checked, because {why}"
        if code == OVER_LIMIT:
            return _obstacle("Unchecked rule", f"Its grade's limit {finding}.", empty or fields)
        return self._about_a_rule(code, "Unchecked rule", finding, empty or fields)

    def _about_a_rule(self, code: str, topic: str, finding: str, fields: list[str]) -> Cause:
        rule = next((rule for rule in self.strategy.rules if rule.code == code), None)
        if not rule:
            return _obstacle(topic, f"Rule {code} {finding}.", fields)
        final = " It is final." if rule.final else ""
        text = f"Rule {code}, “{rule.text.rstrip('.')}”, {finding}.{final}"
        return _obstacle(topic, text, fields) | {"when": rule.when}

    def _fields_behind(self, code: str, answer: Record) -> list[str]:
        if not self.rulebook:
            return []
        if code == OVER_LIMIT:
            return self.rulebook.fields_of_limit(answer.get("grade"))
        return self.rulebook.fields_behind()[code]

    def _review_band(self, answer: Record) -> Iterator[Cause]:
        low, high = self.strategy.approves_below, self.strategy.cutoff
        if answer["decision"] == "refer" and low <= answer["probability"] < high:
            text = (
                "Its probability of default is in the review band, which runs from "
                f"{100 * low:.4g}% up to the cutoff of {100 * high:.4g}%."
            )
            yield _obstacle("Review band", text)

    def _warnings(self, answer: Record) -> Iterator[Cause]:
        """Inputs that have the same warning are named together."""
        alike = defaultdict(list)
        for warning in answer["warnings"]:
            alike[warning["code"], warning.get("refer")].append(warning["feature"])
        for (code, why_it_refers), fields in alike.items():
            topic, finding = _WARNINGS[code]
            each = ": each" if len(fields) > 1 else ""
            text = f"{self._listed(fields, 'and')}{each} {finding}. {why_it_refers or ''}".strip()
            yield Cause(topic=topic, text=text, fields=fields, is_obstacle=bool(why_it_refers))

    def _listed(self, names: Sequence[str], conjunction: str) -> str:
        *others, last = [self.labels.get(name, name) for name in names]
        return f"{', '.join(others)} {conjunction} {last}" if others else last


def _obstacle(topic: str, text: str, fields: Sequence[str] = ()) -> Cause:
    return Cause(topic=topic, text=text, fields=list(fields), is_obstacle=True)


def _is_empty(value: object) -> bool:
    return value is None or (isinstance(value, str) and is_blank(value))
