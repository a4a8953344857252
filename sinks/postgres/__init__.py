"""The topics, projected into PostgreSQL."""
