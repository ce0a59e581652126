"""What the lender says under `[notice]` in its config file, for the letters that it sends."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints

from loanscore.config import read_config, validated

_MOST_OFFER_DAYS = 3650
_Item = TypeVar("_Item")


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _table_or_false(value: object) -> object:
    """Read `false` as None, and refuse anything else that is not a table."""
    if value is False:
        return None
    if not isinstance(value, dict):
        raise ValueError("must be a table of settings, or false")
    return value


_Text = Annotated[str, StringConstraints(strip_whitespace=True)]
_OneOrMore = Annotated[tuple[_Item, ...], BeforeValidator(_as_list)]
_UnlessFalse = Annotated[_Item | None, BeforeValidator(_table_or_false)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Bureau(_Table):
    """The consumer reporting agency whose reports the lender uses."""

    name: _Text = ""
    address: _Text = ""
    telephone: _Text = ""


class AddresseeFields(_Table):
    """The fields of an application that say who gets its letter."""

    name: _OneOrMore[str] = ()
    """These are joined on one line."""
    address: _OneOrMore[_OneOrMore[str]] = ()
    """The fields of each line."""


class NoticeSettings(_Table):
    """A setting that is empty has not been given. A table that is None was set to `false`."""

    creditor: _Text = ""
    address: _Text = ""
    agency: _Text = ""
    """The name and address of the agency that oversees the creditor."""
    currency: _Text = ""
    offer_days: int | None = Field(default=None, ge=1, le=_MOST_OFFER_DAYS, strict=True)
    """For how many days after its decision an offer can be accepted."""
    bureau: _UnlessFalse[Bureau] = Bureau()
    addressee: _UnlessFalse[AddresseeFields] = AddresseeFields()

    @cached_property
    def addressee_fields(self) -> tuple[str, ...]:
        if self.addressee is None:
            return ()
        lines = (self.addressee.name, *self.addressee.address)
        return tuple(dict.fromkeys(name for line in lines for name in line))


def notice_settings_in(config: Mapping[str, Any], path: Path) -> NoticeSettings:
    """`config` is all that was read from the file at `path`."""
    return validated(NoticeSettings, config.get("notice", {}), f"{path}, notice")


def read_notice_settings(path: Path) -> NoticeSettings:
    return notice_settings_in(read_config(path), path) if path.exists() else NoticeSettings()
