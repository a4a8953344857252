"""The background process that runs a plan. It reads the plan from standard input."""

import asyncio
import logging
import os
import shutil
import signal
import sys
import time
from asyncio.subprocess import Process
from contextlib import suppress
from itertools import count, groupby
from pathlib import Path

from backbone.runtime.errors import CallstreamError
from callstream.stack import probes
from callstream.stack.home import Home, write_private
from callstream.stack.parts import Part, PartStatus, Probe, StackPlan, Status
from callstream.stack.processes import Processes, is_suspended, log_tail, rotate, signal_all

log = logging.getLogger("supervisor")

STOP_SECONDS = 15
# A part that has run this long is not in a crash loop.
STEADY_SECONDS = 10
_PROBE_SECONDS = 2
_TICK_SECONDS = 0.1
# A ready part is asked at every third look, since a probe makes PostgreSQL start a process.
_LOOKS_A_PROBE = 3
_ROTATE_SECONDS = 5


def restart_delay(crashes: int) -> float:
    """Seconds to wait after this many crashes in a row."""
    return 0 if crashes < 3 else min(2 ** min(crashes - 3, 4) / 2, 5)


class Supervisor:
    def __init__(self, plan: StackPlan) -> None:
        self._plan = plan
        self._home = Home(plan.home)
        self._processes = Processes()
        self._stopping = asyncio.Event()
        self._running: dict[str, Process] = {}
        self._been_ready = {part.name: asyncio.Event() for part in plan.parts}
        parts = {
            part.name: PartStatus(
                name=part.name,
                is_service=part.is_service,
                port=part.probe.port,
                stop_signal=part.stop_signal,
            )
            for part in plan.parts
            if part.probe
        }
        self._status = Status(supervisor=os.getpid(), wiring=plan.wiring, parts=parts)
        self._published = ""

    async def run(self) -> None:
        for stop in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(stop, self._stopping.set)
        try:
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(self._supervise(part)) for part in self._plan.parts]
                tasks += map(group.create_task, (self._housekeeping(), self._rotate_logs()))
                await self._stopping.wait()
                await self._stop_in_order()
                for task in tasks:
                    task.cancel()
        finally:
            self._home.status_file.unlink(missing_ok=True)
            self._processes.close()

    async def _supervise(self, part: Part) -> None:
        try:
            await self._make_folder(part)
            for name in part.after:
                if name in self._been_ready:
                    await self._been_ready[name].wait()
            if part.probe:
                await self._keep_running(part, part.probe)
            else:
                await self._run_once(part, part.command, part.folder)
                self._been_ready[part.name].set()
        except (CallstreamError, OSError) as error:
            if not self._stopping.is_set():
                self._stopping.set()
                log.error("%s did not start.", part.name)
                write_private(self._home.failure_file, f"{part.name} did not start: {error}")

    async def _make_folder(self, part: Part) -> None:
        """Made aside, so that a start that is cut short leaves no half-made database."""
        if part.first_time and not part.folder.exists():
            draft = part.folder.with_suffix(".new")
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(mode=0o700)
            if part.account:
                os.chown(draft, *part.account)
            await self._run_once(part, part.first_time, draft)
            draft.rename(part.folder)

    async def _run_once(self, part: Part, command: list[str], folder: Path) -> None:
        with self._home.log_file(part.name).open("ab") as output:
            offset, extra = output.tell(), part.first_time_environment
            async with self._processes.running(part, command, folder, output, extra) as process:
                if await process.wait():
                    raise self._failure(part, process, offset)

    async def _keep_running(self, part: Part, probe: Probe) -> None:
        state, crashes = self._status.parts[part.name], 0
        while not self._stopping.is_set():
            if self._is_held(part):
                await asyncio.sleep(_TICK_SECONDS)
                continue
            began = time.monotonic()
            try:
                crashed = await self._run_to_its_end(part, probe)
            except OSError as error:
                if not self._status.started:
                    raise
                log.error("%s can't be started: %s", part.name, error)
                crashed = True
            crashes = crashes + 1 if crashed and time.monotonic() - began < STEADY_SECONDS else 0
            state.restarts += 1
            await asyncio.sleep(restart_delay(crashes))

    async def _run_to_its_end(self, part: Part, probe: Probe) -> bool:
        """Whether it crashed, as against being ended from outside while it worked."""
        state = self._status.parts[part.name]
        with self._home.log_file(part.name).open("ab") as output:
            offset = output.tell()
            async with (
                self._processes.running(part, part.command, part.folder, output) as process,
                asyncio.TaskGroup() as group,
            ):
                self._running[part.name], state.pid = process, process.pid
                self._publish()
                watching = group.create_task(self._watch(part, probe, process))
                code = await process.wait()
                watching.cancel()
        worked, state.pid, state.healthy = state.healthy, None, False
        self._publish()
        if not self._status.started:
            raise self._failure(part, process, offset)
        log.info("%s ended with status %s.", part.name, code)
        return not (code == 0 or (worked and code in (-signal.SIGKILL, -signal.SIGTERM)))

    async def _watch(self, part: Part, probe: Probe, process: Process) -> None:
        state = self._status.parts[part.name]
        # Counted in probes and not by the clock, which runs on while a machine sleeps.
        silence, answered = 0.0, False
        for look in count():
            suspended = is_suspended(process.pid)
            if state.healthy and not suspended and look % _LOOKS_A_PROBE:
                await asyncio.sleep(1)
                continue
            held = self._is_held(part)
            ready = False if suspended else await probes.is_ready(probe, _PROBE_SECONDS)
            changed, state.healthy = state.healthy != bool(ready), bool(ready)
            if ready:
                answered = True
                self._been_ready[part.name].set()
            if changed:
                self._publish()
            # Loading models may keep a service from answering before it is first ready.
            stuck = (suspended or (ready is None and answered)) and not held
            pause = 1 if ready else 2 * _TICK_SECONDS
            silence = silence + (_PROBE_SECONDS if ready is None else pause) if stuck else 0
            limit = part.suspended_seconds if suspended else part.silent_seconds
            if silence >= limit and not self._is_held(part):
                log.error("%s is frozen, and is replaced.", part.name)
                signal_all(process.pid, signal.SIGKILL)
            await asyncio.sleep(pause)

    async def _housekeeping(self) -> None:
        while True:
            self._publish()
            if self._plan.owner not in (None, os.getppid()) or not self._home.path.exists():
                self._stopping.set()
            await asyncio.sleep(0.5)

    async def _rotate_logs(self) -> None:
        while True:
            for name in ("supervisor", *self._been_ready):
                rotate(self._home.log_file(name))
            await asyncio.sleep(_ROTATE_SECONDS)

    async def _stop_in_order(self) -> None:
        parts = sorted(self._plan.parts, key=lambda part: part.stop_order)
        for _, together in groupby(parts, key=lambda part: part.stop_order):
            await asyncio.gather(*map(self._stop, together))

    async def _stop(self, part: Part) -> None:
        if not (process := self._running.get(part.name)) or process.returncode is not None:
            return
        signal_all(process.pid, signal.SIGCONT)
        with suppress(ProcessLookupError, TimeoutError):
            # A service that never got ready holds nothing worth waiting for.
            idle = part.is_service and not self._been_ready[part.name].is_set()
            os.kill(process.pid, signal.SIGKILL if idle else part.stop_signal)
            async with asyncio.timeout(STOP_SECONDS):
                await process.wait()
        if process.returncode is None:
            log.warning("%s did not stop in %s s, and is killed.", part.name, STOP_SECONDS)
            signal_all(process.pid, signal.SIGKILL)

    def _is_held(self, part: Part) -> bool:
        return self._home.hold_file(part.name).exists()

    def _failure(self, part: Part, process: Process, offset: int) -> CallstreamError:
        file = self._home.log_file(part.name)
        return CallstreamError(
            f"it ended with status {process.returncode}. From {file}:\n{log_tail(file, offset)}"
        )

    def _publish(self) -> None:
        self._status.started = all(ready.is_set() for ready in self._been_ready.values())
        if (text := self._status.model_dump_json()) != self._published:
            # A full disk must not stop the calls.
            with suppress(OSError):
                write_private(self._home.status_file, text)
                self._published = text


if __name__ == "__main__":
    os.umask(0o077)
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    asyncio.run(Supervisor(StackPlan.model_validate_json(sys.stdin.buffer.read())).run())
