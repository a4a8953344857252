"""Publishes what Asterisk reports, live or from a capture."""
