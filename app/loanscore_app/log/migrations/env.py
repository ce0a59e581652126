"""Alembic's entry point. The caller supplies a connection, inside its own transaction and lock."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
