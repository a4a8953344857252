"""Decides who answers each new call."""
