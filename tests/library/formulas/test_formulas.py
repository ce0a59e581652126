"""The language, as tables of a formula, an application's values and the result.

None is a gap, or a condition that a gap leaves undecided.
"""

import math
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

from loanscore.errors import InvalidSetting
from loanscore.formulas.formula import Kind, Scope
from loanscore.formulas.layout import Layout
from loanscore.formulas.parsing import parse_formula
from loanscore.schema.field_parts import ReadingRules, TrainingStatistics
from loanscore.schema.fields import CategoryField, DateField, NumberField
from loanscore.schema.schema import Schema
from loanscore.tables.typed import from_frame

MODEL = Schema(
    (
        NumberField(name="income", seen=TrainingStatistics(low=9000, high=90_000)),
        NumberField(
            name="term",
            reading=ReadingRules(unit="months"),
            seen=TrainingStatistics(low=36, high=60),
        ),
        NumberField(
            name="bureau",
            reading=ReadingRules(codes=(-9.0,)),
            seen=TrainingStatistics(low=300, high=850),
        ),
        CategoryField(name="home", categories=("own", "rent"), rare=("boat", "house_share")),
        CategoryField(name="plan", categories=("36 months", "60 months")),
        CategoryField(name="owner", categories=("N", "Y")),
        DateField(name="applied"),
        DateField(name="opened"),
    ),
    loan_date="applied",
)
USUAL = {"income": 22_000, "term": 36, "bureau": 700, "home": "own", "plan": "36 months"}
USUAL |= {"owner": "N", "applied": "2024-03-01", "opened": "2020-02-29"}
SCORE = 640


def laid_out(texts, kind=Kind.CONDITION):
    scope = Scope(MODEL, other_columns=["Old Score"], given=["score"], codes=[("old_score", [-9])])
    formulas = [parse_formula(text, kind, scope, "here") for text in texts]
    return Layout(scope, formulas), formulas


def results(texts, applications, kind=Kind.CONDITION):
    layout, formulas = laid_out(texts, kind)
    parsed = layout.schema.parse(applications)
    assert not parsed.errors
    found = layout.program(formulas).run(parsed.X, np.full((1, len(parsed.X)), float(SCORE)))
    return [[None if math.isnan(value) else value for value in row] for row in found.tolist()]


NUMBERS = [
    ("1 + 2 * 3 - 4 / 8", {}, 6.5),
    ("-2 ** 2", {}, -4),
    ("abs(-income) + score", {}, 22_640),
    ("min(income, 5, 9) + max(1, term)", {}, 41),
    ("max(1, x)", {"x": None}, None),
    ("bureau + 1", {"bureau": -9}, None),
    ("`old score` + 1", {"Old Score": -9}, None),
    ("x + 1", {"x": -9}, -8),
    ("x", {"x": "45%"}, 45),
    ("x + y", {"x": True, "y": "no"}, 1),
    ("1 / x", {"x": 0}, math.inf),
    ("1 / x", {"x": "-0.00"}, math.inf),
    ("1 / -x", {"x": 0}, math.inf),
    ("x ** -1", {"x": -0.0}, math.inf),
    ("x / x", {"x": 0}, None),
    ("days_between(opened, '2020-03-02')", {}, 2),
    ("months_between(opened, applied)", {}, 48),
    ("years_between(born, applied)", {"born": "2006-03-01"}, 18),
    ("years_between(born, applied)", {"born": "2006-03-02"}, 17),
    ("years_between(born, applied)", {"born": "1900-01-01"}, None),
]
LIMITS = [
    ("income / x", {"x": 4}, 5500),
    ("income / x", {"x": 0}, None),
    ("min(50000, income / x)", {"x": 0}, None),
    ("max(0, -income / x)", {"x": 0}, None),
    ("income ** x", {"x": 500}, None),
]
CONDITIONS = [
    ("0.35 * income >= 7700", {}, True),
    ("0.35 * income < 7700", {}, False),
    ("1 < term <= 36 < income", {}, True),
    ("1 < term < 36", {}, False),
    ("x > 1", {"x": None}, None),
    ("x > 1 and term > 99", {"x": None}, False),
    ("x > 1 OR term > 1", {"x": None}, True),
    ("not x > 1", {"x": None}, None),
    ("flagged", {"flagged": "yes"}, True),
    ("flagged == true", {"flagged": 0}, False),
    ("owner", {"owner": True}, True),
    ("owner == 1", {"owner": "Y"}, True),
    ("max(term, 40) in [36, 40]", {}, True),
    ("missing(bureau)", {"bureau": -9}, True),
    ("bureau == -9", {"bureau": -9}, True),
    ("bureau != 700", {"bureau": -9}, True),
    ("old_score < 200", {"Old Score": -9}, None),
    ("missing(old_score)", {"Old Score": -9}, True),
    ("old_score == -9", {"Old Score": -9}, True),
    ("missing(note)", {"note": "anything"}, False),
    ("missing(opened)", {"opened": None}, True),
    ("missing(opened)", {"applied": None}, False),
    ("opened == '2020-02-29'", {"opened": "29 Feb 2020"}, True),
    ("term == '60 months'", {"term": 60}, True),
    ("term == '60 months'", {"term": "5 years"}, True),
    ("term in ['36 months', 48]", {"term": 60}, False),
    ("plan == '60 months'", {"plan": 60}, True),
    ("plan == 60", {"plan": "60 months"}, True),
    ("tenor == '60 months'", {"tenor": 60}, True),
    ("tenor == '60 months'", {"tenor": "flexible"}, False),
    ("tenor == '60 months' and tenor > 1", {"tenor": "5 years"}, True),
    ("tenor == '60 months'", {"tenor": "5 years"}, True),
    ("signed == '2024-01-31'", {"signed": "31/01/2024"}, True),
    ("signed == '2024-01-31'", {"signed": "2024-01-31T00:00:00"}, True),
    ("home == 'rent'", {"home": " RENT"}, True),
    ("home == 'boat'", {"home": "house_share"}, False),
    ("home == 'house share'", {"home": "House_Share"}, True),
    ("home == 'castle'", {"home": "castle"}, True),
    ("home not in ['castle', 'own']", {"home": "cave"}, True),
    ("home == 'castle'", {"home": None}, None),
    ("home == 'unknown'", {"home": "Unknown"}, True),
    ("channel in ['web', 3]", {"channel": 3.0}, True),
    ("channel == 'Y'", {"channel": True}, True),
    ("channel in ['y', 'x']", {"channel": "t"}, False),
    ("savings == 'none' or savings < 500", {"savings": "None"}, True),
    ("savings == 'retired' or savings < 500", {"savings": 600}, False),
    ("savings == 5", {"savings": "none"}, None),
    ("savings < 500 or missing(savings)", {"savings": "1.250,50"}, False),
]


@pytest.mark.parametrize(
    ("kind", "text", "values", "expected"),
    [
        *((Kind.NUMBER, *row) for row in NUMBERS),
        *((Kind.FINITE_NUMBER, *row) for row in LIMITS),
        *((Kind.CONDITION, *row) for row in CONDITIONS),
    ],
)
def test_a_formula_gives_its_result(kind, text, values, expected):
    assert results([text], [USUAL | values], kind) == [[expected]]


def test_no_formula_changes_what_another_sees_or_what_the_model_does():
    texts = [text for text, _, _ in CONDITIONS if "tenor > 1" not in text]
    layout, _ = laid_out(texts)
    blank = dict.fromkeys(layout.schema.names)
    applications = [blank | USUAL | values for _, values, _ in CONDITIONS]
    together = results(texts, applications)
    for column, text in enumerate(texts):
        assert results([text], applications) == [[row[column]] for row in together], text
    for_the_model = layout.schema.parse(applications).X[:, : len(MODEL.fields)]
    np.testing.assert_array_equal(for_the_model, MODEL.parse(applications).X)
    assert len(set(layout.schema.names)) == len(layout.schema.names)


@pytest.mark.parametrize(
    "clauses", list(permutations(["savings < 500", "missing(savings)", "savings == 'none'"]))
)
def test_a_columns_decimal_mark_holds_whatever_the_order_of_the_clauses(clauses):
    savings = ["1.200", "2.500", "1.250,50", "2.000,75", "4.100,25", "499,50", None]
    table = from_frame(pd.DataFrame([USUAL | {"savings": text} for text in savings]))
    assert results([" or ".join(clauses)], table) == [[0]] * 5 + [[1]] * 2


@pytest.mark.parametrize(
    ("text", "mistake"),
    [
        ("home == 'rnet'", "The nearest is 'rent'"),
        ("income == 'n/a'", "use missing(income)"),
        ("term == 'long'", "never equal to 'long'"),
        ("born > 1 and years_between(born, applied) > 1", "both as a date and as a number"),
    ],
)
def test_a_formula_that_cannot_mean_what_it_says_still_runs_and_names_its_mistake(text, mistake):
    layout, formulas = laid_out([text])
    assert mistake in next(layout.mistakes(formulas[0]))
    assert results([text], [USUAL | {"born": "2000-01-01"}]) in ([[0]], [[None]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("income = 1", "cannot be read at '= 1'"),
        ("income + 1", "is not a condition"),
        ("home > 1", "is a category"),
        ("opened == 3", "is a date"),
        ("income + 1 == 'x'", "is compared with text"),
        ("home in 'rent'", "is not a list"),
        ("home is None", "is not allowed"),
        ("years_between(income, applied) > 1", "is neither a date's name"),
        ("len(home) > 1", "no proper call"),
    ],
)
def test_a_formula_that_makes_no_sense_is_refused(text, message):
    with pytest.raises(InvalidSetting, match=f"here: .*{message}"):
        laid_out([text])


def test_a_programs_size_grows_only_as_its_text_does():
    many = ", ".join(["income"] * 2500)
    listed = ", ".join(map(str, range(20_000, 22_800)))
    layout, formulas = laid_out([f"max({many}) in [{listed}]"])
    assert len(layout.program(formulas)._operations) < 8000
    assert results([f"max({many}) in [{listed}]"], [USUAL]) == [[1]]
