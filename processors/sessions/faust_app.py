"""Faust, set up for our broker and our topics."""

import asyncio
import math
from collections.abc import AsyncIterator, MutableMapping
from typing import Any, Generic, TypeVar, cast

import faust
from faust.transport.drivers.aiokafka import Consumer
from faust.types import TP, Message

from backbone.bus import Bus, client_options
from backbone.bus.connection import group_options
from backbone.records import Record
from backbone.records.topics import Topic, call_of, partition_of
from backbone.runtime.settings import Settings

R = TypeVar("R", bound=Record)
GROUP = "sessions"
# Our records are Avro, which the bus's codec handles: Faust only moves the bytes.
RAW: dict[str, Any] = {"key_serializer": "raw", "value_serializer": "raw"}
_REST_SECONDS, _CHANGELOG_LINGER_SECONDS = 0.08, 0.25
# After a batch of this many records, more are likely to be waiting.
_BACKLOG = 100


def new_app(settings: Settings, partitions: int) -> faust.App:
    group = group_options(settings, GROUP)
    app = faust.App(
        group["group_id"],
        loop=asyncio.get_running_loop(),
        broker=[f"kafka://{server.strip()}" for server in settings.require("kafka").split(",")],
        broker_credentials=_credentials(client_options(settings)),
        broker_client_id=settings.service_name or GROUP,
        broker_session_timeout=group["session_timeout_ms"] / 1000,
        broker_heartbeat_interval=group["heartbeat_interval_ms"] / 1000,
        broker_rebalance_timeout=group["rebalance_timeout_ms"] / 1000,
        broker_request_timeout=group["request_timeout_ms"] / 1000,
        broker_commit_interval=1,
        # Faust sends what has lingered before it commits.
        producer_linger=_CHANGELOG_LINGER_SECONDS,
        datadir=settings.home / "faust",
        store="memory://",
        table_standby_replicas=0,
        stream_recovery_delay=0,
        # Faust would report each table's own changelog as stuck. The bus watches our progress.
        stream_processing_timeout=math.inf,
        topic_partitions=partitions,
        # The bus has made the topics, with their retention.
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,
        **RAW,
    )
    app.on_rebalance_complete.connect(_hold_records)
    cast(Any, app.transport).Consumer = _RestingConsumer
    return app


class _RestingConsumer(Consumer):
    """Faust would fetch each record alone, and a fetch costs several times what a record does."""

    async def getmany(self, timeout: float) -> AsyncIterator[tuple[TP, Message]]:  # noqa: ASYNC109
        count = 0
        async for found in super().getmany(timeout):
            count += 1
            yield found
        if 0 < count < _BACKLOG:
            await asyncio.sleep(_REST_SECONDS)


async def _hold_records(app: faust.App, /, *_: object, **__: object) -> None:
    """After a recovery Faust seeks, empties its queues and resumes the flow, in that order.

    It leaves the flow running meanwhile, so a record fetched just after the seek would be lost.
    """
    app.consumer.stop_flow()


def _credentials(options: dict[str, Any]) -> faust.SASLCredentials | faust.SSLCredentials | None:
    if "sasl_mechanism" in options:
        return faust.SASLCredentials(
            username=options["sasl_plain_username"],
            password=options["sasl_plain_password"],
            mechanism=options["sasl_mechanism"],
            ssl_context=options.get("ssl_context"),
        )
    return faust.SSLCredentials(options["ssl_context"]) if "ssl_context" in options else None


class RecordTable(Generic[R]):
    """A Faust table of records by their keys, whose changelog is one of our topics."""

    def __init__(self, app: faust.App, bus: Bus, topic: Topic) -> None:
        self._bus = bus
        self._topic = topic
        changelog = app.topic(bus.settings.topic_prefix + topic.name, **RAW)
        self._table = app.Table(
            topic.name,
            changelog_topic=changelog,
            partitions=bus.partitions,
            key_type=bytes,
            value_type=bytes,
        )

    @property
    def _stored(self) -> MutableMapping[bytes, bytes | None]:
        return cast(MutableMapping[bytes, bytes | None], self._table.data)

    def keys(self) -> list[str]:
        return [key.decode() for key in self._stored]

    async def get(self, key: str) -> R | None:
        value = self._stored.get(key.encode())
        return cast(R, await self._bus.codec.decode(self._topic, value)) if value else None

    def put(self, record: R) -> None:
        value = self._stored[record.key.encode()] = self._bus.codec.encode(self._topic, record)
        self._log(record.key, value)

    def remove(self, key: str) -> None:
        if self._stored.pop(key.encode(), None):
            self._log(key, None)

    def _log(self, key: str, value: bytes | None) -> None:
        """Assigning to the table takes the partition from the current event; a timer has none."""
        partition = partition_of(call_of(key), self._bus.partitions)
        self._table.send_changelog(partition, key.encode(), value)
