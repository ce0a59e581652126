"""Derived inputs: the lender's own formulas, and those that a search of its lists finds.

`list_fields` reads and judges each list's fields. `written` judges the lender's formulas.
`candidates` makes many more from a record's `measures`, `choosing` keeps the best few, and `adding`
puts all of them beside the table's own inputs.
"""
