"""How the local models share the processor."""

import asyncio
import os
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from backbone.onnx_models.sessions import release_memory
from media_gateway.speech.settings import SpeechSettings

Result = TypeVar("Result")

# Models this small gain nothing from more; further cores serve further calls instead.
MOST_THREADS = 4

# Longer than the gap between a call's turns, since memory that was given back is slow to use again.
RELEASE_SECONDS = 15

_awaited: Counter[str] = Counter()
_releases: dict[str, asyncio.TimerHandle] = {}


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
    loop, workers = asyncio.get_running_loop(), _workers(queue)
    _awaited[queue] += 1
    try:
        return await loop.run_in_executor(workers, work)
    finally:
        _awaited[queue] -= 1
        if queue in _releases:
            _releases[queue].cancel()
        _releases[queue] = loop.call_later(RELEASE_SECONDS, workers.submit, release_memory)


def is_idle(queue: str) -> bool:
    return not _awaited[queue]


@cache
def _workers(queue: str) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(lanes(), queue)


def softmax(scores: NDArray[np.float32]) -> NDArray[np.float32]:
    shares: NDArray[np.float32] = np.exp(scores - scores.max())
    shares /= shares.sum()
    return shares
