"""Alembic's entry point. The caller supplies a connection, inside its own transaction and lock."""

from alembic import context

context.configure(**context.config.attributes)
context.run_migrations()
