"""Real SIP calls on three hosts, while a broker is killed, then a host, and then one is cut off.

python -m bench.hosts.run [--at-once 6] [--down 15] [--stock-brokers] [--keep FOLDER]

It needs root and iproute2. The hosts have no way out, so run `callstream demo` once before it.
"""

import argparse
import asyncio
import json
import logging
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from itertools import count, pairwise
from pathlib import Path

import uvloop

from backbone.agents import Agents
from backbone.bus import open_bus
from backbone.records import topics
from bench.hosts.machines import BROKERS, QUICK_FAILOVER, Host, relayed
from bench.hosts.network import HOSTS, Network, open_network
from bench.survival import audit
from bench.survival.faults import Fault
from bench.survival.rig import BOOKING_SCRIPT, SCRIPT, converse, running_rig
from callstream.bench import instant
from callstream.caller.dialer import open_dialer
from callstream.stack.asterisk_config import queue_config_json

# These two have one copy each, and no work once Asterisk's machine is gone.
BESIDE_ASTERISK = ("asterisk", "ami", "watchdog")
# An order, which is an effect outside, then a question and a handoff.
ORDERING = SCRIPT[1:]
SETTLE_SECONDS, CATCH_UP_SECONDS = 10, 20
BEGAN = time.monotonic()


def tell(news):
    print(f"{time.monotonic() - BEGAN:4.0f} s  {time.strftime('%X')}  {news}", file=sys.stderr)


@contextmanager
def running_hosts(network, folder, tuning):
    hosts = {number: Host(number, network, folder / f"host-{number}") for number in HOSTS}
    with ExitStack() as held:
        for host in hosts.values():
            held.callback(host.kill)
        for formatting in [host.format_broker(tuning) for host in hosts.values()]:
            formatting.wait()
        for host in hosts.values():
            host.start_broker()
        for host in hosts.values():
            host.wait_broker()
        tell("The brokers are up.")
        cluster = {"CALLSTREAM_KAFKA": BROKERS, "CALLSTREAM_REPLICAS": "3"}
        cluster["CALLSTREAM_PARTITIONS"] = str(len(HOSTS))
        if tuning:
            cluster["CALLSTREAM_KAFKA_SESSION_SECONDS"] = "3"
        rig = held.enter_context(running_rig(folder / "pbx", cluster, BESIDE_ASTERISK))
        shared, agents = rig.stack.environment(), rig.stack.settings().agents
        queues = queue_config_json(list(Agents(agents).by_id.values()))
        shared |= instant.ENVIRONMENT | {
            "AI_VOICE_ENABLED": "true",
            "AI_VOICE_QUEUE_CONFIG_JSON": queues,
        }
        servers = [shared[f"CALLSTREAM_{name}"] for name in ("AMI", "POSTGRES", "REDIS")]
        named = " ".join([*servers, (agents / "bank/agent.toml").read_text()])
        held.enter_context(relayed(map(int, re.findall(r"127\.0\.0\.1:(\d+)", named))))
        for host in hosts.values():
            held.callback(host.kill)
            host.configure(shared, agents)
            host.start_services()
        for host in hosts.values():
            host.wait_ready()
            host.start_writer()
        tell("The services are ready.")
        yield rig, hosts


def inflict(network, host, fault, down):
    """Return once the host is whole again."""
    tell(f"{fault.kind} {fault.part}")
    fault.began = time.time()
    if fault.kind == "kill the broker of":
        host.kill("kafka")
    else:
        # First, since a machine that loses its power closes no connection.
        network.cut(host.number)
    if fault.kind == "kill":
        host.kill()
    time.sleep(down)
    network.join(host.number)
    tell(f"{fault.part} comes back")
    if "kafka" not in host.running:
        host.start_broker()
    host.wait_ready()
    host.wait_broker()
    if "writer" not in host.running:
        host.start_writer()
    fault.ended = time.time()


async def survive(network, rig, hosts, at_once, down):
    kinds = ("kill the broker of", "kill", "cut off")
    faults = [Fault(kind, f"host {number}") for kind, number in zip(kinds, HOSTS, strict=True)]
    calls, numbers, struck = [], count(), asyncio.Event()

    async def caller(delay):
        await asyncio.sleep(delay)
        while not struck.is_set():
            number = next(numbers)
            script = BOOKING_SCRIPT if number % 3 == 2 else ORDERING
            calls.append(await converse(rig, dialer, script, f"+1212555{number:04}"))

    async with open_dialer(rig.stack) as dialer, asyncio.TaskGroup() as group:
        for place in range(at_once):
            group.create_task(caller(SETTLE_SECONDS * place / at_once))
        for fault, host in zip(faults, hosts.values(), strict=True):
            await asyncio.sleep(SETTLE_SECONDS)
            await asyncio.to_thread(inflict, network, host, fault, down)
        struck.set()
    tell("The last call has ended.")
    for host in hosts.values():
        host.kill("writer")
    audit.CATCH_UP_SECONDS = CATCH_UP_SECONDS
    log, lacking = await audit.settled(rig.stack.settings())
    async with open_bus(rig.stack.settings()) as bus:
        stored = {entry.key async for batch in bus.read([topics.QUEUE_STATUS]) for entry in batch}
    return report(rig, hosts, faults, calls, log, stored) | {"missing_from_projections": lacking}


def report(rig, hosts, faults, calls, log, stored):
    answered = [call for call in calls if call]
    acknowledged = {number: host.acknowledged() for number, host in hosts.items()}
    written = [key for own in acknowledged.values() for key in own]
    # A reader is given a record only once every replica in step has it.
    read = [(call.call_id, record.key) for call in answered for record in call.records]
    kept = {(call_id, one.key) for call_id, recorded in log.items() for one in recorded.records}
    booked = audit.bookings(rig.stack.settings())
    silences = [
        (seconds, began)
        for call in answered
        for seconds, began in audit.silences(call, log.get(call.call_id))
        if seconds > 1 and not audit.callers_own(call, log.get(call.call_id), seconds, began)
    ]

    def under(fault, other_host):
        def meets(seconds, began):
            return began < fault.ended and fault.began < began + seconds

        met = [one for one in log.values() if audit.with_ai(one, fault.began)]
        times = sorted(acknowledged[other_host].values())
        gaps = [(after - before, before) for before, after in pairwise(times)]
        return {
            "calls_with_the_ai": len(met),
            "their_handoffs": Counter(one.view.handoff_code for one in met),
            "longest_wait_for_a_write": round(max((g[0] for g in gaps if meets(*g)), default=0), 1),
            "longest_silence": round(max((s[0] for s in silences if meets(*s)), default=0), 1),
        }

    return {
        "calls": len(calls),
        "dropped": audit.dropped(calls, log),
        "acknowledged_records": len(written) + len(read),
        "lost": [key for key in written if key not in stored]
        + [key for call_id, key in read if (call_id, key) not in kept],
        "effects": len(rig.orders) + len(booked),
        "doubled": [key for key, times in (rig.orders + booked).items() if times > 1],
        # A gateway that is cut off also logs what it played to nobody.
        "logged_twice": [twice for recorded in log.values() for twice in audit.doubled(recorded)],
        "never_had_the_ai": sum(not audit.events(one, "media_attached") for one in log.values()),
        "faults": {
            f"{fault.kind} {fault.part}": under(fault, number % len(HOSTS) + 1)
            for number, fault in zip(HOSTS, faults, strict=True)
        },
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--at-once", type=int, default=6)
    parser.add_argument("--down", type=float, default=15, help="seconds that each fault lasts")
    parser.add_argument("--stock-brokers", action="store_true", help="Kafka's own timeouts")
    parser.add_argument("--keep", type=Path, help="a new folder in which the hosts' data stays")
    parser.add_argument("--inside", help=argparse.SUPPRESS)
    asked = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if not asked.inside:
        with open_network() as network:
            again = (sys.executable, "-m", __spec__.name, *sys.argv[1:], "--inside", network.name)
            with subprocess.Popen(network.on("pbx", *again), start_new_session=True) as inner:
                try:
                    sys.exit(inner.wait())
                finally:
                    inner.terminate()
                    inner.wait()
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    network, tuning = Network(asked.inside), {} if asked.stock_brokers else QUICK_FAILOVER
    with (
        tempfile.TemporaryDirectory() as folder,
        running_hosts(network, asked.keep or Path(folder), tuning) as (rig, hosts),
    ):
        found = uvloop.run(survive(network, rig, hosts, asked.at_once, asked.down))
        print(json.dumps(found, indent=2), flush=True)


if __name__ == "__main__":
    main()
