"""How long the local stack takes to start, to replace a killed service, and to stop.

Usage: python bench/startup.py [--cold] [--only NAMES]
With --cold, the first start downloads everything into empty caches.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import psutil

from callstream.stack import Stack


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return round(time.perf_counter() - began, 1)


def command(*words: str) -> Callable[[], object]:
    line = [sys.executable, "-m", "callstream", *words]
    return partial(subprocess.run, line, check=True, stdout=subprocess.DEVNULL)


def replace(stack: Stack, name: str) -> None:
    stack.kill(name)
    stack.wait_healthy()


def measure(home: Path, options: list[str]) -> dict[str, object]:
    with Stack(home) as stack:
        figures: dict[str, object] = {"first_up": seconds(command("up", *options))}
        figures["down"] = seconds(command("down"))
        figures["warm_up"] = seconds(command("up", *options))
        family = psutil.Process(stack.status().supervisor).children(recursive=True)
        figures["memory_mib"] = sum(one.memory_full_info().pss for one in family) >> 20
        figures["back_after_sigkill"] = {
            name: seconds(partial(replace, stack, name)) for name in stack.pids()
        }
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cold", action="store_true")
    parser.add_argument("--only")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CALLSTREAM_HOME"] = f"{folder}/home"
        if arguments.cold:
            # Open, so that root's PostgreSQL is fetched into this cache too.
            Path(folder).chmod(0o755)
            os.environ |= {"CALLSTREAM_CACHE": f"{folder}/cache", "HF_HOME": f"{folder}/models"}
        options = ["--only", arguments.only] if arguments.only else []
        print(json.dumps(measure(Path(folder, "home"), options), indent=2))


if __name__ == "__main__":
    main()
