"""Give the lender a config file to edit, with a reason's wording for every input."""

from codecs import BOM_UTF16_LE
from dataclasses import replace

import tomli_w

from loanscore.config import read_config
from loanscore.errors import InvalidSetting
from loanscore.names import match_names
from loanscore.registry.registry import Registry
from loanscore.schema.fields import Field
from loanscore.schema.schema import Schema
from loanscore.version.wording import default_wording

_PREAMBLE = """\
# The service and `loanscore score` follow [notice] and [reasons] as soon as this file is saved.
# In a sentence under [reasons], {value} stands for the applicant's own value.
# The cutoff and rules belong in a strategy, and training's settings in a file for `train --config`.
#
# [notice]                       # a decline's letter is a draft until it has these
# creditor = "Your legal name"
# address = "Your street\\nYour city, state and ZIP code"
# agency = "The name and address of the federal agency that oversees you"
# currency = "$"                 # this and offer_days are needed only for offers
# offer_days = 30
# bureau.name = "Your bureau"    # if you use none, write only: bureau = false
# bureau.address = "Its address"
# bureau.telephone = "Its toll-free number"
# addressee.name = "full_name"   # fields that callers send with an application
# addressee.address = ["street", ["city", "state", "zip"]]
#
# [reasons.obligations]          # one reason for several inputs
# inputs = ["debt_to_income", "payment_to_income"]
# high = "Excessive obligations in relation to income"
"""
_ABOUT_A_DERIVED_INPUT = (
    "# This input is derived. To change a sentence, remove its # and edit it.\n"
)


def offer_config(registry: Registry, schema: Schema) -> None:
    """Write the file, or add to it the inputs that it lacks. Nothing in it is ever changed."""
    path = registry.config_file
    with registry.lock():
        text = _PREAMBLE.encode()
        already_worded = {}
        if path.exists():
            try:
                reasons = read_config(path).get("reasons", {})
            except InvalidSetting:
                # The file is being edited. The service says what is wrong with it.
                return
            already_worded = match_names(schema.names, reasons)
            text = path.read_bytes()
        # UTF-8 cannot be added to a file that was saved as UTF-16.
        if text.startswith(BOM_UTF16_LE):
            return

        entries = [
            _entry(field, schema)
            for field in schema.fields
            if field.name not in already_worded and field.name != schema.loan_date
        ]
        if entries:
            with registry.replacing(path) as file:
                file.write(text + b"\n" + "\n".join(entries).encode())


def _entry(field: Field, schema: Schema) -> str:
    """An input's table under [reasons].

    A derived input's sentences are comments, since a retraining may give it another label.
    """
    if field.name not in schema.derived:
        return tomli_w.dumps({"reasons": {field.name: _stock_sentences(field)}})
    heading = tomli_w.dumps({"reasons": {field.name: {}}})
    sentences = tomli_w.dumps(default_wording(field).sentences())
    comments = [f"# {line}\n" for line in sentences.split("\n") if line]
    return heading + _ABOUT_A_DERIVED_INPUT + "".join(comments)


def _stock_sentences(field: Field) -> dict[str, str]:
    """A field's sentences without the lender's label, so that they are known as unedited."""
    unlabelled = replace(field, wording=replace(field.wording, label=""))
    return default_wording(unlabelled).sentences()
