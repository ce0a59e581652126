"""Data frames as the bytes of files."""

import io
import tempfile
import zipfile
from pathlib import Path

import openpyxl
import pyreadstat

from loanscore.tables.reading import read_stream
from loanscore.tables.sheet import ReadOptions, joined


def read(content, **options):
    content = content if isinstance(content, bytes) else content.encode()
    return joined(list(read_stream(io.BytesIO(content), "book", ReadOptions(**options))))


def as_workbook(frame, **number_formats):
    frame.to_excel(file := io.BytesIO(), index=False)
    workbook = openpyxl.load_workbook(file)
    for header, *cells in workbook.active.columns:
        for cell in cells if header.value in number_formats else ():
            cell.number_format = number_formats[header.value]
    workbook.save(file := io.BytesIO())
    return file.getvalue()


def as_stata(frame, **options):
    return _by_readstat(pyreadstat.write_dta, frame, options)


def as_sas_transport(frame, **options):
    return _by_readstat(pyreadstat.write_xport, frame, options)


def _by_readstat(write, frame, options):
    with tempfile.TemporaryDirectory() as folder:
        write(frame, str(path := Path(folder, "table")), **options)
        return path.read_bytes()


def ods_cell(shown, number=None, *, kind="float", repeats=1):
    value = f'"{kind}" office:value="{number}"' if number is not None else '"string"'
    return (
        f'<table:table-cell table:number-columns-repeated="{repeats}" office:value-type={value}>'
        f"<text:p>{shown}</text:p></table:table-cell>"
    )


def as_ods(rows):
    """Each row is a list of `ods_cell`s."""
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    body = "".join(f"<table:table-row>{''.join(row)}</table:table-row>" for row in rows)
    with zipfile.ZipFile(file := io.BytesIO(), "w") as parts:
        parts.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        parts.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        parts.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="Sheet1">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return file.getvalue()
