"""Copy a registry's files to its backup and back, never a damaged one over a sound one."""

import hashlib
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import jinja2

from loanscore.config import read_config
from loanscore.errors import DamagedVersion, LoanscoreError
from loanscore.files import draft_folder
from loanscore.registry import approvals
from loanscore.registry.evidence import copy_evidence
from loanscore.registry.manifest import checksums, verified, verify_all
from loanscore.registry.registry import Promotions, Registry
from loanscore.registry.storage import publish
from loanscore.tables.reading import read_table
from loanscore.tables.sheet import ReadOptions
from loanscore.version.wording import read_wording
from loanscore_app.log.ids import iso_time, now
from loanscore_app.service.keys import EVER_MADE, Key, Keys, with_endings

_KEYS = "keys.json"
_PROMOTIONS = "registry.json"
_EARLIER = "earlier"
"""The folder in which a backup keeps each copy of the lender's own files that it has replaced."""


@dataclass
class CopiedFiles:
    versions: int = 0
    """How many were copied or mended."""
    written: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    """In a restore: the files that differ from the backup's, and were left as they are."""
    faults: list[str] = field(default_factory=list)


def back_up_files(registry: Registry, backup: Registry, revoked: Mapping[str, int]) -> CopiedFiles:
    """`revoked` has the revocations that the log records."""
    # These are read first, so that every version and strategy that they name is copied too.
    contents = {name: (registry.root / name).read_bytes() for name in _setting_files(registry)}
    damaged = {name for name in contents if not _is_sound(registry, name)}
    copied = copy_versions(registry, backup)
    damage = _damage_in_held_versions(registry, backup)
    copied.faults += [fault for fault in damage if fault not in copied.faults]
    keys = _keys_in(registry)
    if (registry.home.root / EVER_MADE).exists():
        Keys(backup).mark()
    _write_keys(backup, keys or _keys_in(backup), _keys_in(backup), revoked)
    if keys is None:
        copied.faults.append(f"{_KEYS} is damaged, so any earlier copy was kept.")
    for name, content in contents.items():
        path = backup.root / name
        if path.exists() and path.read_bytes() == content:
            continue
        # A file of the lender's own may only be unfinished, so any copy is better than none.
        if name in damaged and (name == _PROMOTIONS or _is_sound(backup, name)):
            copied.faults.append(f"{name} is damaged, so any earlier copy was kept.")
            continue
        if path.exists() and name != _PROMOTIONS:
            _keep_earlier_copy(path)
        with backup.replacing(path) as file:
            file.write(content)
    return copied


def _damage_in_held_versions(registry: Registry, backup: Registry) -> list[str]:
    """Copying passes over a version that the backup has already, and so does not see its damage."""
    faults = []
    for name in sorted(set(registry.names()) & set(backup.names())):
        try:
            verify_all(registry.root / name)
        except DamagedVersion as error:
            faults.append(str(error))
    return faults


def restore_settings(
    backup: Registry, registry: Registry, copied: CopiedFiles, *, overwrite: bool
) -> None:
    """Restore the lender's own files and the promotions, and note that in `copied`."""
    with registry.lock():
        for name in _setting_files(backup):
            path = registry.root / name
            content = (backup.root / name).read_bytes()
            if path.exists() and path.read_bytes() == content:
                continue
            if path.exists() and not _is_sound(backup, name):
                copied.faults.append(f"The backup's {name} is damaged, and was not restored.")
            elif name == _PROMOTIONS and _would_evade_approvals(backup, registry):
                # A plain restore leaves what is live anyway, so nothing has gone wrong then.
                if overwrite or not _readable_promotions(registry).live:
                    copied.faults.append(
                        f"{name} was not restored, since approvals are required. To change what "
                        f"is live, propose that: {registry.command('promote VERSION --key KEY')}"
                    )
            elif _is_sound(registry, name) and not overwrite:
                copied.kept.append(name)
            else:
                with registry.replacing(path) as file:
                    file.write(content)
                copied.written.append(name)
        with suppress(DamagedVersion):
            registry.mark_whether_approvals_are_required(registry.promotions())


def _would_evade_approvals(backup: Registry, registry: Registry) -> bool:
    """Whether the backup's promotions would change what is live with no second person.

    Promotions that are lost may come back, if they too were under the requirement.
    """
    if not _needs_approvals(registry):
        return False
    return _is_sound(registry, _PROMOTIONS) or not _needs_approvals(backup)


def _needs_approvals(registry: Registry) -> bool:
    """What the files that can still be read say."""
    with suppress(DamagedVersion):
        return approvals.are_required(registry, _readable_promotions(registry))
    return False


def _readable_promotions(registry: Registry) -> Promotions:
    with suppress(DamagedVersion):
        return registry.promotions()
    return Promotions()


def restore_keys(
    backup: Registry, home: Registry, revoked: Mapping[str, int], *, overwrite: bool
) -> CopiedFiles:
    """Restore the keys, which all products share."""
    copied = CopiedFiles()
    with home.lock():
        _restore_keys(backup, home, revoked, copied, overwrite=overwrite)
    return copied


def _restore_keys(
    backup: Registry,
    registry: Registry,
    revoked: Mapping[str, int],
    copied: CopiedFiles,
    *,
    overwrite: bool,
) -> None:
    own, backed_up = _keys_in(registry), _keys_in(backup)
    if (backup.root / EVER_MADE).exists():
        Keys(registry).mark()
    if backed_up is None:
        copied.faults.append(f"The backup's {_KEYS} is damaged, and was not restored.")
    if backed_up and (overwrite or not own):
        if _write_keys(registry, backed_up, own, revoked):
            copied.written.append(_KEYS)
    elif own:
        _write_keys(registry, own, backed_up, revoked)
        if {key.digest for key in backed_up or ()} - {key.digest for key in own}:
            copied.kept.append(_KEYS)


def _keys_in(registry: Registry) -> list[Key] | None:
    """None if the file is damaged."""
    try:
        return Keys(registry).stored()
    except DamagedVersion:
        return None


def _write_keys(
    target: Registry,
    keys: list[Key] | None,
    other_copy: list[Key] | None,
    revoked: Mapping[str, int],
) -> bool:
    """Store keys with every revocation that is known. Returns whether that changed the file."""
    times = {digest: iso_time(at) for digest, at in revoked.items()}
    merged = with_endings(keys or [], other_copy or [], times)
    if not merged or merged == _keys_in(target):
        return False
    Keys(target).write(merged)
    return True


def _setting_files(registry: Registry) -> list[str]:
    """The lender's own files, such as its wording and strategies, and last the promotions."""
    own = [path for pattern in ("*.toml", "*.html") for path in registry.root.glob(pattern)]
    paths = [*sorted(own), registry.dictionary_file, registry.promotions_file]
    return [path.name for path in paths if path.is_file()]


def _is_sound(registry: Registry, name: str) -> bool:
    path = registry.root / name
    try:
        content = path.read_bytes()
        if name == _PROMOTIONS:
            registry.promotions()
        elif path == registry.config_file:
            read_wording(path)
        elif path == registry.dictionary_file:
            read_table(path, ReadOptions(as_grid=True, ragged="pad"))
        elif path.suffix == ".toml":
            read_config(path)
        else:
            _require_whole_template(content.decode("utf-8-sig"))
    except (LoanscoreError, OSError, ValueError, jinja2.TemplateError):
        return False
    # A crash or a full disk leaves a file empty.
    return bool(content.strip(b"\0 \t\r\n"))


def _require_whole_template(text: str) -> None:
    jinja2.Environment(autoescape=True).parse(text)
    is_cut_short = "<html" in text.lower() and "</html>" not in text.lower()
    if is_cut_short or "\0" in text:
        raise ValueError("The page is not whole.")


def _keep_earlier_copy(path: Path) -> None:
    """Not all damage shows: a file that is cut short at the end of a line can still be read."""
    folder = path.parent / _EARLIER
    folder.mkdir(mode=0o700, exist_ok=True)
    replaced_at = iso_time(now()).replace(":", "")
    shutil.copy(path, folder / f"{replaced_at}-{path.name}")


def copy_versions(source: Registry, target: Registry) -> CopiedFiles:
    """Copy the versions, strategies and evidence that the target lacks, or has only damaged."""
    copied = CopiedFiles(faults=copy_evidence(source, target))
    for path in source.strategies.glob("*.json"):
        try:
            target.keep(source.strategy(path.stem))
        except DamagedVersion as error:
            copied.faults.append(str(error))
    for name in source.names():
        try:
            copied.versions += _copy_version(source.root / name, target)
        except DamagedVersion as error:
            copied.faults.append(str(error))
    return copied


def _copy_version(folder: Path, target: Registry) -> bool:
    """Returns whether anything was copied. Raises if neither has a version that can score."""
    held = target.root / folder.name
    mended = _mend_files(folder, held, target)
    with suppress(DamagedVersion):
        verify_all(held)
        return mended
    # The target lacks it, or has lost the very checksums by which its files could be mended.
    with draft_folder(target.root) as scratch:
        draft = Path(shutil.copytree(folder, scratch / folder.name))
        verify_all(draft)
        with suppress(FileNotFoundError):
            held.rename(scratch / "damaged")
        publish(draft, target, folder.name)
    return True


def _mend_files(folder: Path, held: Path, target: Registry) -> bool:
    """Replace each damaged file of `held`, such as a report, that `folder` has whole."""
    try:
        expected = checksums(held)
    except OSError:
        return False
    mended = False
    for name in filter(None, (Path(listed).name for listed in expected)):
        with suppress(DamagedVersion):
            verified(held, name)
            continue
        with suppress(OSError):
            content = (folder / name).read_bytes()
            if hashlib.sha256(content).hexdigest() == expected.get(name):
                with target.replacing(held / name) as file:
                    file.write(content)
                mended = True
    return mended
