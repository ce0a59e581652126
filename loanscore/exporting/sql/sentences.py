"""Expressions that put an applicant's value into a reason's sentence, as the service does."""

from loanscore.deciding.value_texts import LARGEST_IN_FULL, LEAST_GROUPED, NumberStyle, number_style
from loanscore.exporting.card import Line
from loanscore.exporting.sql.inputs import sent
from loanscore.exporting.sql.syntax import Dialect, Step, When, case, exact, real, text
from loanscore.exporting.unpacked import Unpacked
from loanscore.schema.fields import CategoryField, NumberField
from loanscore.values.numbers import BLANK_WORDS
from loanscore.version.profiles import codes_of
from loanscore.version.wording import VALUE

_WITH_COMMAS = {
    "postgresql": "to_char({}, 'FM9,999,999,999,999,999')",
    "sqlite": "printf('%,d', {})",
    "duckdb": "printf('%,d', {})",
}


def sent_columns(model: Unpacked) -> Step:
    """Each category as it was sent, since a rare or unknown one has no code of its own."""
    return {
        f"sent{column}": f"trim(CAST({sent(model.fields[column].name)} AS TEXT))"
        for column in model.columns
        if isinstance(model.fields[column], CategoryField)
    }


def sentence(model: Unpacked, column: int, line: Line) -> str:
    """A line's sentence, which may still hold the placeholder for the value."""
    field = model.fields[column]
    own = text(line.reason["text"])
    if not isinstance(field, CategoryField) or field.levels not in line.equals:
        return own
    # An unknown category may be scored as a gap, but it would be untrue to say that none was given.
    blanks = ", ".join(map(text, sorted(BLANK_WORDS)))
    is_unknown = f"x{column} = {field.levels} AND lower(sent{column}) NOT IN ({blanks})"
    stated = text(model.decider.phrasebook.plain_sentence(column))
    return case([When(is_unknown, stated)], otherwise=own)


def value_text(model: Unpacked, column: int, sentence: str, dialect: Dialect) -> str:
    """An expression for a sentence, with the input's value in the place of any placeholder."""
    field = model.fields[column]
    value = f"x{column}"
    if isinstance(field, CategoryField):
        codes = tuple(map(float, range(len(field.categories))))
        otherwise = f"sent{column}"
    else:
        codes = codes_of(field)
        otherwise = _written_number(value, number_style(field), dialect)

    branches = []
    if isinstance(field, CategoryField | NumberField):
        branches = [
            When(f"{value} = {exact(code, dialect)}", text(field.code_label(code)))
            for code in codes
        ]
    written = case(branches, otherwise=otherwise, multiline=True)
    return f"replace({sentence}, {text(VALUE)}, coalesce({written}, 'not given'))"


def _written_number(value: str, style: NumberStyle, dialect: Dialect) -> str:
    """The same steps as `value_texts.written_number` takes."""
    digits = _digits(f"abs({value})", style.decimals, dialect)
    if style.period:
        one = When(f"{digits} = '1'", text(f"1 {style.period}"))
        digits = case([one], otherwise=f"{digits} || {text(f' {style.period}s')}")
    is_negative = f"{value} < 0"
    sign = case([When(is_negative, text(style.minus))], otherwise="''")
    negative_ending = When(is_negative, text(style.after_a_negative or style.after))
    ending = case([negative_ending], otherwise=text(style.after))
    return f"{sign} || {text(style.before)} || {digits} || {ending}"


def _digits(size: str, decimals: int, dialect: Dialect) -> str:
    scale = 10**decimals
    fraction = f"CAST(floor(({size} - floor({size})) * {scale} + {real(0.5)}) AS BIGINT)"
    whole = f"(CAST(floor({size}) AS BIGINT) + CAST({fraction} = {scale} AS INTEGER))"
    grouped = When(f"{whole} >= {LEAST_GROUPED}", _WITH_COMMAS[dialect].format(whole))
    whole_digits = case([grouped], otherwise=f"CAST({whole} AS TEXT)")
    # Adding the scale keeps the fraction's leading zeros, behind a digit that is then cut off.
    padded_fraction = f"substr(CAST({fraction} + {scale} AS TEXT), 2)"
    decimal_part = f"rtrim(rtrim('.' || {padded_fraction}, '0'), '.')"
    is_vast = When(f"{size} >= {real(LARGEST_IN_FULL)}", f"CAST({size} AS TEXT)")
    return case([is_vast], otherwise=f"{whole_digits} || {decimal_part}")
