"""What `train` and `audit` print for a person."""

from pathlib import Path
from typing import TYPE_CHECKING

from loanscore_app.cli.output import figure, say, table

if TYPE_CHECKING:
    from loanscore.version.summary import AuditSummary
    from loanscore.version.version import Version


def show_audit(summary: "AuditSummary") -> None:
    if summary.inherited:
        say(
            f"Inherited from the live version (--fresh starts anew): {'; '.join(summary.inherited)}"
        )
    for title, kind_heading, findings in (
        ("Withheld", "Kind", [(f.kind, f.why, f.column) for f in summary.withheld]),
        ("Used despite a finding", "Kind", [(f.kind, f.why, f.column) for f in summary.overridden]),
        ("Warnings", "Kind", [("warning", w.why, w.column) for w in summary.warnings]),
        ("Directions", "More of it", [(d.direction, d.why, d.column) for d in summary.directions]),
        (
            "Gaps that refer nobody",
            "Means",
            [("never", g.why, g.column) for g in summary.gaps_that_mean_never],
        ),
    ):
        alike: dict[tuple[str, str], list[str]] = {}
        for kind, why, column in findings:
            alike.setdefault((kind, why), []).append(column)
        if alike:
            rows = [("\n".join(names), kind, why) for (kind, why), names in sorted(alike.items())]
            table(title, ("Column", kind_heading, "Why"), rows, texts=3)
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
    if cost := summary.directions_cost:
        say(
            f"\nWith no directions, boosted trees reach an AUC of {cost.unbound:.3f}, "
            f"beside the champion's {cost.champion:.3f}."
        )
    if gaming := summary.gaming:
        say(
            f"Of {gaming.declines:,} declines, {gaming.by_emptying:.1%} are approved by emptying a "
            f"field, and {gaming.by_worsening:.1%} by adding debt or moving a directed input the "
            "wrong way."
        )
    if rival := summary.benchmark:
        say(
            f"\nAgainst {rival.column}: AUC {rival.champion_auc:.3f} beside {rival.auc:.3f} (p = "
            f"{rival.p_value:.2g}). Approving {rival.approval_rate:.0%}, "
            f"{figure(rival.champion_bad_rate, '.1%')} default beside "
            f"{figure(rival.bad_rate, '.1%')}."
        )
    if everyone := summary.applicants:
        say(
            f"\nOf {everyone.rows:,} applicants, {everyone.approval_rate:.1%} would be approved "
            f"and {everyone.referred_share:.1%} referred. "
            f"{everyone.expected_default_rate:.1%} are expected to default, or "
            f"{everyone.without_inference.expected_default_rate:.1%} without reject "
            f"inference. {everyone.assumption}"
        )
        for kind in everyone.never_lent_to:
            say(f"Referred, as a kind that was not lent to: {kind.column}. {kind.why}")
    cutoff = summary.models[champion].cutoff
    advice = "; it is a stand-in, so choose yours with --cutoff" * summary.cutoff_is_stand_in
    table(
        f"Cutoffs, out of fold (* is this version's own{advice})",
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
