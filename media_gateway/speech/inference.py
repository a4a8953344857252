"""How the local models share the processor."""

import asyncio
import os
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import TypeVar

import onnxruntime

from media_gateway.speech.settings import SpeechSettings

Result = TypeVar("Result")

# Models this small gain nothing from more; further cores serve further calls instead.
MOST_THREADS = 4

_awaited: Counter[str] = Counter()


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def threads() -> int:
    """The threads of one model run. With one on every core, any other work would stall them all."""
    return SpeechSettings.load().speech_threads or max(1, min(cores() // 2, MOST_THREADS))


def lanes() -> int:
    """How many runs of one kind go on at once."""
    return max(1, cores() // threads())


async def in_turn(queue: str, work: Callable[[], Result]) -> Result:
    """Run `work` off the event loop. Work that is cancelled while it queues is never started."""
    _awaited[queue] += 1
    try:
        return await asyncio.get_running_loop().run_in_executor(_workers(queue), work)
    finally:
        _awaited[queue] -= 1


def is_idle(queue: str) -> bool:
    return not _awaited[queue]


@cache
def _workers(queue: str) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(lanes(), queue)


def onnx_session(model: Path, thread_count: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count
    options.inter_op_num_threads = 1
    options.log_severity_level = 3
    # Idle threads would otherwise spin, and take the cores from the next stage of the turn.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
