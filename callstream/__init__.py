"""The `callstream` command, and what starts the services."""
