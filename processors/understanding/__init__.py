"""What a caller's words mean: safety, intent, and a tenant's own topics. No key, no state."""

from processors.understanding.reader import read, read_ahead, warm_up
from processors.understanding.reading import Intent, Reading, Safety
from processors.understanding.topics import Topics, choose

__all__ = ["Intent", "Reading", "Safety", "Topics", "choose", "read", "read_ahead", "warm_up"]
