"""A version on disk: JSON and plain arrays under checksums. Loading it runs no stored code."""

import hashlib
import io
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from loanscore.arrays import Array, freeze
from loanscore.errors import DamagedVersion, NotFound
from loanscore.files import checksum_of, draft_folder, hand_over, sync
from loanscore.formulas.derived_inputs import with_derived_inputs
from loanscore.lifetime.curve import LifeCurve
from loanscore.lifetime.economy import Economy
from loanscore.registry.deployment import Deployment
from loanscore.registry.manifest import (
    CHECKSUMS,
    FORMAT,
    FORMAT_OF_ONE_TABLE,
    MANIFEST,
    read_manifest,
    verified,
)
from loanscore.registry.registry import Registry
from loanscore.schema.schema import Schema
from loanscore.scoring.calibration import Calibration
from loanscore.scoring.encoding import Encoding
from loanscore.scoring.model import Model
from loanscore.scoring.neighbours import Neighbours
from loanscore.scoring.scorer import WeightedSum
from loanscore.scoring.trees import Trees
from loanscore.version.baseline import Baseline
from loanscore.version.profiles import InputProfile
from loanscore.version.scale import Scale
from loanscore.version.screen import Segment
from loanscore.version.summary import TrainingSummary
from loanscore.version.version import Version
from loanscore.version.wording import Wording

_KINDS: dict[str, Any] = {
    "model": Model,
    "encoding": Encoding,
    "calibration": Calibration,
    "trees": Trees,
    "neighbours": Neighbours,
    "sum": WeightedSum,
    "baseline": Baseline,
}
"""The only classes that a manifest can name, so that loading one runs no other code."""
_KIND_OF = {kind: name for name, kind in _KINDS.items()}
_PROFILES: TypeAdapter[Any] = TypeAdapter(Mapping[str, InputProfile] | None)
_LIFE_CURVE: TypeAdapter[LifeCurve | None] = TypeAdapter(LifeCurve | None)
_ECONOMY: TypeAdapter[Economy | None] = TypeAdapter(Economy | None)
_SUMMARY = TypeAdapter(TrainingSummary)


@dataclass(frozen=True, kw_only=True)
class Description:
    """What a version's manifest says, which can be read without loading any of its arrays."""

    schema: Schema
    cutoffs: dict[str, float]
    wording: dict[str, Wording]
    summary: TrainingSummary


def save_version(version: Version, registry: Registry, extras: Callable[[Path], None]) -> Path:
    """Write a version whole or not at all. `extras` adds files that scoring does not read."""
    with draft_folder(registry.root) as draft:
        manifest = {
            "format": FORMAT if version.schema.derivation else FORMAT_OF_ONE_TABLE,
            "name": version.name,
            "champion": version.champion,
            "record": version.summary.as_json(),
            "schema": version.schema.stored(),
            "policy": {
                "scale": asdict(version.scale),
                "segments": list(map(asdict, version.segments)),
            },
            "wording": {
                name: entry.model_dump(exclude_none=True) for name, entry in version.wording.items()
            },
            "models": {
                name: _pack(model, draft) | {"cutoff": version.cutoffs[name]}
                for name, model in version.models.items()
            },
            "baseline": _pack(version.baseline, draft),
            # This stands beside the baseline, in which 0.2.0 would refuse an unknown member.
            "profiles": _PROFILES.dump_python(version.profiles),
        }
        if version.life_curve:
            manifest["life_curve"] = asdict(version.life_curve)
        if version.economy:
            manifest["economy"] = asdict(version.economy)
        (draft / MANIFEST).write_text(json.dumps(manifest, indent=1, allow_nan=False))
        extras(draft)
        lines = [f"{checksum_of(path)}  {path.name}\n" for path in sorted(draft.iterdir())]
        (draft / CHECKSUMS).write_text("".join(lines))
        return publish(draft, registry, version.name)


def publish(draft: Path, registry: Registry, name: str) -> Path:
    """Make a finished folder private and durable, and only then give it a version's name."""
    for path in [*draft.iterdir(), draft]:
        path.chmod(0o700 if path == draft else 0o600)
        hand_over(path, registry.owned)
        sync(path)
    folder = draft.rename(registry.root / name)
    sync(registry.root)
    return folder


def load_version(folder: Path) -> Version:
    """Read a version into memory, so that nothing which befalls its files can change an answer."""
    manifest = read_manifest(folder)
    arrays: dict[str, Array] = {}

    def array(name: str) -> Array:
        if name not in arrays:
            arrays[name] = np.load(io.BytesIO(verified(folder, name)), allow_pickle=False)
            freeze(arrays[name])
        return arrays[name]

    with _making_sense(folder):
        description = _described(manifest)
        models = {}
        for name, stored in manifest["models"].items():
            members = {member: value for member, value in stored.items() if member != "cutoff"}
            models[name] = _unpack(members, array)
        return Version(
            name=manifest["name"],
            schema=description.schema,
            scale=Scale(**manifest["policy"]["scale"]),
            segments=tuple(Segment(**segment) for segment in manifest["policy"]["segments"]),
            models=models,
            cutoffs=description.cutoffs,
            champion=manifest["champion"],
            baseline=_unpack(manifest["baseline"], array),
            wording=description.wording,
            summary=description.summary,
            profiles=_PROFILES.validate_python(manifest.get("profiles")),
            life_curve=_LIFE_CURVE.validate_python(manifest.get("life_curve")),
            economy=_ECONOMY.validate_python(manifest.get("economy")),
        )


def description_of(registry: Registry, deployment: Deployment | None) -> Description | None:
    """None if the version cannot be read, since it must stay possible to replace a broken one."""
    if not deployment:
        return None
    try:
        folder = registry.folder(deployment.version)
        with _making_sense(folder):
            return _described(read_manifest(folder))
    except (DamagedVersion, NotFound):
        return None


def _described(manifest: dict[str, Any]) -> Description:
    return Description(
        schema=with_derived_inputs(Schema.from_stored(manifest["schema"])),
        cutoffs={name: model["cutoff"] for name, model in manifest["models"].items()},
        wording={name: Wording(**entry) for name, entry in manifest["wording"].items()},
        summary=_SUMMARY.validate_python(manifest["record"]),
    )


@contextmanager
def _making_sense(folder: Path) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, ValueError) as error:
        raise DamagedVersion(
            f"Version {folder.name} is damaged: {MANIFEST} makes no sense ({error!r}). "
            "Restore it from a backup, or train again."
        ) from None


def _pack(value: Any, folder: Path) -> Any:
    """A model or a part of one as JSON. Its arrays are written to files in the folder."""
    if isinstance(value, np.ndarray):
        return {"kind": "array", "file": _save_array(value, folder)}
    if type(value) in _KIND_OF:
        parts = {field.name: _pack(getattr(value, field.name), folder) for field in fields(value)}
        return {"kind": _KIND_OF[type(value)], **parts}
    if isinstance(value, dict):
        return {name: _pack(item, folder) for name, item in value.items()}
    if isinstance(value, tuple):
        return [_pack(item, folder) for item in value]
    return value


def _save_array(array: Array, folder: Path) -> str:
    """A file is named by its content, so models that share an array share its file and memory."""
    buffer = io.BytesIO()
    np.save(buffer, np.ascontiguousarray(array), allow_pickle=False)
    name = f"{hashlib.sha256(buffer.getbuffer()).hexdigest()[:16]}.npy"
    (folder / name).write_bytes(buffer.getbuffer())
    return name


def _unpack(value: Any, array: Callable[[str], Array]) -> Any:
    """Undo `_pack`. `array` reads an array by its file's name."""
    if isinstance(value, list):
        return tuple(_unpack(item, array) for item in value)
    if not isinstance(value, dict):
        return value
    if value.get("kind") == "array":
        return array(value["file"])
    parts = {name: _unpack(item, array) for name, item in value.items() if name != "kind"}
    return _KINDS[value["kind"]](**parts) if "kind" in value else parts
