"""The text that goes with an export: how to use it, what it leaves out, and what it reads."""

import json
from collections.abc import Iterator

from loanscore.exporting.cases import CASES
from loanscore.exporting.unpacked import Unpacked
from loanscore.schema.fields import CategoryField, DateField, Field, NumberField
from loanscore.schema.schema import Schema
from loanscore.values.dates import DAYS_IN_MONTH
from loanscore.values.numbers import DAYS_IN

_TOLERANCE = {"points": "1e-9", "sql": "1e-9", "onnx": "1e-6", "pmml": "1e-6"}
_HOW_TO_USE = {
    "points": "For each input, take the first line that holds, and add up the points, with the "
    "line `always`. A range is over `over`, up to and including `up_to`. Reasons are the up to "
    "four inputs whose lines fall furthest short of their `usual_points`. The shortfalls of inputs "
    "with one sentence, or in one of your groups, are added up. Put the applicant's value in the "
    "place of {value}.",
    "sql": "It is one SELECT over a table or view named `applications`. Dates are DATE columns or "
    "ISO text, and a gap is NULL. Text that is no number, date or listed word stops the query. A "
    "category must be spelt as listed, but for its case and any spaces around it. To get an id "
    "back beside each score, export with --carry.",
    "onnx": "Each input has the shape [N, 1]. A gap is NaN, or empty text. A date is the days "
    "since 1970-01-01. A category must be spelt as listed, or be all in one case, with no spaces "
    "around it.",
    "pmml": "A gap is a missing value. A date is text, as 2024-01-31. Where a scorecard "
    "has under four reasons, some evaluators repeat the last.",
}
_LEFT_OUT = """\
- Parsing. Send plain numbers in the training table's units, not text such as "36 months".
  Nothing is refused here: a misspelt category is scored as an unknown one.
- Referrals. The service refers absurd values, unknown categories, and approvals that rest on a gap.
  Here they are all scored, so check the inputs before you lend on a score.
- The strategy: cutoff, rules, grades, limits and offers.
- The decision log, and monitoring."""
_LEFT_OUT_OF_REASONS = """\
- The service's second comparison, with approved borrowers, for a decline whose every input is about
  as good as usual. Such an application may have no reason here."""
_READY_MADE = """\
The export takes derived inputs ready-made: it reads no list, and works out no formula.
`loanscore score TABLE --derived -o FILE` gives their values for a table. The formulas are:"""
_RULES_OF_REDUCTIONS = """\
- A reduction passes over gaps. With no records, count, sum and any give 0, and the others a gap.
- The service refers an application whose list is unknown. An export would score it."""


def notes(model: Unpacked, form: str, file_name: str, *, reasons: bool) -> str:
    """The notes for the export in `file_name`. `reasons` says whether that export gives any."""
    decider = model.decider
    paragraphs = [
        f"{file_name} is the model {decider.name} of loanscore version {decider.version.name}.",
        _HOW_TO_USE[form],
    ]
    if form == "points":
        scale = decider.version.scale
        paragraphs.append(
            f"The probability of default is 1 / (1 + {scale.odds:g} * 2 ^ ((points - "
            f"{scale.score:g}) / {scale.doubling:g}))."
        )
        share, least, most = decider.factors.trifles
        paragraphs.append(
            f"A shortfall of under {least:g} points is no reason. Nor is one of under {most:g} "
            f"that is also under {share:.0%} of the largest."
        )
    paragraphs.append(
        f"{file_name}.cases.jsonl has {CASES} made-up applications with the service's own answers. "
        "Many values lie exactly on a split, so read them at full precision. Your probabilities "
        f"should agree to {_TOLERANCE[form]}."
    )
    about_reasons = _LEFT_OUT_OF_REASONS if reasons else "- Reasons."
    paragraphs.append("\n".join(["It leaves out:", _LEFT_OUT, about_reasons]))

    schema = decider.version.schema
    inputs = ["Its inputs:"]
    for field in model.inputs:
        mark = " (derived)" if field.name in schema.derived else ""
        inputs.append(f"- {field.name}{mark}: {_about_input(field, model.loan_date)}")
    paragraphs.append("\n".join(inputs))
    if schema.derived:
        paragraphs.append(about_derived_inputs(schema))
    if schema.lists:
        paragraphs.append(
            "\n".join(["To work them out as the service does:", *_list_rules(schema)])
        )
    return "\n\n".join(paragraphs) + "\n"


def about_derived_inputs(schema: Schema) -> str:
    """Say that an export works no formula out, and give each of a version's formulas."""
    formulas = [f"- {name} = {formula}" for name, formula in schema.derivation.formulas]
    return "\n".join([_READY_MADE, *formulas])


def _list_rules(schema: Schema) -> Iterator[str]:
    for one in schema.lists:
        if one.as_of:
            yield (
                f"- In {one.name}, leave out each record whose {one.date} is not before the "
                f"application's {one.as_of}."
            )
            if later_dates := [name for name in one.timed if name != one.date]:
                yield (
                    f"- In {one.name}, {' or '.join(later_dates)} is a gap unless it is before the "
                    f"application's {one.as_of}."
                )
        if one.own_ids:
            yield f"- In {one.name}, leave out the loan's own record."
    yield _RULES_OF_REDUCTIONS


def _about_input(field: Field, loan_date: str) -> str:
    if isinstance(field, CategoryField):
        labels = [json.dumps(label, ensure_ascii=False) for label in field.categories]
        return f"text, such as {', '.join(labels)}"
    if not isinstance(field, DateField):
        return _about_number(field)
    if field.name == loan_date:
        return "a date"
    return f"a date, scored as the days from it to {loan_date}, over {DAYS_IN_MONTH}"


def _about_number(field: NumberField) -> str:
    unit = field.reading.unit
    kind = f"a number in {unit}" if unit else "a number"
    clauses = [f"{kind}, such as {field.example()}"]
    clauses += [f"for {word!r} send {code:.15g}" for word, code in field.reading.words]
    if unit in DAYS_IN:
        clauses.append("under N counts as N - 0.5, and over N as N + 0.5")
    return "; ".join(clauses)
