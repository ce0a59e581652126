"""What the decisions became: loans, and how they were repaid.

A loan's `record` holds all that is known of it: what was `decided`, the `months` that a tape has
shown, and any report to `/outcomes`. Its `summary` is worked out from that record and its review,
and `totals` add the summaries up for monitoring. `store` is the only writer of all three.

`loading` takes a tape in, with the help of `sorting` and `matching`. `reading` gives loans out, and
`maturity` says which of them are old enough to judge.
"""
