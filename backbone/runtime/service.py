"""The shell around every service: logs, health, metrics, the bus and a clean stop."""

import asyncio
import json
import logging
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, get_args

from prometheus_client import CONTENT_TYPE_LATEST, Gauge, generate_latest

from backbone.bus import Bus, open_bus
from backbone.records.telephony import ServiceKind
from backbone.runtime.errors import CallstreamError, Outage, cause_of
from backbone.runtime.heartbeats import send_heartbeats
from backbone.runtime.settings import Settings

log = logging.getLogger(__name__)

TASKS = Gauge("callstream_tasks", "Tasks on the service's event loop.")
STALLED = Gauge("callstream_stalled", "Whether the service has work and makes no progress.")
# A gateway sends its own heartbeats, which list its calls.
_BEATING: dict[str, ServiceKind] = {k: k for k in get_args(ServiceKind) if k != "gateway"}
# Longer than a task takes to commit, flush and close.
_CANCEL_AGAIN_SECONDS = 15


@dataclass
class Service:
    name: str
    settings: Settings
    # Set by SIGTERM. A service finishes what it holds and returns.
    stopping: asyncio.Event = field(default_factory=asyncio.Event)
    # Set by the service once it can do its work.
    ready: asyncio.Event = field(default_factory=asyncio.Event)
    kind: str = ""
    # What else must hold for its heartbeat to say that it works.
    keeps_up: Callable[[], bool] = lambda: True
    _bus: Bus | None = field(default=None, init=False)

    def stalls(self) -> list[str]:
        """What has kept the service from making progress for too long."""
        return self._bus.stalls.overdue() if self._bus else []

    def why_not_ready(self) -> list[str]:
        if self.stopping.is_set():
            return ["The service is stopping."]
        return self.stalls() or ([] if self.ready.is_set() else ["The service can't work yet."])

    @asynccontextmanager
    async def bus(self) -> AsyncIterator[Bus]:
        """The bus with this service's spool. It waits for a broker or registry that is down."""
        spool = self.settings.home / "spool" / f"{self.name}.sqlite"
        async with AsyncExitStack() as stack:
            while True:
                try:
                    bus = await stack.enter_async_context(open_bus(self.settings, spool))
                    break
                except Outage as error:
                    if self.stopping.is_set():
                        raise
                    log.warning("Waiting to start: %s", error)
                    await asyncio.sleep(0.25)
            self._bus = bus
            if kind := _BEATING.get(self.kind):
                beating = asyncio.create_task(send_heartbeats(bus, self.name, kind, self._works))
                stack.push_async_callback(asyncio.wait, [beating])
                stack.callback(beating.cancel)
            yield bus

    def _works(self) -> bool:
        return not self.why_not_ready() and self.keeps_up()

    async def until_stopped(self, *work: Coroutine[Any, Any, None]) -> None:
        """Run these side by side, and cancel them at SIGTERM. If one fails, so does the service."""
        try:
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(one) for one in work]
                await self.stopping.wait()
                # A library may swallow a cancellation, as Python 3.11's `wait_for` can.
                while running := [task for task in tasks if task.cancel()]:
                    await asyncio.wait(running, timeout=_CANCEL_AGAIN_SECONDS)
        except* CallstreamError as errors:
            raise CallstreamError(cause_of(errors)) from None

    async def assigned(self, partitions: set[int]) -> None:
        """An `on_assign` for a service that is ready once it has joined its group."""
        self.ready.set()


Serve = Callable[[Service], Awaitable[None]]


async def run_service(kind: str, serve: Serve, settings: Settings) -> None:
    service = Service(settings.service_name or kind, settings, kind=kind)
    for stop in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(stop, service.stopping.set)
    host, port = split_address(settings.health_address)
    async with await asyncio.start_server(lambda *ends: _report(service, *ends), host, port):
        await serve(service)


def split_address(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not host or not port.isdigit() or int(port) > 65535:
        raise CallstreamError(f"{address!r} is not an address of the form host:port.")
    return host.strip("[]"), int(port)


async def _report(
    service: Service, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    """Served on the service's own loop, so that a loop that is stuck fails its health check."""
    with suppress(OSError, EOFError, IndexError, asyncio.LimitOverrunError):
        async with asyncio.timeout(5):
            path = (await reader.readuntil(b"\r\n\r\n")).split()[1]
            causes = service.why_not_ready()
            status, body = "404 Not Found", b""
            if path == b"/metrics":
                TASKS.set(len(asyncio.all_tasks()))
                STALLED.set(bool(service.stalls()))
                status, body = "200 OK", generate_latest()
            elif path == b"/healthz" or (path == b"/readyz" and not causes):
                status = "200 OK"
            elif path == b"/readyz":
                status, body = "503 Service Unavailable", "\n".join([*causes, ""]).encode()
            head = (
                f"HTTP/1.1 {status}\r\nContent-Type: {CONTENT_TYPE_LATEST}\r\n"
                f"Content-Length: {len(body)}\r\nConnection: close\r\n\r\n"
            )
            writer.write(head.encode() + body)
            await writer.drain()
    writer.close()


class _JsonLines(logging.Formatter):
    def __init__(self, service: str) -> None:
        super().__init__()
        self._service = service

    def format(self, record: logging.LogRecord) -> str:
        error = record.exc_info[1] if record.exc_info else None
        line = {
            "at": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "service": self._service,
            "logger": record.name,
            "call_id": getattr(record, "call_id", None),
            "message": record.getMessage(),
            "cause": cause_of(error) if error else None,
        }
        return json.dumps({name: value for name, value in line.items() if value is not None})


def log_as_json(service: str) -> None:
    """Ours from INFO up. Libraries only from WARNING, as below that they quote what they carry."""
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines(service))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for package in ("backbone", "console", "media_gateway", "processors", "producers", "sinks"):
        logging.getLogger(package).setLevel(logging.INFO)
    # It reports each retry while the broker is down, and the bus says so once.
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
