"""How fast `callstream rebuild` projects, and with how much memory.

    python -m bench.rebuild [CALLS ...]

It starts a Kafka, a PostgreSQL and a Redis of its own, or uses those of CALLSTREAM_TEST_HOME.
"""

import asyncio
import json
import os
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from backbone.bus import open_bus
from callstream.stack import Stack
from tests.isolation import isolated
from tests.projections.calls import generate, publish
from tests.projections.rig import start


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


if __name__ == "__main__":
    main([int(count) for count in sys.argv[1:]] or [1000, 10_000])
