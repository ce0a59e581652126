"""What `train` and `audit` print for a person."""

from pathlib import Path
from typing import TYPE_CHECKING

from loanscore_app.cli.output import say, table

if TYPE_CHECKING:
    from loanscore.registry.summary import AuditSummary
    from loanscore.registry.version import Version


def show_audit(summary: "AuditSummary") -> None:
    for title, findings in (
        ("Withheld", [(f.kind, f.why, f.column) for f in summary.withheld]),
        ("Used despite a finding", [(f.kind, f.why, f.column) for f in summary.overridden]),
        ("Warnings", [("warning", w.why, w.column) for w in summary.warnings]),
    ):
        alike: dict[tuple[str, str], list[str]] = {}
        for kind, why, column in findings:
            alike.setdefault((kind, why), []).append(column)
        if alike:
            rows = [("\n".join(names), kind, why) for (kind, why), names in sorted(alike.items())]
            table(title, ("Column", "Kind", "Why"), rows, texts=3)
    for dropped in summary.dropped_rows:
        say(f"\n{dropped.count:,} rows are left out. {dropped.why}")


def show_trained(version: "Version", folder: Path) -> None:
    summary, champion = version.summary, version.champion
    show_audit(summary)
    table(
        f"On {summary.test_rows:,} test rows, of which {summary.test_default_rate:.1%} defaulted "
        f"and {summary.referred_share:.1%} would be referred (* is the champion)",
        ("Model", "AUC", "KS", "Brier", "Accuracy", "Precision", "Recall", "F1"),
        [
            (
                name + " *" * (name == champion),
                *map(
                    "{:.3f}".format, (m.auc, m.ks, m.brier, m.accuracy, m.precision, m.recall, m.f1)
                ),
            )
            for name, m in summary.models.items()
        ],
    )
    cutoff = summary.models[champion].cutoff
    advice = "; it is a stand-in, so choose yours with --cutoff" * (summary.cutoff_rule == "ks")
    table(
        f"Cutoffs, out of fold (* is in force{advice})",
        ("Cutoff", "Approved", "Bad rate"),
        [
            (
                f"{choice.cutoff:.3f}" + " *" * (choice.cutoff == cutoff),
                f"{choice.approval_rate:.1%}",
                f"{choice.bad_rate:.1%}",
            )
            for choice in summary.cutoff_choices
        ],
    )
    say(f"\nSaved version {version.name}. Its report: {folder / 'report.html'}")
