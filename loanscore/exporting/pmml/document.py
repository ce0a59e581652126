"""The whole PMML file."""

from xml.etree.ElementTree import tostring

from loanscore.errors import InvalidSetting
from loanscore.exporting.card import Card
from loanscore.exporting.pmml.elements import tag
from loanscore.exporting.pmml.fields import data_dictionary
from loanscore.exporting.pmml.scorecard import scorecard
from loanscore.exporting.pmml.trees import mining_model
from loanscore.exporting.unpacked import Unpacked


def as_pmml(model: Unpacked, card: Card | None) -> bytes:
    """The document for a card, or else for the model's trees."""
    if any(field.name == "probability" for field in model.inputs):
        raise InvalidSetting("An input is named probability, as PMML's output is. Rename it.")
    header = tag("Header", tag("Application", name="loanscore"), description=model.title)
    body = scorecard(model, card) if card else mining_model(model)
    document = tag(
        "PMML",
        header,
        data_dictionary(model),
        body,
        xmlns="http://www.dmg.org/PMML-4_4",
        version="4.4",
    )
    return bytes(tostring(document, "utf-8", xml_declaration=True))
