"""Applicants are indexed by the key of their id, so that `4711.0` is found as `4711`."""

import sqlalchemy as sa
from alembic import op

from loanscore.schema.identifiers import id_key

revision = "3"
down_revision = "2"

_INDEX = sa.table("applicants", sa.column("applicant"), sa.column("entry"))
_PAGE = 20_000


def upgrade() -> None:
    connection, place = op.get_bind(), sa.tuple_(*_INDEX.c)
    page, after = sa.select(_INDEX).order_by(*_INDEX.c).limit(_PAGE), ("", "")
    while rows := connection.execute(page.where(place > after)).all():
        after = tuple(rows[-1])
        old = [{"name": name, "of": entry} for name, entry in rows if id_key(name) != name]
        if new := [row | {"name": key} for row in old if (key := id_key(row["name"]))]:
            insert = "INSERT INTO applicants VALUES (:name, :of) ON CONFLICT DO NOTHING"
            connection.execute(sa.text(insert), new)
        if old:
            delete = "DELETE FROM applicants WHERE applicant = :name AND entry = :of"
            connection.execute(sa.text(delete), old)
