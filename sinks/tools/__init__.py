"""Runs the tools that decisions ask for, each at most once."""
