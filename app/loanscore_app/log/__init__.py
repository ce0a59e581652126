"""The decision log: every answer, durable before it is sent.

Decisions are stored in `entries`, which `ids` names and `tables` lays out. A request is either a
*single* application, which shares an entry with others that came at the same time, or a *batch*,
which has entries of its own. A *trial* is a request that only tries an application out.

`writer` adds entries, `lookup` and `listing` find them, `retention` takes them out, and `copying`
merges a log with its backup. `loans` follows what the decisions became.
"""
