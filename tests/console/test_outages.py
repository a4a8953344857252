"""The console while a server under it is down."""

import pytest

from callstream.stack import Stack
from tests.console.rig import events, new_call


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("outages")).start(only=["console", "sinks"]) as stack:
        yield stack


async def until_behind(client, behind):
    async with client.stream("GET", "/stream") as response:
        async for name, data in events(response):
            if name == "beat" and data["behind"] == behind:
                return
    pytest.fail("The stream ended.")


async def live_ids(client):
    return [call["call_id"] for call in (await client.get("/asterisk/live-calls")).json()["items"]]


@pytest.mark.parametrize("server", ["kafka", "redis"])
async def test_the_stream_says_that_it_is_behind_and_the_calls_stay_listed(rig, server):
    await rig.store(call := new_call().greet())
    client, pid = await rig.program(), rig.stack.part("console").pid
    await until_behind(client, False)
    with rig.stack.held(server, freeze=True):
        await until_behind(client, True)
        assert call.id in await live_ids(client)
    await until_behind(client, False)
    assert rig.stack.part("console").pid == pid


async def test_without_postgresql_nobody_gets_in_until_it_is_back(rig):
    await rig.store(call := new_call().greet())
    client = await rig.signed_in(await rig.user())
    with rig.stack.held("postgres"):
        assert (await client.get("/asterisk/live-calls")).status_code == 503
        assert (
            await client.post("/session", json={"name": "a", "password": "b"})
        ).status_code == 503
    assert call.id in await live_ids(client)
