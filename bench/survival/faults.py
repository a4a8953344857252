"""What is done to the stack."""

import random
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import psutil

from callstream.stack.fetch.asterisk import fetch_asterisk

OUTAGES = ("kafka", "postgres", "redis", "ami-link")
CALL_PATH = ("ami", "router", "commands", "watchdog", "gateway", "orchestrator", "tools")
FROZEN_SECONDS, OUTAGE_SECONDS = 6, 8


@dataclass
class Fault:
    kind: str
    part: str
    began: float = 0
    ended: float = 0
    second: "Fault | None" = None
    """Strikes a second later, before the stack is whole again."""


def plan(services, count, outages, seed, pairs=0):
    """Each service is killed and frozen in turn, in a seeded order.

    Among those come the outages, and as many rolling restarts. Then `pairs` of the faults are
    joined by a second, which strikes a part that callers depend on.
    """
    rng = random.Random(seed)
    each = [(kind, name) for name in sorted(services) for kind in ("kill", "freeze")]
    rounds = (rng.sample(each, len(each)) for _ in range(count // len(each) + 1))
    faults = [Fault(*one) for turn in rounds for one in turn][:count]
    for one in [*(("outage", part) for part in OUTAGES), ("restart", "all")] * outages:
        faults.insert(rng.randrange(len(faults) + 1), Fault(*one))
    for first in rng.sample([one for one in faults if one.kind != "restart"], pairs):
        others = [one for one in each if one[1] != first.part and one[1].startswith(CALL_PATH)]
        first.second = Fault(*rng.choice(others))
    return faults


def inflict(stack, fault):
    """Return once the stack is whole again."""
    with ThreadPoolExecutor(1) as thread:
        second = fault.second and thread.submit(strike, stack, fault.second, after=1)
        strike(stack, fault)
        if second:
            second.result()
    stack.wait_healthy()
    for one in filter(None, (fault, fault.second)):
        one.ended = time.time()


def strike(stack, fault, after=0):
    time.sleep(after)
    fault.began = time.time()
    if fault.kind == "kill":
        stack.kill(fault.part)
    elif fault.kind == "freeze":
        freeze(stack, fault.part)
    elif fault.kind == "restart":
        stack.restart()
    elif fault.part == "ami-link":
        cut_ami(stack)
    else:
        with stack.held(fault.part):
            time.sleep(OUTAGE_SECONDS)


def freeze(stack, name):
    """The supervisor may replace it. If it doesn't, the process wakes."""
    process = psutil.Process(stack.part(name).pid)
    process.suspend()
    time.sleep(FROZEN_SECONDS)
    with suppress(psutil.NoSuchProcess):
        process.resume()


def cut_ami(stack):
    """Asterisk drops every AMI session and takes no new one, while its calls go on."""
    folder = stack.home.folder("asterisk")
    command = fetch_asterisk().command("-C", folder / "asterisk.conf", "-rx")

    def tell(order):
        return subprocess.run([*command, order], capture_output=True, text=True, check=True).stdout

    file, hold = folder / "manager.conf", stack.home.hold_file("asterisk")
    whole = file.read_text()
    hold.touch()
    # Not `enabled = no`: turning AMI on again would kill some call's thread (docs/faults.md).
    file.write_text(whole.replace("bindaddr = 127.0.0.1", "bindaddr = 127.0.0.2"))
    try:
        tell("manager reload")
        sessions = re.findall(r"127\.0\.0\.1 +\d+ +\d+ +(\d+)", tell("manager show connected"))
        assert sessions, "no AMI session to cut"
        for descriptor in sessions:
            tell(f"manager kick session {descriptor}")
        time.sleep(OUTAGE_SECONDS)
    finally:
        file.write_text(whole)
        tell("manager reload")
        hold.unlink()
