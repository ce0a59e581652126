"""What an approver is shown. It is gathered once, and kept in a file named by its checksum."""

import hashlib
import html
import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pydantic_core import to_json
from typing_extensions import TypedDict

from loanscore.deciding.decider import Decider
from loanscore.errors import DamagedVersion, LoanscoreError, NotFound
from loanscore.files import hand_over
from loanscore.messages import Interface, worded
from loanscore.offline.backtest import Backtest
from loanscore.registry.deployment import Deployment
from loanscore.registry.differences import Difference, differences, settings_of
from loanscore.registry.manifest import read_manifest, verified
from loanscore.registry.planning import Plan
from loanscore.registry.protected_inputs import recorded, scored_without_leave
from loanscore.registry.registry import Promotions, Registry
from loanscore.registry.storage import description_of, load_version
from loanscore.strategy.strategy import Strategy
from loanscore.version.version import Version

Backtester = Callable[[Decider, Decider], Backtest]
"""It runs the live and the proposed decider on past applications, or raises to say why not."""

_LIST_OF_WORRIES = re.compile(r"What to worry about</h\d>\s*<ul>(.*?)</ul>", re.DOTALL)
_ITEM = re.compile(r"<li>(.*?)</li>", re.DOTALL)
_NO_WORRY = "None of the checks raised a concern."


class Evidence(TypedDict):
    differences: list[Difference]
    backtest: Backtest | None
    why_no_backtest: str | None
    worries: list[str]
    undescribed: list[str]
    notes: list[str]
    """What the change means for callers, and what its proposer has confirmed."""


def no_evidence() -> Evidence:
    """The evidence of a proposal that changes no decision."""
    return Evidence(
        differences=[],
        backtest=None,
        why_no_backtest="No decision would change.",
        worries=[],
        undescribed=[],
        notes=[],
    )


def evidence_for(
    registry: Registry, current: Promotions, plan: Plan, backtester: Backtester | None
) -> Evidence:
    live = current.live
    backtest, why_no_backtest = None, None
    if not live:
        why_no_backtest = "Nothing is live to compare it with."
    elif not backtester:
        why_no_backtest = "It was proposed from Python, with no log."
    else:
        try:
            live_decider = _decider(live, load_version(registry.folder(live.version)))
            backtest = backtester(live_decider, _decider(plan.deployment, plan.version))
        except LoanscoreError as error:
            # It must stay possible to replace a damaged version, also while the log is down.
            why_no_backtest = str(error)
    changes = differences(_settings(registry, live), _settings(registry, plan.deployment))
    if current.test:
        changes.append(Difference(what=f"test {current.test.id}", live="running", proposed="ended"))
    return Evidence(
        differences=changes,
        backtest=backtest,
        why_no_backtest=why_no_backtest,
        worries=[*_protected(registry, plan.version), *_worries(registry, plan.version.name)],
        undescribed=plan.version.summary.undescribed,
        notes=[
            *(
                f"Confirmed despite this: {worded(one, Interface.CONSOLE_FORM)}"
                for one in plan.confirmed
            ),
            *plan.notes,
        ],
    )


def _decider(deployment: Deployment, version: Version) -> Decider:
    return Decider(version, model=deployment.model, strategy=deployment.strategy)


def _settings(registry: Registry, deployment: Deployment | None) -> dict[str, Any]:
    if not deployment:
        return {}
    strategy = deployment.strategy
    if not strategy and (description := description_of(registry, deployment)):
        strategy = Strategy(description.cutoffs[deployment.model])
    return settings_of(deployment.version, deployment.model, strategy)


def _protected(registry: Registry, version: Version) -> list[str]:
    """The inputs that were found to be protected after the report was written."""
    scored = scored_without_leave(recorded(registry), version.summary)
    return [f"It scores {name}, which is protected. {why}" for name, why in scored.items()]


def _worries(registry: Registry, version: str) -> list[str]:
    """The report's own list. Only the report has it, in the versions of every release."""
    try:
        folder = registry.folder(version)
        if recalibration := read_manifest(folder)["record"].get("recalibration"):
            parent = recalibration["of_version"]
            preface = f"It is {parent}, recalibrated. Any further worries are that version's."
            return [preface, *_worries(registry, parent)]
        listed = _LIST_OF_WORRIES.search(verified(folder, "report.html").decode())
    except (DamagedVersion, NotFound):
        listed = None
    if not listed:
        return [f"The report of {version} cannot be read, so its worries are unknown."]
    worries = [html.unescape(item).strip() for item in _ITEM.findall(listed[1])]
    return [worry for worry in worries if worry != _NO_WORRY]


def checksum_of_evidence(evidence: Evidence) -> str:
    return hashlib.sha256(_as_stored(evidence)).hexdigest()


def _as_stored(evidence: Evidence) -> bytes:
    return to_json(evidence, indent=1, inf_nan_mode="null")


def keep_evidence(registry: Registry, evidence: Evidence) -> None:
    _write(registry, checksum_of_evidence(evidence), _as_stored(evidence))


def stored_evidence(registry: Registry, checksum: str) -> Evidence | None:
    """None if the file is missing or damaged."""
    content = _sound_content(registry, checksum)
    return json.loads(content) if content else None


def copy_evidence(source: Registry, target: Registry) -> list[str]:
    """Copy what the target lacks or has only damaged, and return a fault for what neither has."""
    faults = []
    for path in source.evidence.glob("*.json"):
        if _sound_content(target, path.stem):
            continue
        if content := _sound_content(source, path.stem):
            _write(target, path.stem, content)
        else:
            faults.append(f"{path} is damaged, and was not copied.")
    return faults


def _sound_content(registry: Registry, checksum: str) -> bytes | None:
    with suppress(OSError):
        content = (registry.evidence / f"{checksum}.json").read_bytes()
        if hashlib.sha256(content).hexdigest() == checksum:
            return content
    return None


def _write(registry: Registry, checksum: str, content: bytes) -> None:
    registry.evidence.mkdir(exist_ok=True)
    hand_over(registry.evidence, registry.owned)
    with registry.replacing(registry.evidence / f"{checksum}.json") as file:
        file.write(content)
