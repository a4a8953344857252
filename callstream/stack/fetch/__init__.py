"""Fetches the programs of the local stack into the cache, once for each user."""
