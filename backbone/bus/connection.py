"""Reaching the broker, and making sure that the topics are there."""

import asyncio
import logging
import ssl
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from typing import Any, NamedTuple

from aiokafka import AIOKafkaConsumer
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.coordinator.assignors.range import RangePartitionAssignor
from aiokafka.errors import (
    InvalidSessionTimeoutError,
    KafkaError,
    TopicAlreadyExistsError,
    for_code,
)

from backbone.bus import aiokafka_internals
from backbone.records import topics
from backbone.runtime.errors import CallstreamError, Outage
from backbone.runtime.settings import Settings

_STOP_SECONDS = 1.5
_SETUP_SECONDS = 20
_USUAL_REPLICAS = 3

# aiokafka warns of SASL's PLAIN mechanism at every connection, even one over loopback.
logging.getLogger("aiokafka.conn").addFilter(lambda record: "in the clear" not in str(record.msg))
aiokafka_internals.check_connections_before_sending()


class BrokerDown(Outage):
    pass


class TopicLayout(NamedTuple):
    partitions: int
    replicas: int


def client_options(settings: Settings) -> dict[str, Any]:
    """Arguments that any aiokafka client needs to reach this broker."""
    options: dict[str, Any] = {
        "bootstrap_servers": settings.require("kafka"),
        "security_protocol": settings.kafka_security,
        "client_id": settings.service_name or "callstream",
    }
    if settings.kafka_security.endswith("SSL"):
        options["ssl_context"] = ssl.create_default_context(cafile=settings.kafka_ca_file)
    if settings.kafka_security.startswith("SASL"):
        options["sasl_mechanism"] = settings.kafka_sasl_mechanism
        options["sasl_plain_username"] = settings.require("kafka_username")
        options["sasl_plain_password"] = settings.require("kafka_password")
    return options


def group_options(settings: Settings, group: str, *, urgent: bool = False) -> dict[str, Any]:
    """Arguments that make a consumer a member of one of our groups.

    Callers wait for an `urgent` group's members, turn by turn.
    """
    session_ms = int(1000 * settings.kafka_session_seconds)
    return {
        "group_id": settings.topic_prefix + group,
        "session_timeout_ms": session_ms,
        # A member learns of a rebalance at its next heartbeat.
        "heartbeat_interval_ms": min(session_ms // 5, 500)
        if urgent
        else min(session_ms // 3, 1000),
        "rebalance_timeout_ms": 3 * session_ms,
        # The broker holds a request to join until the rebalance is over.
        "request_timeout_ms": 3 * session_ms + 4000,
        # Ranges give one member the same partition of every topic, and so whole calls.
        "partition_assignment_strategy": [RangePartitionAssignor],
    }


@asynccontextmanager
async def open_consumer(settings: Settings, **options: Any) -> AsyncIterator[AIOKafkaConsumer]:
    defaults = {"request_timeout_ms": 10_000}
    consumer = AIOKafkaConsumer(
        **client_options(settings) | defaults | options,
        enable_auto_commit=False,
        auto_offset_reset="earliest",
    )
    try:
        await consumer.start()
        aiokafka_internals.wake_on_free_brokers(consumer)
        yield consumer
    except KafkaError as error:
        # aiokafka wraps this one, and keeps only its name.
        if InvalidSessionTimeoutError.__name__ in repr(error):
            raise CallstreamError(
                f"Kafka allows no group session of {settings.kafka_session_seconds:g} s. "
                "Unset CALLSTREAM_KAFKA_SESSION_SECONDS, or set it between the broker's "
                "group.min.session.timeout.ms and group.max.session.timeout.ms."
            ) from None
        raise BrokerDown(f"Kafka can't be read: {error!r}") from None
    finally:
        await stop_soon(consumer.stop())


async def replicas_for(admin: AIOKafkaAdminClient, settings: Settings) -> int:
    """How many copies a new topic gets."""
    return settings.replicas or min(
        len((await admin.describe_cluster())["brokers"]), _USUAL_REPLICAS
    )


def durability(replicas: int) -> dict[str, str]:
    """Settings for a new topic. Otherwise a leader that is left alone would still acknowledge."""
    return {"min.insync.replicas": str(replicas // 2 + 1)} if replicas >= _USUAL_REPLICAS else {}


async def stop_soon(stopping: Awaitable[None]) -> None:
    """aiokafka's `stop` waits for a broker that may never answer.

    It may also raise the cancellation of a fetch of its own, which must not pass for ours.
    """
    with suppress(TimeoutError):
        async with asyncio.timeout(_STOP_SECONDS):
            await asyncio.gather(stopping, return_exceptions=True)


async def ensure_topics(settings: Settings) -> TopicLayout:
    """Create the topics that are missing."""
    admin = AIOKafkaAdminClient(**client_options(settings))
    try:
        async with asyncio.timeout(_SETUP_SECONDS):
            await admin.start()
            return await _ensure(admin, settings)
    except (KafkaError, TimeoutError) as error:
        raise BrokerDown(f"Kafka at {settings.kafka} can't be used: {error!r}") from None
    finally:
        await stop_soon(admin.close())


async def _ensure(admin: AIOKafkaAdminClient, settings: Settings) -> TopicLayout:
    wanted = {settings.topic_prefix + topic.name: topic for topic in topics.ALL}
    # No call needs the agents' versions, so a fault in those topics stops no service.
    spare = {settings.topic_prefix + t.name for t in (topics.AGENT_VERSIONS, topics.AGENT_FILES)}
    retention = timedelta(days=settings.topic_retention_days)
    while True:
        described = {
            found["topic"]: found["partitions"]
            for found in await admin.describe_topics()
            if found["topic"] in wanted and found["partitions"]
        }
        counts = {name: len(each) for name, each in described.items()}
        needed = {name: count for name, count in counts.items() if name not in spare}
        if len(set(needed.values())) > 1:
            raise CallstreamError(f"All topics need the same number of partitions: {counts}")
        partitions = next(iter(needed.values()), settings.partitions)
        if len(counts) == len(wanted):
            copies = (len(each[0]["replicas"]) for each in described.values())
            return TopicLayout(partitions, max(copies))
        replicas = await replicas_for(admin, settings)
        durable = durability(replicas)
        answer = await admin.create_topics(
            [
                NewTopic(name, partitions, replicas, None, topic.config(retention) | durable)
                for name, topic in wanted.items()
                if name not in counts
            ]
        )
        for name, code, *said in answer.topic_errors:
            if code not in (0, TopicAlreadyExistsError.errno):
                refusal = f"Kafka refused {name}: {for_code(code).__name__} {said}"
                if name not in spare:
                    raise CallstreamError(refusal)
                logging.getLogger(__name__).error(refusal)
                del wanted[name]
        # A new topic takes a moment to show in the metadata.
        await asyncio.sleep(0.05)
