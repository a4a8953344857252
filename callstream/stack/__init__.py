"""The local stack: Kafka, PostgreSQL, Redis, Asterisk and our services, with no Docker."""

from callstream.stack.control import Stack, running_settings

__all__ = ["Stack", "running_settings"]
