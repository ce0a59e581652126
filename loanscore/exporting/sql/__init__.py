"""A model as one SQL query, for PostgreSQL, SQLite or DuckDB."""
