"""A backup gives up only what was erased or purged, and a restore brings none of that back."""

import re
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from loanscore.errors import InvalidSetting
from loanscore.files import draft_folder
from loanscore.registry.registry import Registry
from loanscore.values.notation import Notation
from loanscore_app.errors import LogUnavailable
from loanscore_app.log import copying, lookup, retention, tables
from loanscore_app.log.database import Database
from loanscore_app.log.ids import entry_of
from loanscore_app.log.outcomes import store_outcomes
from loanscore_app.log.reviews import Reviewer, Ruling, rule_on
from loanscore_app.service.backups import back_up, restore
from loanscore_app.service.keys import Keys, digest
from tests.in_process import FOR_EVER, LocalService, small_applications
from tests.running import loanscore

APPLICATIONS = small_applications(50)

NO_LOG = Database("sqlite:///no/such/log.sqlite")


class Lender:
    """A service with fifty decisions, all of which are in its backup."""

    def __init__(self, local, folder):
        self.local, self.folder = local, folder
        self.database, self.models = local.database, local.registry.root
        self.answers = local.batch(APPLICATIONS, "first")
        self.back_up()

    def back_up(self, retained_from=0):
        return back_up(self.local.registry, self.database, self.folder, retained_from=retained_from)

    def restore(self, **options):
        return restore(self.folder, self.local.registry, self.database, **options)

    def logged(self):
        return [logged.record for logged in lookup.between(self.database, 0, FOR_EVER)]

    def run(self, *arguments, code=0):
        url = self.local.service.settings.url
        return loanscore(*arguments, code=code, models=self.models, database_url=url)


@pytest.fixture
def lender(small_registry, new_log, tmp_path):
    models = shutil.copytree(small_registry, tmp_path / "models")
    with LocalService(models, new_log(), rows_per_entry=10) as local:
        yield Lender(local, tmp_path / "backup")


@pytest.fixture
def files(small_registry, tmp_path):
    """A registry with no log, and its backup."""
    registry = Registry(shutil.copytree(small_registry, tmp_path / "models"))
    back_up(registry, NO_LOG, tmp_path / "backup", retained_from=0)
    return registry, tmp_path / "backup"


def test_a_purge_gives_up_only_what_it_deleted(lender):
    lender.local.lose_log()
    lender.local.batch(APPLICATIONS[:1])
    assert retention.purge(lender.database, 1).count == 0
    copied = lender.back_up()
    assert copied.decisions == 51
    assert "holds 50 decisions that this log lacks" in copied.faults[0]
    assert retention.purge(lender.database, FOR_EVER).count == 1
    assert lender.back_up(retained_from=FOR_EVER).decisions == 50


def with_a_digit_changed(stored):
    """Change the hour of a decision, which leaves its entry readable."""
    changed, count = re.subn(rb"(?<=-\d\dT)\d(?=\d:\d\d)", b"7", stored, count=1)
    assert count
    return changed


@pytest.mark.parametrize(
    "damage",
    [lambda stored: stored[:-40], with_a_digit_changed],
    ids=["cut short", "one digit changed"],
)
def test_a_damaged_entry_never_replaces_its_sound_copy(lender, damage):
    sound, entry_id = lender.logged(), entry_of(lender.answers[25]["decision_id"])
    lender.local.change_entry(entry_id, damage)
    copied = lender.back_up()
    assert (copied.decisions, [entry_id in fault for fault in copied.faults]) == (50, [True])
    assert lender.restore().decisions == 10
    assert lender.logged() == sound


def test_an_erasure_reaches_the_backup_down_to_the_bytes(lender):
    stored = lender.folder / "log/decisions.sqlite"
    assert b"A-17" in stored.read_bytes()
    retention.erase(lender.database, "A-17")
    lender.back_up()
    assert b"A-17" not in stored.read_bytes()
    lender.local.lose_log()
    assert lender.restore().decisions == 49


def test_a_purge_holds_after_a_restore_unless_it_is_undone(lender):
    lender.run("log", "purge", "--older-than", 0, "--yes")
    assert lender.restore().decisions == 0
    assert lender.back_up().decisions == 50
    lender.local.lose_log()
    assert lender.restore().decisions == 0
    assert "Restored 50" in lender.run("restore", lender.folder, "--undo-purges").stdout
    assert lender.back_up(retained_from=FOR_EVER).decisions == 50


def test_a_revoked_key_stays_revoked(lender):
    keys = Keys(lender.local.registry)
    leaver, stayer = (digest(keys.create(name, ["score"]).encode()) for name in ("a", "b"))
    lender.back_up()
    lender.run("keys", "revoke", "a")
    lender.restore(overwrite=True)
    assert Keys(lender.local.registry).current().keys() == {stayer}
    (lender.models / "keys.json").unlink()
    lender.restore()
    assert Keys(lender.local.registry).current().keys() == {stayer}
    assert leaver in {key.digest for key in keys.stored()}


def test_an_erasure_during_a_restore_takes_the_reviews_and_outcomes_too(lender, monkeypatch):
    decision_id = lender.answers[3]["decision_id"]
    rule_on(
        lender.database, decision_id, Ruling(decision="approve", why="Seen"), Reviewer("uw"), ""
    )
    store_outcomes(lender.database, [{"decision_id": decision_id, "defaulted": 1}], Notation())
    lender.back_up()
    write, erasures = copying._Merge._write, []

    def erase_then_write(merge, connection, table, rows):
        if table is tables.reviews and not erasures:
            erasures.append(pool.submit(retention.erase, lender.database, "A-3"))
            wait(erasures, timeout=1)
        write(merge, connection, table, rows)

    monkeypatch.setattr(copying._Merge, "_write", erase_then_write)
    with ThreadPoolExecutor(1) as pool:
        lender.restore()
    assert erasures[0].result().decision_ids == [decision_id]
    with lender.database.reading() as connection:
        for table in (tables.loans, tables.loan_records, tables.reviews):
            assert connection.execute(table.select()).all() == []


def test_after_half_a_restore_a_retry_gets_every_row_or_an_error(lender, monkeypatch):
    lender.local.lose_log()
    copy_page, pages = copying._Merge._copy_page, []

    def stop_at_the_second(merge, connection, entry_ids):
        if pages:
            raise KeyboardInterrupt
        pages.append(copy_page(merge, connection, entry_ids))

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patched.setattr(copying, "_ENTRIES_PER_COMMIT", 2)
        patched.setattr(copying._Merge, "_copy_page", stop_at_the_second)
        lender.restore()
    assert len(lender.logged()) == 20
    with pytest.raises(LogUnavailable, match="only a part"):
        lender.local.batch(APPLICATIONS, "first")
    lender.restore()
    assert lender.local.batch(APPLICATIONS, "first") == lender.answers


def test_a_backup_that_cannot_be_read_is_set_aside_and_made_anew(lender):
    stored = lender.folder / "log/decisions.sqlite"
    stored.write_bytes(b"?" * 5000)
    copied = lender.back_up()
    assert (copied.decisions, len(copied.faults)) == (50, 1)
    assert [path.read_bytes() for path in stored.parent.glob("damaged-*")] == [b"?" * 5000]
    lender.local.lose_log()
    assert lender.restore().decisions == 50


def leave_a_killed_draft(parent):
    script = (
        "import os, pathlib, sys; from loanscore.files import draft_folder\n"
        "with draft_folder(pathlib.Path(sys.argv[1])) as draft:\n"
        "    (draft / 'log.sqlite').touch(); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script, parent]).returncode == -signal.SIGKILL
    assert list(parent.glob(".draft-*/log.sqlite"))


def test_a_killed_draft_is_removed_at_the_next_chance_and_a_live_one_is_not(lender):
    for parent, chance in [
        (lender.folder, lender.back_up),
        (lender.folder, lender.restore),
        (lender.models, lender.restore),
        (lender.models, lambda: lender.run("log", "erase", "A-1")),
    ]:
        with draft_folder(parent) as live:
            leave_a_killed_draft(parent)
            chance()
            assert list(parent.glob(".draft-*/")) == [live]
        assert not list(parent.glob(".draft-*"))


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("config.toml", lambda text: text + b"\n[reasons"),
        ("config.toml", lambda text: b""),
        ("notice.html", lambda text: text[: text.index(b"<footer>")]),
        ("notice.html", lambda text: b"\0" * len(text)),
        ("strategy.toml", lambda text: text[:8]),
        ("registry.json", lambda text: text[:-5]),
    ],
)
def test_a_damaged_file_never_replaces_its_sound_copy(files, new_log, name, damage):
    (registry, folder), path = files, files[0].root / name
    sound = path.read_bytes()
    path.write_bytes(damage(sound))
    assert f"{name} is damaged" in back_up(registry, NO_LOG, folder, retained_from=0).faults[0]
    with LocalService(registry.root, new_log()) as local:
        assert restore(folder, registry, local.database).files.written == [name]
    assert path.read_bytes() == sound


def test_every_strategy_file_is_kept_and_so_is_the_copy_that_an_edit_replaced(files):
    registry, folder = files
    for text in ("cutoff = 0.1", "cutoff = 0.2"):
        (registry.root / "strategy-20270101.toml").write_text(text)
        assert back_up(registry, NO_LOG, folder, retained_from=0).faults == []
    assert (folder / "strategy-20270101.toml").read_text() == "cutoff = 0.2"
    assert [path.read_text() for path in (folder / "earlier").iterdir()] == ["cutoff = 0.1"]


def test_each_of_a_versions_files_is_mended_from_the_side_that_has_it_whole(files):
    registry, folder = files
    (name,) = registry.names()
    array = next((folder / name).glob("*.npy"))
    sound_array, sound_report = array.read_bytes(), (folder / name / "report.html").read_bytes()
    array.write_bytes(b"?")
    (registry.root / name / "report.html").write_bytes(b"?")
    back_up(registry, NO_LOG, folder, retained_from=0)
    assert array.read_bytes() == sound_array
    assert (folder / name / "report.html").read_bytes() == sound_report


def test_another_registrys_backup_is_left_alone(files, models):
    with pytest.raises(InvalidSetting, match="may be the backup of another registry"):
        back_up(Registry(models), NO_LOG, files[1], retained_from=0)


def test_an_applicant_whom_only_the_backup_holds_can_be_erased_there(lender):
    retention.purge(lender.database, FOR_EVER)
    lender.back_up()
    assert "--backup DIR" in lender.run("log", "erase", "A-17", code=2).stderr
    assert (
        "Erased 1 decision." in lender.run("log", "erase", "A-17", "--backup", lender.folder).stdout
    )
    assert b"A-17" not in (lender.folder / "log/decisions.sqlite").read_bytes()
    assert lender.restore(undo_purges=True).decisions == 49


def test_a_changed_backup_is_made_sound_only_if_the_log_confirms_it(lender):
    sound, stored = lender.logged(), lender.folder / "log/decisions.sqlite"

    def change_a_digit():
        stored.write_bytes(with_a_digit_changed(stored.read_bytes()))

    change_a_digit()
    assert lender.back_up().faults == []
    lender.local.lose_log()
    lender.restore()
    assert lender.logged() == sound
    change_a_digit()
    lender.local.lose_log()
    for command in (lender.back_up, lender.restore):
        with pytest.raises(InvalidSetting, match="has been changed"):
            command()


@pytest.mark.parametrize("damage", ["cut short", "a page of the index zeroed"])
def test_a_damaged_sqlite_file_is_named_with_its_remedy(small_registry, tmp_path, damage):
    models = shutil.copytree(small_registry, tmp_path / "models")
    file, folder = tmp_path / "log.sqlite", tmp_path / "backup"
    with LocalService(models, url := f"sqlite:///{file}") as local:
        Lender(local, folder)
        with local.database.reading() as connection:
            of_index = "SELECT rootpage FROM sqlite_master WHERE name = 'applicants'"
            start = 4096 * (connection.exec_driver_sql(of_index).scalar() - 1)
    stored = file.read_bytes()
    zeroed = stored[:start] + bytes(4096) + stored[start + 4096 :]
    file.write_bytes(stored[: len(stored) // 2] if damage == "cut short" else zeroed)
    for command in ("backup", "restore"):
        done = loanscore(command, folder, code=2, models=models, database_url=url)
        assert "log.sqlite, is damaged. Move it" in done.stderr
    file.rename(tmp_path / "aside")
    assert "Restored 50" in loanscore("restore", folder, models=models, database_url=url).stdout


def test_a_damaged_entry_spoils_only_its_own_outcomes(lender):
    lender.local.change_entry(entry_of(lender.answers[0]["decision_id"]), lambda stored: b"?")
    named = [{"id": "A-0"}, {"decision_id": lender.answers[1]["decision_id"]}, {"id": "A-49"}]
    reply = store_outcomes(lender.database, [one | {"defaulted": 1} for one in named], Notation())
    assert reply["recorded"] == 1
    assert ["is damaged" in row["error"] for row in reply["rejected"]] == [True, True]
