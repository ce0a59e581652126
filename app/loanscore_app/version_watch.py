"""Notice when the live version's files are damaged.

Serving is from memory, so damage changes no answer. But the next worker to start could not load it.
"""

from pathlib import Path

from loanscore.errors import DamagedVersion
from loanscore.registry.manifest import verify_all
from loanscore_app.process_log import logger


class VersionWatch:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.damage: str | None = None
        """What has happened to the files since they were first looked at."""
        self._first_manifest: bytes | None = None
        self._stamps: list[tuple[int, int]] | None = None
        self._has_looked = False

    def look(self) -> None:
        """Verify the files again, unless none has been touched since the last look."""
        stamps = self._stamps_of_files()
        if self._has_looked and stamps == self._stamps:
            return
        damage = self._verify()
        if damage and damage != self.damage:
            logger.error(damage)
        self.damage = damage
        self._stamps = stamps
        self._has_looked = True

    def _stamps_of_files(self) -> list[tuple[int, int]] | None:
        try:
            statuses = [path.stat() for path in sorted(self.folder.iterdir())]
        except OSError:
            return None
        return [(status.st_ino, status.st_ctime_ns) for status in statuses]

    def _verify(self) -> str | None:
        try:
            manifest = verify_all(self.folder)
        except DamagedVersion as error:
            return str(error)
        self._first_manifest = self._first_manifest or manifest
        if manifest != self._first_manifest:
            return f"The files of version {self.folder.name} are no longer those that were loaded."
        return None
