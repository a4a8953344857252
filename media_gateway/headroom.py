"""How many calls a gateway can serve quickly just now, by what it measures of itself."""

import math
import time
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path

import psutil

# The share of the time for which the event loop may be running or waiting for a core. The loop
# gets its turns even on a full machine, where longer work such as a decision already queues.
BUSIEST, BUSIEST_ON_A_FULL_MACHINE = 0.6, 0.2
FULL_MACHINE = 0.75
# Until its caller has spoken, a call shows about two thirds of what it will cost.
_NEW_CALL_SECONDS, _NEW_CALL_GROWTH = 6, 0.5
# With fewer calls, the loop's time says more of a start or a reload than of what a call costs.
FEWEST_CALLS = 8
# Long enough that a few turns which happen to fall together don't make the machine look full.
_LOAD_SECONDS = 3
_REPLIES_SECONDS = 10
# A reply is slow past this share of its budget, which leaves the calls in progress room to spare.
_SLOW = 0.4
_SLOW_SHARE, _FEWEST_SLOW = 1 / 3, 2
_SCHEDULER_FIGURES = Path("/proc/thread-self/schedstat")


@dataclass(frozen=True)
class LoadSample:
    """The times are running totals, in seconds."""

    at: float
    calls: int
    runnable: float
    """The event loop ran or waited for a core, so other programs' load shows too."""
    spare: float
    """The machine's average core was idle, or did niced work, which gives way to calls."""

    @classmethod
    def take(cls, calls: int) -> "LoadSample":
        times = psutil.cpu_times()
        spare = (times.idle + times.iowait + times.nice) / (psutil.cpu_count() or 1)
        return cls(time.monotonic(), calls, _runnable_seconds(), spare)


def _runnable_seconds() -> float:
    try:
        ran, waited, _ = map(int, _SCHEDULER_FIGURES.read_text().split())
    except FileNotFoundError:
        # A kernel that was built without CONFIG_SCHED_INFO.
        return time.thread_time()
    return (ran + waited) / 1e9


@dataclass
class Headroom:
    """It reads no clock. Times are in seconds."""

    reply_budget: float
    limit: float = math.inf
    """As of the latest sample."""
    _samples: deque[LoadSample] = field(default_factory=deque)
    _replies: deque[tuple[float, bool]] = field(default_factory=deque)

    def replied(self, at: float, work: float) -> None:
        """`work` leaves out the waits for outside services, which fewer calls would not shorten."""
        self._replies.append((at, work > _SLOW * self.reply_budget))

    def note(self, sample: LoadSample) -> None:
        self._samples.append(sample)
        while self._samples[0].at < sample.at - _NEW_CALL_SECONDS:
            self._samples.popleft()
        while self._replies and self._replies[0][0] < sample.at - _REPLIES_SECONDS:
            self._replies.popleft()
        # Only a call can show that replies are quick again, so one is always taken.
        by_replies = max(1, sample.calls) if self._replies_slow() else math.inf
        self.limit = min(self._by_load(sample), by_replies)

    def _by_load(self, last: LoadSample) -> float:
        recent = [one for one in self._samples if one.at >= last.at - _LOAD_SECONDS]
        first = recent[0]
        if last.runnable <= first.runnable or not last.calls:
            return math.inf
        seconds = last.at - first.at
        new_share = 1 - min(one.calls for one in self._samples) / last.calls
        machine = (1 - (last.spare - first.spare) / seconds) * (1 + _NEW_CALL_GROWTH * new_share)
        allowed = BUSIEST if machine < FULL_MACHINE else BUSIEST_ON_A_FULL_MACHINE
        busy = (last.runnable - first.runnable) / seconds
        calls = sum(one.calls for one in recent) / len(recent)
        return max(FEWEST_CALLS, calls * allowed / busy)

    def _replies_slow(self) -> bool:
        slow = sum(is_slow for _, is_slow in self._replies)
        return slow >= max(_FEWEST_SLOW, _SLOW_SHARE * len(self._replies))
