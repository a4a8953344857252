"""Summarises and classifies each call once it has ended."""
