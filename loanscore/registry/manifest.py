"""A version's manifest and checksums, which can be read without loading its models."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

from loanscore.errors import DamagedVersion

FORMAT = 3
"""Each adds members to the one before, whose absence keeps a version answering as it did."""
FORMAT_OF_ONE_TABLE = 2
"""Only derived inputs and lists need format 3, which an earlier release must refuse."""
MANIFEST = "version.json"
CHECKSUMS = "SHA256SUMS"


def is_version(folder: Path) -> bool:
    try:
        return (folder / MANIFEST).exists() or (folder / CHECKSUMS).exists()
    except PermissionError:
        return True  # Reading it will say whose it is.


def read_manifest(folder: Path) -> dict[str, Any]:
    manifest: dict[str, Any] = json.loads(verified(folder, MANIFEST))
    if manifest.get("format") not in range(1, FORMAT + 1):
        raise DamagedVersion(
            f"Version {folder.name} has format {manifest.get('format')}, and this release reads "
            f"formats up to {FORMAT}. Upgrade loanscore."
        )
    return manifest


def verify_all(folder: Path) -> bytes:
    """Check every file that scoring needs. Returns the manifest."""
    manifest = verified(folder, MANIFEST)
    for name in set(re.findall(rb'"file": "(\w+\.npy)"', manifest)):
        verified(folder, name.decode())
    return manifest


def checksums(folder: Path) -> dict[str, str]:
    """The SHA-256 of each of a version's files, by the file's name."""
    lines = (folder / CHECKSUMS).read_text(errors="replace").splitlines()
    return {name: checksum for checksum, _, name in (line.partition("  ") for line in lines)}


def verified(folder: Path, name: str) -> bytes:
    """The content of one of a version's files, if its checksum holds."""
    try:
        expected = checksums(folder).get(name)
        content = (folder / name).read_bytes()
        if hashlib.sha256(content).hexdigest() == expected:
            return content
        cause = f"{name} does not match its checksum"
    except PermissionError:
        raise DamagedVersion(
            f"Version {folder.name} is private to the user who trained it. Run as that user."
        ) from None
    except OSError as error:
        cause = f"{Path(error.filename or name).name}: {error.strerror}"
    raise DamagedVersion(
        f"Version {folder.name} is damaged: {cause}. Restore it from a backup, or train again."
    )
