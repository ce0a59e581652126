"""What people type between and below the rows of a file is never decided as an application."""

import io

import pandas as pd
import pytest

from tests.library.tables.saving import as_workbook

REMARKS = ["Prepared by Risk", "Confidential", "Page 1 of 3", "2024-05-01", ",,Prepared by Risk"]
REMARKS += ["Prepared by:,Risk", "Rows:,30", "Average,41000"]


def padded(line, width):
    return line + "," * (width - 1 - line.count(","))


@pytest.mark.parametrize("remark", REMARKS)
@pytest.mark.parametrize("first_column", ["home", "id", "notes"])
def test_a_closing_line_is_an_error_row(scores_of, applicants, first_column, remark):
    if first_column not in applicants:
        applicants.insert(0, first_column, [f"A-{n}" for n in range(30)])
    text = applicants.to_csv(index=False) + padded(remark, applicants.shape[1]) + "\n"
    workbook = as_workbook(pd.read_csv(io.StringIO(text)))
    for scores in (scores_of(text), scores_of(workbook)):
        assert scores.error.notna().tolist() == [False] * 30 + [True]
        assert pd.isna(scores.decision[30])


def test_a_closing_line_is_not_padded_into_an_application(scores_of, applicants):
    scores = scores_of(applicants.to_csv(index=False) + "Prepared by Risk\n", ragged="pad")
    assert "'Prepared by Risk' looks like a remark" in scores.error[30]


def test_totals_above_a_remark_and_a_heading_between_rows_are_not_decided(scores_of, applicants):
    header, *rows = applicants[:2].to_csv(index=False).splitlines()
    lines = [header, rows[0], "North branch,,,,", rows[1], "Total,90000,,,", "Confidential,,,,"]
    scores = scores_of("\n".join(lines) + "\n")
    assert scores.line[scores.decision.notna()].tolist() == [2, 4]


@pytest.mark.parametrize("last", ["A-17,,,,,", "row7,,,,,", ",rent,,,,", "Ann Lee,,50000,,,"])
def test_a_last_application_that_holds_little_is_still_decided(scores_of, applicants, last):
    applicants.insert(0, "id", range(30))
    assert scores_of(applicants.to_csv(index=False) + last + "\n").decision.notna().all()
