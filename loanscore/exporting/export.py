"""Write an export, its cases, and the notes that say what it leaves out."""

import io
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from loanscore.deciding.decider import Decider
from loanscore.errors import InvalidSetting, quoted
from loanscore.exporting.card import card_of
from loanscore.exporting.cases import made_up
from loanscore.exporting.notes import notes
from loanscore.exporting.pmml.document import as_pmml
from loanscore.exporting.points import points_table
from loanscore.exporting.sql.query import as_sql
from loanscore.exporting.sql.syntax import Dialect
from loanscore.exporting.unpacked import Unpacked, unpack
from loanscore.files import replacing
from loanscore.schema.fields import CategoryField
from loanscore.tables.formats import CSV

Format = Literal["points", "sql", "onnx", "pmml"]
MOST_NODES = {"points": 1_000_000, "sql": 400_000, "pmml": 1_000_000, "onnx": 5_000_000}
_UNWRITABLE_CHARACTERS = {"sql": r"\x00", "pmml": r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"}


def export(
    decider: Decider,
    form: Format,
    out: Path,
    *,
    dialect: Dialect = "postgresql",
    carry: Sequence[str] = (),
) -> list[Path]:
    """Write a decider's model to `out`, with its cases and notes beside it. Return the paths.

    An export applies no strategy, but its reasons say "high" and "low" as this decider's do.
    `carry` names more columns for the SQL to give back.
    """
    is_scorecard = decider.name == "scorecard"
    if form == "points" and not is_scorecard:
        raise InvalidSetting(f"{decider.name} has no points. Choose sql, onnx or pmml for it.")
    model = unpack(decider, form, MOST_NODES[form])
    _require_writable(model, form)

    gives_reasons = is_scorecard and form != "onnx"
    content = _content(model, form, as_card=gives_reasons, dialect=dialect, carry=carry)
    cases = made_up(model, reasons=gives_reasons, dates_as_days=form == "onnx")
    case_lines = "".join(f"{json.dumps(case)}\n" for case in cases)
    files = {
        out: content,
        Path(f"{out}.cases.jsonl"): case_lines.encode(),
        Path(f"{out}.txt"): notes(model, form, out.name, reasons=gives_reasons).encode(),
    }
    for path, data in files.items():
        with replacing(path) as file:
            file.write(data)
    return list(files)


def _content(
    model: Unpacked, form: Format, *, as_card: bool, dialect: Dialect, carry: Sequence[str]
) -> bytes:
    if form == "onnx":
        # The onnx package is slow to import, so only this format waits for it.
        from loanscore.exporting.onnx_graph import as_onnx

        return as_onnx(model)
    if form == "points":
        csv = io.BytesIO()
        CSV.write([points_table(model, card_of(model))], csv)
        return csv.getvalue()
    card = card_of(model) if as_card else None
    if form == "pmml":
        return as_pmml(model, card)
    return as_sql(model, card, dialect, carry).encode()


def _require_writable(model: Unpacked, form: Format) -> None:
    """Refuse a model whose names or categories hold a character that the format cannot."""
    unwritable = _UNWRITABLE_CHARACTERS.get(form)
    if unwritable is None:
        return
    for field in model.inputs:
        categories = field.categories if isinstance(field, CategoryField) else ()
        for text in (field.name, *categories):
            if re.search(unwritable, text):
                raise InvalidSetting(
                    f"{form} cannot hold the control character in {quoted(text)}, of the input "
                    f"{quoted(field.name)}. Clean the table, and train again."
                )
