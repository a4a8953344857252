"""The heartbeats by which services know which others work."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from backbone.bus import BrokerDown, Bus
from backbone.records import Heartbeat, now
from backbone.records.telephony import ServiceKind
from backbone.records.topics import HEARTBEATS

HEARTBEAT_SECONDS = 1


async def send_heartbeats(
    bus: Bus, name: str, service: ServiceKind, working: Callable[[], bool]
) -> None:
    while True:
        # A spooled one would say nothing true by the time that it arrived.
        if bus.healthy:
            bus.send(
                Heartbeat(gateway=name, at=now(), calls={}, service=service, working=working())
            )
        await next_beat(HEARTBEAT_SECONDS)


async def next_beat(period: float) -> None:
    """All beat at the same moment, so that a reader gets them in one fetch and not one each."""
    await asyncio.sleep(period / 2)
    await asyncio.sleep(-time.time() % period)


async def follow_heartbeats(
    bus: Bus, note: Callable[[Heartbeat, float], None], *, rest: float, retry_seconds: float
) -> None:
    """`note` gets each heartbeat from now on, with the `time.monotonic` at which it was read."""
    while True:
        with suppress(BrokerDown):
            async with bus.tail([HEARTBEATS], rest=rest) as tail:
                async for batch in tail:
                    for heartbeat in (entry.record for entry in batch):
                        if isinstance(heartbeat, Heartbeat):
                            note(heartbeat, time.monotonic())
        await asyncio.sleep(retry_seconds)
