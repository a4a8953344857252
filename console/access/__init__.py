"""Accounts, sign-in, and the gate that every request passes."""
