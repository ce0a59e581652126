import pandas as pd

from tests.library.tables.saving import as_ods, as_workbook, ods_cell
from tests.running import loanscore


def test_every_file_in_a_folder_is_scored_or_named(plain_version, applicants, tmp_path):
    text = applicants.to_csv(index=False, sep="\t")
    tables = {
        "a.csv": text.encode(),
        "b.txt": text.encode(),
        "c.json": applicants.to_json(orient="records").encode(),
        "d.xlsm": as_workbook(applicants),
        "e.ods": as_ods([map(ods_cell, line.split("\t")) for line in text.splitlines()]),
    }
    others = {
        "README.txt": b"These are the applications of May.\n",
        "manifest.json": b'{"rows": 30}',
        "letter.pdf": b"%PDF-1.7",
        "_north.csv": text.encode(),
        "~$d.xlsx": b"\x05owner",
    }
    folder, out = tmp_path / "in", tmp_path / "out"
    folder.mkdir()
    for name, content in (tables | others | {"_SUCCESS": b""}).items():
        (folder / name).write_bytes(content)
    said = loanscore("score", folder, "-o", out, models=plain_version.path.parent).stderr
    written = sorted(path.name for path in out.iterdir())
    assert written == ["a.csv", "b.txt.csv", "c.json.csv", "d.xlsm.csv", "e.ods.csv"]
    assert len({tuple(pd.read_csv(out / name).probability) for name in written}) == 1
    named = [line.split(": ")[1] for line in said.splitlines() if line.startswith("Not scored")]
    assert named == sorted(others)


def test_a_file_that_only_mentions_an_input_stops_no_other(plain_version, applicants, tmp_path):
    others = {
        "manifest.json": '{"source": "crm", "term": "May", "rows": 30}',
        "partial.txt": applicants.drop(columns="home").to_csv(index=False),
        "readme.txt": "Income is gross and yearly\nCall Ann with any questions\n",
    }
    folder, out = tmp_path / "in", tmp_path / "out"
    folder.mkdir()
    for name, content in (others | {"z.csv": applicants.to_csv(index=False)}).items():
        (folder / name).write_text(content)
    said = loanscore("score", folder, "-o", out, models=plain_version.path.parent).stderr
    assert [path.name for path in out.iterdir()] == ["z.csv"]
    named = [line.split(": ")[1] for line in said.splitlines() if line.startswith("Not scored")]
    assert named == list(others)
    assert "partial.txt: It lacks 1 of the 5 inputs: home." in said
