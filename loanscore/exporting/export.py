"""Write an export, its cases, and the notes that say what it leaves out."""

import io
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal

from loanscore.deciding.decider import Decider
from loanscore.errors import InvalidSetting, quoted
from loanscore.exporting.card import card_of, points_table
from loanscore.exporting.cases import CASES, made_up
from loanscore.exporting.pmml import as_pmml
from loanscore.exporting.sql import Dialect, as_sql
from loanscore.exporting.unpacked import Unpacked, unpack
from loanscore.files import replacing
from loanscore.schema.fields import CategoryField, DateField, Field
from loanscore.strategy.strategy import Strategy
from loanscore.tables.writing import write_stream
from loanscore.values.dates import DAYS_IN_MONTH
from loanscore.values.numbers import DAYS_IN
from loanscore.version.version import Version
from loanscore.version.wording import Wording

Format = Literal["points", "sql", "onnx", "pmml"]
MOST_NODES = {"points": 1_000_000, "sql": 400_000, "pmml": 1_000_000, "onnx": 5_000_000}
_DECLINES_NOBODY = Strategy(1 - 1e-16)
"""An export knows no cutoff, so its reasons never depend on one."""
_UNWRITABLE = {"sql": r"\x00", "pmml": r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"}
_USE = {
    "points": "For each input, take the first line that holds, and add up the points, with the "
    "line `always`. A range is over `over`, up to and including `up_to`. Reasons are the up to "
    "four inputs whose lines have one, and fall furthest short of their `usual_points`; those with "
    "one reason are added up.",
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
_REASONS = """\
- The service's second comparison, with approved borrowers, for a decline whose every input is about
  as good as usual. Such an application may have no reason here."""


def export(
    version: Version,
    name: str,
    form: Format,
    out: Path,
    *,
    wording: Mapping[str, Wording],
    dialect: Dialect = "postgresql",
    carry: Sequence[str] = (),
) -> list[Path]:
    """Returns the three files. `carry` are more columns for the SQL to give back."""
    decider = Decider(version, model=name, strategy=_DECLINES_NOBODY, wording=wording)
    is_card = decider.name == "scorecard"
    if form == "points" and not is_card:
        raise InvalidSetting(f"{decider.name} has no points. Choose sql, onnx or pmml for it.")
    model = unpack(decider, form, MOST_NODES[form])
    _require_writable(model, form)
    reasons = is_card and form != "onnx"
    if form == "points":
        write_stream([points_table(model)], table := io.BytesIO(), "csv")
        content = table.getvalue()
    elif form == "onnx":
        from loanscore.exporting.onnx_graph import as_onnx  # It is slow to import.

        content = as_onnx(model)
    else:
        card = card_of(model) if is_card else None
        content = (
            as_pmml(model, card) if form == "pmml" else as_sql(model, card, dialect, carry).encode()
        )
    cases = made_up(model, reasons=reasons, days=form == "onnx")
    files = {
        out: content,
        Path(f"{out}.cases.jsonl"): "".join(f"{json.dumps(case)}\n" for case in cases).encode(),
        Path(f"{out}.txt"): "\n\n".join(_notes(model, form, out, reasons=reasons)).encode() + b"\n",
    }
    for path, written in files.items():
        with replacing(path) as file:
            file.write(written)
    return list(files)


def _require_writable(model: Unpacked, form: Format) -> None:
    for field in model.inputs if form in _UNWRITABLE else ():
        for text in (field.name, *getattr(field, "categories", ())):
            if re.search(_UNWRITABLE[form], text):
                raise InvalidSetting(
                    f"{form} cannot hold the control character in {quoted(text)}, of the input "
                    f"{quoted(field.name)}. Clean the table, and train again."
                )


def _notes(model: Unpacked, form: Format, out: Path, *, reasons: bool) -> Iterator[str]:
    decider = model.decider
    yield f"{out.name} is the model {decider.name} of loanscore version {decider.version.name}."
    yield _USE[form]
    if form == "points":
        scale = decider.version.scale
        yield (
            f"The probability of default is 1 / (1 + {scale.odds:g} * 2 ^ ((points - "
            f"{scale.score:g}) / {scale.doubling:g}))."
        )
    yield (
        f"{out.name}.cases.jsonl has {CASES} made-up applications with the service's own answers. "
        "Many values lie exactly on a split, so read them at full precision. Your probabilities "
        f"should agree to {'1e-6' if form in ('onnx', 'pmml') else '1e-9'}."
    )
    yield "It leaves out:\n" + _LEFT_OUT + f"\n{_REASONS if reasons else '- Reasons.'}"
    yield "Its inputs:\n" + "\n".join(
        f"- {field.name}: {_about(field, model)}" for field in model.inputs
    )


def _about(field: Field, model: Unpacked) -> str:
    if isinstance(field, CategoryField):
        return f"text, such as {json.dumps(field.categories, ensure_ascii=False)[1:-1]}"
    if isinstance(field, DateField):
        counted = f", scored as the days from it to {model.loan_date}, over {DAYS_IN_MONTH}"
        return "a date" + counted * (field.name != model.loan_date)
    words = "".join(f"; for {word!r} send {code:.15g}" for word, code in field.reading.words)
    words += "; under N counts as N - 0.5, and over N as N + 0.5" * (field.reading.unit in DAYS_IN)
    unit = f" in {field.reading.unit}" if field.reading.unit else ""
    return f"a number{unit}, such as {field.example()}{words}"
