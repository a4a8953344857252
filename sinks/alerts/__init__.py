"""Tells a tenant's staff of a crisis, a threat or abuse, until they have been told."""
