"""Seeing recorded calls again, and deciding them again with a changed agent."""
