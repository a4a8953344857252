"""What every record has in common."""

import hashlib
from datetime import UTC, datetime

from pydantic import AwareDatetime, BaseModel, ConfigDict


class Value(BaseModel):
    """An immutable Avro record. A field's docstring is its `doc` in the schema."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True, defer_build=True)


class Record(Value):
    """A value that has a topic of its own."""

    @property
    def key(self) -> str:
        """The Kafka key. What comes before its first slash picks the partition."""
        raise NotImplementedError


class CallRecord(Record):
    """A record about one call."""

    call_id: str
    """The Uniqueid of the caller's channel when the call was first seen."""
    id: str
    """Unique within the call and topic, and the same each time the record is sent."""
    at: AwareDatetime
    """When it happened."""

    @property
    def key(self) -> str:
        return f"{self.call_id}/{self.id}"


def now() -> datetime:
    return datetime.now(UTC)


def derived_id(prefix: str, source: str) -> str:
    """An id that every service works out alike, such as `derived_id("int", call_id)`."""
    return f"{prefix}_{hashlib.sha256(source.encode()).hexdigest()[:24]}"
