"""What is done to the stack."""

import random
import re
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil

from callstream.stack.fetch.asterisk import fetch_asterisk

OUTAGES = ("kafka", "postgres", "redis", "ami-link")
FROZEN_SECONDS, OUTAGE_SECONDS = 6, 8


@dataclass
class Fault:
    kind: str
    part: str
    began: float = 0
    ended: float = 0


def plan(services, count, outages, seed):
    """Each service is killed and frozen in turn, in a seeded order.

    Among those come the outages, and as many rolling restarts.
    """
    rng = random.Random(seed)
    each = [(kind, name) for name in sorted(services) for kind in ("kill", "freeze")]
    rounds = (rng.sample(each, len(each)) for _ in range(count // len(each) + 1))
    faults = [Fault(*one) for turn in rounds for one in turn][:count]
    for one in [*(("outage", part) for part in OUTAGES), ("restart", "all")] * outages:
        faults.insert(rng.randrange(len(faults) + 1), Fault(*one))
    return faults


def inflict(stack, fault):
    """Return once the stack is whole again."""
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
    stack.wait_healthy()
    fault.ended = time.time()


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
    file.write_text(re.sub(r"enabled *= *yes", "enabled = no", whole))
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
