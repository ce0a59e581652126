"""One small language for rules, limits and derived inputs, and its one evaluator.

A formula goes through three stages. `parsing` turns its text into a `Formula`, which still refers
to fields by name. `layout` looks at all the formulas that will run together, decides how each name
is read, and links them to columns. `machine` runs the result, on one row or on a million.

`reducing` runs the parts of formulas that go over lists. `deriving` does that, and works out the
derived inputs, as applications are parsed.
"""
