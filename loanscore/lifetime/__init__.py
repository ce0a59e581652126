"""A loan over its whole life.

`curve` gives its monthly chances of default and of early repayment. `cash_flows` turns those into
money. Every figure for a lifetime's loss or profit comes from these two, through `prospects`.
"""
