"""What `train` and `audit` print for a person."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from loanscore_app.cli.output import figure, say, table, wrapped

if TYPE_CHECKING:
    from loanscore.version.audit_summary import AuditSummary
    from loanscore.version.summary import TrainingSummary
    from loanscore.version.version import Version


class _Remark(NamedTuple):
    """One thing that the audit says of a column."""

    column: str
    kind: str
    why: str


def show_audit(summary: "AuditSummary") -> None:
    if summary.inherited:
        inherited = "; ".join(summary.inherited)
        say(f"Inherited from the live version (--fresh starts anew): {inherited}")

    withheld = [_Remark(found.column, found.kind, found.why) for found in summary.withheld]
    _show_remarks("Withheld", withheld)

    overridden = [_Remark(found.column, found.kind, found.why) for found in summary.overridden]
    _show_remarks("Used despite a finding", overridden)

    warnings = [_Remark(warning.column, "warning", warning.why) for warning in summary.warnings]
    _show_remarks("Warnings", warnings)

    # A derived input's name is too long for a table, so its direction stands with its formula.
    directions = [
        _Remark(bound.column, bound.direction, bound.why)
        for bound in summary.directions
        if bound.column not in summary.derived
    ]
    _show_remarks("Directions", directions, kind_heading="More of it")

    gaps = [_Remark(gap.column, "never", gap.why) for gap in summary.gaps_that_mean_never]
    _show_remarks(
        "Inputs in which an empty value is ordinary, and refers nobody", gaps, kind_heading="Means"
    )

    _show_derived(summary)
    for records in summary.lists:
        say(f"\n{wrapped(records.account)}")

    if summary.tape:
        say()
        for line in summary.tape.account:
            say(line)

    for dropped in summary.dropped_rows:
        say(f"\n{dropped.count:,} rows are left out. {dropped.why}")


def _show_derived(summary: "AuditSummary") -> None:
    if summary.derived:
        say("\nDerived inputs")
    directions = {bound.column: bound for bound in summary.directions}
    for name, formula in summary.derived.items():
        say(name)
        say(wrapped(f"= {formula}", indent="    ", hanging="      "))
        if bound := directions.get(name):
            about = f"More of it {bound.direction} the risk. {bound.why}"
            say(wrapped(about, indent="    ", hanging="    "))


def _show_remarks(title: str, remarks: list[_Remark], *, kind_heading: str = "Kind") -> None:
    """Show a table, if there are any remarks. Columns with the same remark stand together."""
    rows = sorted(remarks, key=lambda remark: (remark.kind, remark.why))
    if rows:
        table(title, ("Column", kind_heading, "Why"), rows, texts=3)


def show_undescribed(summary: "AuditSummary", remedy: str) -> None:
    if summary.undescribed:
        say(f"\nUndescribed inputs: {', '.join(summary.undescribed)}")
        say(
            "loanscore does not know what these mean. So the audit may have missed something, and "
            "a notice that cites one is a draft. " + remedy
        )


def show_alarms(alarms: list[str]) -> None:
    for alarm in alarms:
        say(f"\nAlarm: {alarm}")


def show_trained(version: "Version", folder: Path) -> None:
    summary = version.summary
    show_audit(summary)
    _show_test_figures(summary, version.champion)
    _show_cost_of_directions(summary)
    _show_gain_from_lists(summary)
    _show_gaming(summary)
    _show_benchmark(summary)
    _show_applicants(summary)
    _show_lifetimes(summary)
    _show_cutoffs(summary, version.champion)
    say(f"\nSaved version {version.name}. Its report: {folder / 'report.html'}")
    if summary.derived:
        say(f"Its derived inputs, to keep or edit: {folder / 'derived.toml'}")


def _show_test_figures(summary: "TrainingSummary", champion: str) -> None:
    rows = []
    for name, model in summary.models.items():
        label = f"{name} *" if name == champion else name
        figures = (
            model.auc,
            model.ks,
            model.brier,
            model.accuracy,
            model.precision,
            model.recall,
            model.f1,
        )
        rows.append([label, *(f"{value:.3f}" for value in figures)])
    title = (
        f"On {summary.test_rows:,} test rows, of which {summary.test_default_rate:.1%} defaulted "
        f"and {summary.referred_share:.1%} would be referred (* is the champion)"
    )
    table(title, ("Model", "AUC", "KS", "Brier", "Accuracy", "Precision", "Recall", "F1"), rows)


def _show_cost_of_directions(summary: "TrainingSummary") -> None:
    if cost := summary.directions_cost:
        say(
            "\nIf no input had a direction, boosted trees would reach an AUC of "
            f"{cost.unbound:.3f}, against the champion's {cost.champion:.3f}."
        )


def _show_gain_from_lists(summary: "TrainingSummary") -> None:
    if summary.lists_gain:
        say(wrapped(summary.lists_gain.account))


def _show_gaming(summary: "TrainingSummary") -> None:
    if gaming := summary.gaming:
        say(
            f"Of {gaming.declines:,} declines, {gaming.by_emptying:.1%} could be turned into "
            f"approvals by emptying a field, and {gaming.by_worsening:.1%} by making an input "
            "worse, such as by adding debt."
        )


def _show_benchmark(summary: "TrainingSummary") -> None:
    benchmark = summary.benchmark
    if not benchmark:
        return
    champions_bad_rate = figure(benchmark.champion_bad_rate, ".1%")
    benchmarks_bad_rate = figure(benchmark.bad_rate, ".1%")
    say(
        f"\nThe champion's AUC is {benchmark.champion_auc:.3f}, and that of {benchmark.column} is "
        f"{benchmark.auc:.3f} (p = {benchmark.p_value:.2g}). If each approves "
        f"{benchmark.approval_rate:.0%}, then {champions_bad_rate} of the champion's approvals "
        f"default, and {benchmarks_bad_rate} of the other's."
    )


def _show_applicants(summary: "TrainingSummary") -> None:
    applicants = summary.applicants
    if not applicants:
        return
    say(
        f"\nOf {applicants.rows:,} applicants, {applicants.approval_rate:.1%} would be approved "
        f"and {applicants.referred_share:.1%} referred. "
        f"{applicants.expected_default_rate:.1%} are expected to default, or "
        f"{applicants.without_inference.expected_default_rate:.1%} without reject inference. "
        f"{applicants.assumption}"
    )
    for kind in applicants.never_lent_to:
        say(
            "Some applicants will be referred, since you seldom lent to their kind. The "
            f"input is {kind.column}. {kind.why}"
        )


def _show_lifetimes(summary: "TrainingSummary") -> None:
    if summary.life:
        say(f"\n{wrapped(summary.life.account)}")
    for series in summary.economy:
        say(wrapped(series.account))


def _show_cutoffs(summary: "TrainingSummary", champion: str) -> None:
    own_cutoff = summary.models[champion].cutoff
    rows = []
    for choice in summary.cutoff_choices:
        mark = " *" if choice.cutoff == own_cutoff else ""
        cutoff = f"{choice.cutoff:.3f}{mark}"
        rows.append((cutoff, f"{choice.approval_rate:.1%}", f"{choice.bad_rate:.1%}"))

    legend = "* is this version's"
    if summary.cutoff_is_stand_in:
        legend += ". It is only a stand-in: choose your own with --cutoff"
    table(
        f"What each cutoff would have done to past loans ({legend})",
        ("Cutoff", "Approved", "Of those, defaulted"),
        rows,
    )
