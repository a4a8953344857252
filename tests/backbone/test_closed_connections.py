"""A broker's connection that has closed, on the event loop that the services use."""

import asyncio

import pytest
import uvloop
from aiokafka.errors import KafkaConnectionError
from aiokafka.protocol.metadata import MetadataRequest

from backbone.bus.connection import open_consumer


def test_a_request_on_a_connection_that_has_just_closed_is_a_connection_error(settings):
    async def ask():
        async with open_consumer(settings) as consumer:
            client = consumer._client
            connection = await client._get_conn(client.get_random_node())
            connection._writer.transport.abort()
            # The transport closes at the loop's next step, and its reader wakes a step later.
            await asyncio.sleep(0)
            with pytest.raises(KafkaConnectionError):
                await connection.send(MetadataRequest([]))
            assert await asyncio.wait_for(client.force_metadata_update(), 30)

    uvloop.run(ask())
