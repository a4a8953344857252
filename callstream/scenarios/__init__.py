"""Scenarios: what a caller says, and what must happen."""
