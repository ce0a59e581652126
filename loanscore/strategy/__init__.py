"""The lender's strategy: its file, and the steps by which it decides.

`strategy` is the file's content, as data. `judge` applies one to applications: the model assesses
them, the `rulebook` works out the rules and limits, and the `steps` turn both into findings, of
which the first decides. `offers` looks for a smaller amount that would pass, and `fit` checks a
strategy before it is put in force.
"""
