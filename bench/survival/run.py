"""Real SIP calls, while every service is killed and frozen and every dependency goes down.

python -m bench.survival.run [--calls 200] [--faults 60] [--pairs 10] [--at-once 12] [--seed 1]
"""

import argparse
import asyncio
import gc
import json
import logging
import random
import tempfile
from collections import Counter
from itertools import count
from pathlib import Path

import uvloop

from bench.survival import audit
from bench.survival.faults import inflict, plan
from bench.survival.rig import BOOKING_SCRIPT, SCRIPT, converse, running_rig
from callstream.caller.dialer import open_dialer

BETWEEN_FAULTS_SECONDS = 1.5
LONG_SILENCE_SECONDS = 3


async def survive(rig, faults, least_calls, at_once, seed):
    """Calls go on until there have been enough, and every fault has struck."""
    calls, rng, struck = [], random.Random(seed), asyncio.Event()
    numbers = count()

    async def caller(delay):
        await asyncio.sleep(delay)
        while not struck.is_set() or len(calls) < least_calls:
            number = next(numbers)
            script = BOOKING_SCRIPT if number % 3 == 2 else SCRIPT
            calls.append(await converse(rig, dialer, script, f"+1212555{number % 10_000:04}"))
            # A full collection over thousands of kept calls stops every phone for up to 2 s,
            # which would be counted as the agent's silence.
            gc.freeze()
            await asyncio.sleep(rng.uniform(0.2, 2))

    async with open_dialer(rig.stack) as dialer, asyncio.TaskGroup() as group:
        for _ in range(at_once):
            group.create_task(caller(rng.uniform(0, 10)))
        await asyncio.sleep(10)
        for fault in faults:
            await asyncio.to_thread(inflict, rig.stack, fault)
            await asyncio.sleep(BETWEEN_FAULTS_SECONDS)
        struck.set()
    log, lacking = await audit.settled(rig.stack.settings())
    return report(rig, faults, calls, log, lacking)


def report(rig, planned, calls, log, lacking):
    faults = [*planned, *(fault.second for fault in planned if fault.second)]

    def blame(at, until=None):
        met = [one for one in faults if one.began <= (until or at) and at < one.ended + 3]
        return ", ".join(f"{f.kind} {f.part} at {f.began - at:.1f}" for f in met) or "no fault"

    booked = audit.bookings(rig.stack.settings())
    answered = [call for call in calls if call]
    stayed = {call_id: audit.stayed(recorded, faults) for call_id, recorded in log.items()}
    judged = [one for one in stayed.values() if one is not None]
    silences, callers_own = [], 0
    for call in answered:
        recorded = log.get(call.call_id)
        for seconds, began in audit.silences(call, recorded):
            if seconds > 2 and audit.callers_own(call, recorded, seconds, began):
                callers_own += seconds > LONG_SILENCE_SECONDS
            elif seconds > 1:
                silences.append((seconds, began, call.call_id))
    silences.sort(reverse=True)
    return {
        "calls": len(calls),
        "faults": Counter(fault.kind for fault in faults),
        "pairs": len(faults) - len(planned),
        "dropped": audit.dropped(calls, log),
        "orders": len(rig.orders),
        "bookings": len(booked),
        "warm_transfers": sum(bool(audit.events(one, "transfer_started")) for one in log.values()),
        "doubled": [key for key, times in (rig.orders + booked).items() if times > 1]
        + [twice for recorded in log.values() for twice in audit.doubled(recorded)],
        "missing_from_projections": lacking,
        "calls_under_a_failed_process": len(judged),
        "stayed_with_ai": round(sum(judged) / max(1, len(judged)), 3),
        "left_the_ai": [
            f"{call_id}: {log[call_id].view.handoff_code}; {blame(joined.at.timestamp())}"
            for call_id, kept in stayed.items()
            if kept is False
            for joined in audit.events(log[call_id], "queue_joined")[:1]
        ],
        "never_had_the_ai": sum(not audit.events(one, "media_attached") for one in log.values()),
        "never_on_the_log": sum(call.call_id not in log for call in answered),
        "longest_to_queue_with_no_broker_seconds": round(
            max(audit.waits_for_queue(log, faults), default=0), 2
        ),
        "longest_silence_seconds": round(silences[0][0], 2) if silences else None,
        "long_pauses_of_the_test_caller": callers_own,
        "long_silences": [
            f"{call_id}: {seconds:.1f} s from {began:.1f}; {blame(began, began + seconds)}; "
            + audit.during(log.get(call_id), seconds, began)
            for seconds, began, call_id in silences
            if seconds > LONG_SILENCE_SECONDS
        ],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=200)
    parser.add_argument("--faults", type=int, default=60, help="kills and freezes")
    parser.add_argument("--outages", type=int, default=1, help="of each dependency, and restarts")
    parser.add_argument("--pairs", type=int, default=10, help="faults that a second one joins")
    parser.add_argument("--at-once", type=int, default=12)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a new folder in which the stack's data stays")
    asked = parser.parse_args()
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    with tempfile.TemporaryDirectory() as folder, running_rig(asked.keep or Path(folder)) as rig:
        services = [name for name, part in rig.stack.status().parts.items() if part.is_service]
        faults = plan(services, asked.faults, asked.outages, asked.seed, asked.pairs)
        found = uvloop.run(survive(rig, faults, asked.calls, asked.at_once, asked.seed))
    print(json.dumps(found, indent=2))


if __name__ == "__main__":
    main()
