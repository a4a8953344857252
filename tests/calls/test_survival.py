"""The short form of the fault run in `bench/survival`. How long a caller waits is left to that."""

import asyncio
import hashlib

import pytest

from backbone.telephony.ami import connect
from bench.survival import audit
from bench.survival.faults import Fault
from bench.survival.rig import SCRIPT, running_rig, say_until_understood
from bench.survival.run import survive
from callstream.caller.dialer import open_dialer
from tests.isolation import PATIENT
from tests.waiting import eventually

pytestmark = pytest.mark.usefixtures("servers")


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    with running_rig(tmp_path_factory.mktemp("survival"), PATIENT) as running:
        yield running


async def test_a_conversation_goes_on_across_kills_with_nothing_said_or_done_twice(rig):
    earlier = rig.orders.copy()
    async with open_dialer(rig.stack) as dialer:
        async with dialer.dial() as call:
            victims = ("gateway", "orchestrator-1", "gateway", "orchestrator-2", "commands")
            for (line, understood), victim in zip(SCRIPT, victims, strict=True):
                await call.listen()
                if victim == "gateway":
                    victim = call.events("media_attached")[-1].gateway
                await asyncio.to_thread(rig.stack.kill, victim)
                assert await say_until_understood(rig, call, line, understood), line
                await asyncio.to_thread(rig.stack.wait_healthy)
            await eventually(lambda: call.events("operator_connected"))
        log, lacking = await audit.settled(rig.stack.settings())
    recorded = log[call.call_id]
    assert (recorded.view.handoff_code, audit.doubled(recorded)) == ("caller_request", [])
    assert len(audit.events(recorded, "media_attached")) >= 3
    assert list((rig.orders - earlier).values()) == [1]
    assert lacking == []


async def test_a_gateway_that_has_started_again_is_no_longer_spared(rig):
    address = rig.stack.status().wiring.gateways[0]
    lost = f"CALLSTREAM_LOST_{hashlib.md5(address.encode()).hexdigest()}"
    async with connect(rig.stack.settings()) as ami:

        async def cleared():
            return await ami.value(lost) == "0"

        await ami.send("Setvar", Variable=lost, Value="1")
        await asyncio.to_thread(rig.stack.restart, "gateway-1")
        await eventually(cleared)


async def test_no_call_is_dropped_nor_record_lost_in_freezes_and_outages(rig):
    faults = [
        Fault("freeze", "gateway-1"),
        Fault("outage", "postgres"),
        Fault("outage", "kafka"),
        Fault("kill", "sinks"),
        Fault("outage", "ami-link"),
    ]
    found = await survive(rig, faults, least_calls=4, at_once=3, seed=1)
    assert (found["dropped"], found["doubled"], found["missing_from_projections"]) == ([], [], [])


async def test_a_call_that_asterisk_loses_in_a_crash_is_closed_and_the_next_is_answered(rig):
    async with open_dialer(rig.stack) as dialer:
        async with dialer.dial() as lost:
            await lost.listen()
            await asyncio.to_thread(rig.stack.kill, "asterisk")
            (ended,) = await eventually(lambda: lost.events("ended"))
        await asyncio.to_thread(rig.stack.wait_healthy)
        async with dialer.dial() as call:
            assert await say_until_understood(rig, call, *SCRIPT[0])
    _, lacking = await audit.settled(rig.stack.settings())
    assert (ended.cause, lacking) == ("asterisk_restarted", [])
