"""`recalibrate` and `alternatives`."""

import shlex
import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from loanscore.errors import UnusableData
from loanscore.messages import Interface
from loanscore_app.cli import log
from loanscore_app.cli import options as o
from loanscore_app.cli.output import note_left_out, progress, say, say_json, table
from loanscore_app.cli.training import inheritable, settings_from

if TYPE_CHECKING:
    from loanscore_training.evaluation.alternatives import Alternatives, Candidate


@o.shared_options
def recalibrate(
    reading: o.Reading,
    loans: Annotated[Path | None, Argument(metavar="[TABLE]", help="[default: the log]")] = None,
    target: Annotated[str | None, Option(metavar="COL", help="[default: as in training]")] = None,
    weight: Annotated[str | None, Option(metavar="COL", help="[default: as in training]")] = None,
    months: Annotated[str | None, Option(metavar="COL", help="[default: as in training]")] = None,
    base_rate: Annotated[float | None, Option(help="The true default rate of a sample.")] = None,
    complete: Annotated[
        bool, Option("--complete", help="The table is no sample, whatever training's was.")
    ] = False,
    version: Annotated[str | None, Option(help="A version other than the live one.")] = None,
    since: log.Since = None,
    models: o.Models = o.DEFAULT_MODELS,
    json: o.Json = False,
) -> None:
    """Make a new version whose probabilities fit recent outcomes. The ranking is kept."""
    from loanscore.deciding.decider import Decider
    from loanscore.registry.loading import load_from_registry
    from loanscore.registry.registry import Registry
    from loanscore_app.log.ids import DAY, now
    from loanscore_app.log.lookup import between
    from loanscore_app.log.past import past_in_log
    from loanscore_app.monitoring.mature_loans import WINDOW_DAYS
    from loanscore_app.settings import service_settings
    from loanscore_training.data.logged import LoggedLoans
    from loanscore_training.data.sources import read_loans
    from loanscore_training.evaluation.known_outcomes import read_outcomes, require_whole_book
    from loanscore_training.evaluation.recent_loans import RecentLoans
    from loanscore_training.recalibration import recalibrated, save_recalibrated
    from loanscore_training.report.recalibrated import described

    old = load_from_registry(models, name=version).version
    if loans:
        sheet = read_loans(loans, replace(reading.options(), expected=tuple(old.schema.names)))
        note_left_out(sheet)
        if isinstance(sheet, LoggedLoans):
            sheet.require_outcomes()
        told = {"target": target, "weight": weight, "months": months, "base_rate": base_rate}
        parsed = old.schema.parse(sheet, interface=Interface.COMMAND)
        known = read_outcomes([old], sheet, **told)
        if not complete:
            require_whole_book(old, sheet, known, **told)
        if unread := [row for row in sorted(parsed.errors) if known.outcome_weight[row]]:
            raise UnusableData(
                f"{len(unread):,} loans cannot be read. The first is at {sheet.place(unread[0])}: "
                f"{parsed.errors[unread[0]]}"
            )
        recent = RecentLoans(parsed.X[~parsed.failed], known.take(~parsed.failed), sheet.source)
    else:
        # Younger loans are left out: their defaults are known sooner than their repayments.
        days = service_settings().horizon(old.summary.horizon_days)
        until, decider = now() - int(days * DAY), Decider(old)
        start = log.span(since, None)[0] if since else until - WINDOW_DAYS * DAY
        with log.opened(models) as database:
            past = past_in_log(database, between(database, start, until), decider, decider)
            log.note_own(database, "recalibrate", what=old.name, count=len(past.known.y))
        source = f"the log (decisions {days:g} days old or more)"
        recent = RecentLoans(past.for_live, past.known, source)
    new = recalibrated(old, recent)
    folder = save_recalibrated(new, old, recent, Registry(models))
    done = new.summary.recalibration
    assert done
    if json:
        return say_json({**new.metrics(), **asdict(done), "path": str(folder.resolve())})
    return say(
        f"{described(done)}\nSaved version {new.name}. The cutoff is unchanged, so approvals will "
        f"change. Next: loanscore compare {old.name} {new.name} TABLE"
    )


@o.shared_options
def alternatives(
    loans: o.Table,
    data: o.Data,
    reading: o.Reading,
    max_auc_loss: Annotated[float, Option(min=0, max=0.5, help="The most AUC to give up.")] = 0.03,
    approval_rate: Annotated[
        float | None, Option(help="Compare at this one. [default: the share of good loans]")
    ] = None,
    test: o.Test = None,
    fresh: o.Fresh = False,
    config: o.Config = None,
    models: o.Models = o.DEFAULT_MODELS,
    json: o.Json = False,
) -> None:
    """Search for a less discriminatory model, by dropping inputs and changing the model."""
    settings = settings_from(config, data, reading, approval_rate=approval_rate)

    from loanscore_training.data.book import open_book
    from loanscore_training.data.sources import read_sources
    from loanscore_training.evaluation.alternatives import alternatives as search
    from loanscore_training.inheritance import inherit

    sources = read_sources(settings, loans, test)
    settings = inherit(settings, inheritable(models, fresh), sources.loans)[0]
    found = search(open_book(sources.loans, settings, sources.test), max_auc_loss, progress())
    command = _command(found.chosen) if found.chosen else None
    if json:
        say_json(asdict(found) | {"command": command})
    else:
        _show(found, command)


def _command(chosen: "Candidate") -> str:
    """This command's own arguments, as `train` takes them."""
    words, kept = iter(sys.argv[2:]), []
    for word in words:
        if word in ("--max-auc-loss", "--use-protected"):
            next(words)
        elif not word.startswith(("--json", "--max-auc-loss=", "--use-protected=")):
            kept.append(word)
    dropped = [
        w for name in chosen.dropped if name not in chosen.ratios for w in ("--exclude", name)
    ]
    return shlex.join(["loanscore", "train", *kept, *dropped, "--champion", chosen.model])


def _show(found: "Alternatives", command: str | None) -> None:
    def show(title: str, candidates: list["Candidate"]) -> None:
        rows = [
            (
                one.model,
                ", ".join(one.dropped),
                *map("{:.3f}".format, (one.auc, *one.ratios.values())),
            )
            for one in candidates
        ]
        table(title, ("Model", "Without", "AUC", *candidates[0].ratios), rows, texts=2)

    show(
        f"AUC and impact ratios, out of fold, approving {found.approval_rate:.0%}", found.candidates
    )
    if not (tested := found.confirmation):
        return say("\nNone is clearly less discriminatory within --max-auc-loss.")
    show(
        f"The choice, on {tested.rows:,} rows that the search never saw",
        [tested.present, tested.chosen],
    )
    verdict = "confirm" if tested.confirmed else "cannot confirm"
    return say(f"\nThose rows {verdict} that it is less discriminatory. To train it:\n{command}")
