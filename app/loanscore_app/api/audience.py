"""Find out who will read a request's messages. The console says so in its headers."""

from collections.abc import Mapping
from urllib.parse import unquote

from loanscore.messages import Interface

USUAL_BODY_NAME = "The body"
_PAGE_HEADER = b"loanscore-console"
_FILE_NAME_HEADER = b"loanscore-file-name"
_INTERFACE_OF_PAGE = {b"form": Interface.CONSOLE_FORM, b"file": Interface.CONSOLE_FILE}


def interface_of(headers: Mapping[bytes, bytes]) -> Interface:
    """Give the interface for which to word the messages in a request's reply."""
    page = headers.get(_PAGE_HEADER, b"")
    return _INTERFACE_OF_PAGE.get(page, Interface.HTTP)


def body_name(headers: Mapping[bytes, bytes]) -> str:
    """Give what messages call a request's body. The console's users know it by its file's name."""
    if interface_of(headers) is not Interface.CONSOLE_FILE:
        return USUAL_BODY_NAME
    # A header holds only ASCII, so the name is percent-encoded.
    return unquote(headers.get(_FILE_NAME_HEADER, b"")) or "The file"
