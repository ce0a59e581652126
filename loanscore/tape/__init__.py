"""A lender's tape: a row for each loan in each month.

`reader` turns a tape's blocks into typed `rows`, under the lender's `settings`. `histories` sums
each loan's rows up, and says what its outcome is. Training and the log both use these two.
"""
