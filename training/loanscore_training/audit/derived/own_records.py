"""Notice a loan that stands in its own history, though no id shows it."""

import numpy as np

from loanscore.arrays import Floats
from loanscore.errors import InvalidSetting
from loanscore.formulas.reducing import as_known
from loanscore.schema.fields import NumberField
from loanscore.schema.lists import ListSchema
from loanscore.schema.records import Records
from loanscore.version.settings import ListSettings
from loanscore.words.loading import vocabulary_of
from loanscore_training.audit.derived.sample import ListSample

_MOST_DAYS_BEFORE = 31
_MOST_LOANS = 0.8
_TIMES_CHANCE = 2


def require_no_own_record(schema: ListSchema, records: Records, sample: ListSample) -> None:
    """Stop if nearly every loan has a record of its own amount, from just before its date."""
    settings = sample.book.settings
    said = settings.lists.get(schema.name, ListSettings())
    if not schema.as_of or said.as_of or said.loan_id:
        return
    columns = sample.book.closed.columns
    vocabulary = vocabulary_of(settings)
    amounts = [
        name
        for name, column in columns.items()
        if isinstance(column.field, NumberField) and vocabulary.meaning_of(name) == "loan_amount"
    ]
    loan_count = len(sample.rows)
    of_loans = np.column_stack([columns[schema.as_of].values[sample.rows], np.arange(loan_count)])
    rows = as_known(schema, records, of_loans)
    ages = rows[:, -2] - rows[:, schema.names.index(str(schema.date))]
    recent = rows[ages <= _MOST_DAYS_BEFORE]
    owners = recent[:, -1].astype(np.int64)

    def share_matched(values: Floats, of_each_loan: Floats) -> float:
        return len(np.unique(owners[np.abs(values) == np.abs(of_each_loan[owners])])) / loan_count

    for name in amounts:
        own = columns[name].values[sample.rows]
        of_another_loan = np.random.default_rng(0).permutation(own)
        for field, values in zip(schema.fields, recent.T, strict=False):
            share = share_matched(values, own) if isinstance(field, NumberField) else 0.0
            if share >= max(_MOST_LOANS, _TIMES_CHANCE * share_matched(values, of_another_loan)):
                raise InvalidSetting(
                    f"{share:.0%} of the loans have a record in the list {schema.name} whose "
                    f"{field.name} is their own {name}, dated just before their {schema.as_of}. It "
                    f"is most likely the loan itself. Under [lists.{schema.name}] in your config "
                    'file, name the column that has the loan\'s id with loan_id = "NAME", or an '
                    'earlier date of the application with as_of = "NAME". If the record really was '
                    f'known by then, write as_of = "{schema.as_of}".'
                )
