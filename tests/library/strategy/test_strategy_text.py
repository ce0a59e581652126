import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loanscore.errors import InvalidSetting
from loanscore.strategy.reading import WrittenStrategy, read_strategy
from loanscore.strategy.text import as_toml, line_of
from loanscore.version.scale import Scale

WHOLE = """
cutoff_score = 540
amount = "loan"
term = "months"
grades = [
    {name = "A", below = 0.02, limit = "income / 2", rate = 0.0},
    # A comment between two items.
    {name = "B", limit = 5000.5},
]

[[rules]]
code = "R1"
when = \'\'\'
  a > 1 and
  when == "x"
\'\'\'
then = "refer"
text = "[[rules]]"

[[rules]]
code = "R2"
then = "decline"
final = true
when = "b > 2"
text = "Two"

[offer]
least = 100
terms = [12, 24]
recompute."loan to value" = "loan / value"

[fields.b]
codes = [-9]

[economics]
"""


def read(text):
    return read_strategy(WrittenStrategy(tomllib.loads(text), "It"), Scale(), 0.3)


def test_every_setting_reads_back_from_its_text():
    assert read(as_toml(read(WHOLE))).id == read(WHOLE).id


@given(
    st.text(min_size=1, max_size=30).filter(
        lambda text: text.strip()[:1].isprintable() and text.strip()
    ),
    st.floats(0.001, 0.999),
)
def test_any_words_read_back_from_their_text(words, cutoff):
    rule = {"code": "R", "when": words, "then": "refer", "text": words}
    strategy = read_strategy(WrittenStrategy({"rules": [rule]}, "It"), Scale(), cutoff)
    assert read(as_toml(strategy)) == strategy


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("path", "start"),
    [
        (("amount",), "amount ="),
        (("grades", 1, "limit"), '    {name = "B"'),
        (("rules", 0, "when"), "when = '''"),
        (("rules", 0, "text"), 'text = "[[rules]]"'),
        (("rules", 1, "when"), 'when = "b > 2"'),
        (("offer", "recompute", "loan to value"), "recompute."),
        (("offer", "step"), "[offer]"),
        (("fields", "b", "codes", 0), "codes ="),
    ],
)
def test_a_setting_is_found_at_its_line(path, start, ending):
    line = line_of(path, WHOLE.replace("\n", ending))
    assert WHOLE.split("\n")[line - 1].startswith(start)


def test_a_mistake_says_where_it_stands():
    with pytest.raises(InvalidSetting) as raised:
        read(WHOLE.replace('code = "R2"', 'code = "R1"'))
    assert raised.value.path == ("rules", 1, "code")
    assert line_of(("cutoff",), WHOLE) is None
