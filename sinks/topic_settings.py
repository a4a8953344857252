"""Changing the settings of topics that exist, and cutting off their oldest records."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from datetime import timedelta

from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, RecordsToDelete
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import KafkaError, for_code

from backbone import topics
from backbone.bus import BrokerDown, client_options
from backbone.bus.connection import stop_soon
from backbone.errors import CallstreamError
from backbone.settings import Settings

# DescribeConfigs gives this as the source of a value that was set on the topic itself.
_SET_ON_TOPIC = 1


class BrokerRefused(CallstreamError):
    pass


@asynccontextmanager
async def _admin(settings: Settings) -> AsyncIterator[AIOKafkaAdminClient]:
    admin = AIOKafkaAdminClient(**client_options(settings), request_timeout_ms=10_000)
    try:
        await admin.start()
        yield admin
    except KafkaError as error:
        raise BrokerDown(f"Kafka at {settings.kafka} can't be used: {error!r}") from None
    finally:
        await stop_soon(admin.close())


async def apply_retention(settings: Settings) -> None:
    """Give every topic the settings that it would be created with today."""
    retention = timedelta(days=settings.topic_retention_days)
    await configure(settings, {topic: topic.config(retention) for topic in topics.ALL})


async def configure(settings: Settings, wanted: Mapping[topics.Topic, Mapping[str, str]]) -> None:
    by_name = {settings.topic_prefix + topic.name: values for topic, values in wanted.items()}
    async with _admin(settings) as admin:
        # AlterConfigs replaces all of a topic's own settings, so the others are sent back with it.
        changed = [
            ConfigResource(ConfigResourceType.TOPIC, name, own | dict(by_name[name]))
            for name, own in (await _own_settings(admin, list(by_name))).items()
            if not by_name[name].items() <= own.items()
        ]
        for answer in await admin.alter_configs(changed) if changed else ():
            for code, _, _, name in answer.resources:
                _check(code, name)


async def cut_before(settings: Settings, offsets: Mapping[TopicPartition, int]) -> None:
    if offsets:
        async with _admin(settings) as admin:
            await admin.delete_records({at: RecordsToDelete(end) for at, end in offsets.items()})


async def _own_settings(admin: AIOKafkaAdminClient, names: list[str]) -> dict[str, dict[str, str]]:
    asked = [ConfigResource(ConfigResourceType.TOPIC, name) for name in names]
    found = {}
    for answer in await admin.describe_configs(asked):
        for code, _, _, name, entries in answer.resources:
            _check(code, name)
            found[name] = {entry[0]: entry[1] for entry in entries if entry[3] == _SET_ON_TOPIC}
    return found


def _check(code: int, topic: str) -> None:
    if code:
        raise BrokerRefused(f"Kafka refused the settings of {topic}: {for_code(code).__name__}.")
