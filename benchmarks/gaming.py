"""Whether declines can be turned into approvals, and how many honest applicants that costs."""

from collections.abc import Iterator

from benchmarks.setting import PUBLIC, TABLES, public_table, report
from loanscore.tables.reading import read_table
from loanscore_training.data.sources import Sources
from loanscore_training.pipeline import train
from loanscore_training.settings import Settings


def main() -> None:
    def rows() -> Iterator[list[object]]:
        raw = Settings(target="loan_status", bad=("Charged Off",), good=("Fully Paid",))
        tables = {name: public_table(name) for name in TABLES}
        tables["lending_club_raw"] = (
            read_table(PUBLIC / "lending_club_raw.csv", raw.read_options),
            raw,
        )
        for name, (sheet, settings) in tables.items():
            summary = train(Sources(sheet), settings).version.summary
            gaming = summary.gaming
            shares = gaming.by_emptying, gaming.by_worsening, summary.referred_share
            yield [name, gaming.declines, *map("{:.1%}".format, shares)]

    report(
        "Test rows",
        ("Table", "Declines", "Approved by emptying", "By worsening", "Referred"),
        rows(),
    )
