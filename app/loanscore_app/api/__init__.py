"""The HTTP interface. Its routes hold no scoring logic.

A request passes through `connection.py` and `gate.py`, and reaches its handler as a `Call`.
A handler's name and docstring appear in /openapi.json, so callers read them too.
"""
