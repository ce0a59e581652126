"""Every request waits for a checkpoint, so its length is bounded by the write-ahead log's."""

from contextlib import closing

from loanscore_app.log import tables
from loanscore_app.log.database import Database

MEGABYTE = 1 << 20


def test_checkpoints_are_short_except_between_single_decisions(tmp_path):
    def longest_log_after(megabytes, *, singles):
        for number in range(megabytes):
            row = {"pairing": f"{singles}{number}", "writer": "", "comparison": "x" * MEGABYTE}
            with database.writing(singles=singles) as connection:
                connection.execute(tables.shadows.insert(), row)
        return (tmp_path / "log.sqlite-wal").stat().st_size / MEGABYTE

    with closing(Database(f"sqlite:///{tmp_path}/log.sqlite")) as database:
        longest_log_after(1, singles=True)
        assert longest_log_after(12, singles=False) < 6
        with database.writing(singles=True) as connection:
            connection.execute(tables.shadows.delete())
        assert 12 < longest_log_after(24, singles=True) < 20
