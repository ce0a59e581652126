"""The lender's strategy: its file, and the steps by which it decides.

`strategy` is the file's content, as data. `judge` applies one to applications: the model assesses
them, the `rulebook` works out the rules and limits, and the `steps` turn both into findings, of
which the first decides. `offers` looks for a smaller amount that would pass, and `suitability`
checks a strategy before it is put in force.

Some words that recur here:

- A *gap* is a field with no value. An *ordinary* value is one that training often saw.
- A *bureau code* is a number that stands for no quantity, as a credit bureau's -9 means "no file".
- The *amount* is the sum that the applicant asks to borrow.
- To *refer* an application is to leave its decision to a person.
"""
