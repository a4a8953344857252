"""How fast `callstream rebuild` projects, with how much memory, and how soon a change is stored.

    python -m bench.rebuild [CALLS ...]

It starts a Kafka, a PostgreSQL and a Redis of its own, or uses those of CALLSTREAM_TEST_HOME.
"""

import asyncio
import json
import os
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from backbone import database, topics
from backbone.bus import open_bus
from backbone.live import open_live_view
from callstream.stack import Stack
from tests.isolation import isolated
from tests.projections.calls import Call, generate, publish
from tests.projections.rig import caught_up, start
from tests.waiting import eventually

TURNS = 200


async def rebuild(settings, count):
    async with open_bus(settings) as bus:
        await publish(bus, generate(count))
    process, peak = await start(settings, "rebuild", "--json"), 0
    finishing = asyncio.create_task(process.communicate())
    while not finishing.done():
        with suppress(psutil.Error):
            peak = max(peak, psutil.Process(process.pid).memory_info().rss)
        await asyncio.sleep(0.1)
    done = json.loads(finishing.result()[0])
    rate = round(done["records"] / done["seconds"])
    return done | {"records_a_second": rate, "peak_mib": round(peak / 2**20)}


async def change_delay(settings):
    """From publishing an utterance to the notice from each store, over one long call."""
    database.migrate(settings)
    sinks = await start(settings, "run", "sinks")
    try:
        async with open_bus(settings) as bus, open_live_view(settings) as live:
            await publish(bus, [call := Call().greet()])
            await eventually(live.fresh)
            await eventually(lambda: caught_up(bus, "sinks-postgres", topics.CALL_HISTORY))
            async with live.changes() as changes:
                notices = {"postgres": database.changed_calls(settings), "redis": changes}
                delays = [await _one_change(bus, call, notices) for _ in range(TURNS)]
    finally:
        sinks.terminate()
        await sinks.communicate()
    cuts = [statistics.quantiles(column, n=20) for column in zip(*delays, strict=True)]
    return {
        store: {"median_ms": round(cut[9], 1), "p95_ms": round(cut[18], 1)}
        for store, cut in zip(notices, cuts, strict=True)
    }


async def _one_change(bus, call, notices):
    async def arrival(source):
        await anext(source)
        return time.monotonic()

    arrivals = asyncio.gather(*map(arrival, notices.values()))
    await asyncio.sleep(0.2)
    sent = time.monotonic()
    await bus.publish(call.utter("caller", "And what about Sundays?").records[-1])
    return [(at - sent) * 1000 for at in await arrivals]


def main(counts):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if shared := os.environ.get("CALLSTREAM_TEST_HOME"):
            infra = Stack(Path(shared)).settings()
        else:
            infra = stack.enter_context(Stack(folder / "infra").start(only=())).settings()
        for count in counts:
            with isolated(infra, folder / "home") as settings:
                print(json.dumps(asyncio.run(rebuild(settings, count))), flush=True)
        with isolated(infra, folder / "home") as settings:
            print(json.dumps(asyncio.run(change_delay(settings))))


if __name__ == "__main__":
    main([int(count) for count in sys.argv[1:]] or [1000, 10_000])
