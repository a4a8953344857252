"""Callstream and its peers under the same callers, one after another.

Usage: python bench/peers/compare.py RESULTS [--seconds S] [--repeats N] [SIDE=CALLS,CALLS...]...
Each load adds a line of JSON to RESULTS. Each peer is installed in an environment of its own.
Each repeat goes through all the sides again, on new processes.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from pathlib import Path

from backbone.downloads.cache import once
from backbone.runtime.paths import ROOT, cache_dir
from callstream.bench.load import Load
from callstream.bench.rig import running_rig
from callstream.bench.script import load_script

RELEASES = {"pipecat": "pipecat-ai==1.15.0", "livekit": "livekit-agents==1.8.10"}
LOADS = (
    "callstream=10,50,80",
    # A new stack for each heavy load, as its encoder would remember the sentences of the last.
    "callstream=100",
    "callstream=130",
    "callstream=160",
    "pipecat-defaults=2,6",
    "pipecat-tuned=2,6,12",
    "pipecat-timer=12,16,24,30,36,42",
    "livekit-defaults=4,12",
)


def python_of(peer):
    # The one that `make install` fetched, or else the system's.
    uv = shutil.which("uv", path=ROOT / ".tools/bin") or "uv"

    def install(folder):
        subprocess.run([uv, "venv", "-q", "--python", sys.executable, folder], check=True)
        packages = ["--compile-bytecode", RELEASES[peer], "uvloop"]
        subprocess.run([uv, "pip", "install", "-q", "--python", folder, *packages], check=True)

    return once(cache_dir() / "bench" / RELEASES[peer].replace("==", "-"), install) / "bin/python"


@contextmanager
def running_peer(side, script):
    """A process for each core."""
    peer, setup = side.split("-")
    command = [python_of(peer), Path(__file__).with_name(f"{peer}_agent.py"), setup]
    environment = {"PYTHONPATH": str(ROOT), "OPENBLAS_NUM_THREADS": "1"}
    with ExitStack() as stack:
        servers = []
        for _ in range(os.cpu_count()):
            server = subprocess.Popen(command, stdout=subprocess.PIPE, env=environment)
            servers.append(stack.enter_context(server))
            stack.callback(server.kill)
        addresses = [("127.0.0.1", int(server.stdout.readline())) for server in servers]
        pids = {f"{peer}-{number}": server.pid for number, server in enumerate(servers, 1)}
        yield Load(script, addresses, lambda: pids)


def summary(runs):
    """A line for each side and load, with each run's figure."""
    for (side, calls), own in runs.items():
        yield (
            f"{side} at {calls} calls: held in {sum(one.held for one in own)} of {len(own)}; "
            f"CPU a call {[one.cpu_per_call_second for one in own]}; "
            f"reply p95 {[one.reply_ms.p95 for one in own]}; "
            f"decision p99 {[one.decision_ms.p99 for one in own]}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("results", type=Path)
    parser.add_argument("loads", nargs="*", default=LOADS)
    parser.add_argument("--seconds", type=int, default=30)
    parser.add_argument("--repeats", type=int, default=1)
    options, script = parser.parse_intermixed_args(), load_script()
    runs = defaultdict(list)
    for side, _, counts in [load.partition("=") for load in options.loads] * options.repeats:
        with running_rig(script) if side == "callstream" else running_peer(side, script) as system:
            for calls in map(int, counts.split(",")):
                figures = system.measure(calls, options.seconds)
                runs[side, calls].append(figures)
                line = json.dumps({"side": side, "held": figures.held, **figures.model_dump()})
                print(line, flush=True)
                with options.results.open("a") as results:
                    print(line, file=results)
    print(*summary(runs), sep="\n", file=sys.stderr)


if __name__ == "__main__":
    main()
