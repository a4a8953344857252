"""One connection to Asterisk's manager interface (AMI).

panoramisk parses the messages and pairs responses with actions. Its `Manager` is not used: it
sends unanswered actions again after a reconnect, and a repeated Redirect cuts off an operator.
Here an action belongs to one connection, and fails when that connection does.
"""

import asyncio
import codecs
import logging
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from typing import Any, NoReturn

from panoramisk.actions import Action
from panoramisk.ami_protocol import AMIProtocol
from panoramisk.message import Message

from backbone.runtime.errors import CallstreamError, Outage
from backbone.runtime.settings import Settings

log = logging.getLogger(__name__)

DEFAULT_PORT = 5038
ACTION_SECONDS = 5.0
BOOT_SECONDS = 10.0
PING_SECONDS = 2.0
RECONNECT_SECONDS = 0.25
MAX_MESSAGE_BYTES = 1 << 20
MAX_WAITING_EVENTS = 100_000
# Asterisk drops the connection at a line of 1,024 bytes.
MAX_VALUE_BYTES = 900
# A channel variable: the Unix time until which a gateway with no broker still serves the call.
HELD_UNTIL = "CALLSTREAM_HELD_UNTIL"

# Asterisk's answer to every action in the last moments before it stops or restarts.
_SHUTTING_DOWN = "Asterisk is shutting down"
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
# These follow the caller's name and number in an event, so a copy smuggled in there comes first.
_LAST_COPY_COUNTS = ("uniqueid", "linkedid")


class AmiUnavailable(Outage):
    """There is no connection. An action that was under way may or may not have run."""


class AmiRefused(CallstreamError):
    """The action did not run: Asterisk answered with an error, or it was unfit to send."""


def extension_of(interface: str) -> str:
    """The 1001 in PJSIP/1001, PJSIP/1001-0000002a or Local/1001@operators/n."""
    return re.sub(r"@.*|-[0-9a-f]{8}$", "", interface.partition("/")[2]) or interface


class Headers:
    """An event or response. Names match in any letter case, and a missing header reads as ""."""

    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        self._values: dict[str, list[str]] = {}
        for name, value in pairs:
            self._values.setdefault(name.lower(), []).append(value)

    @classmethod
    def of(cls, message: Mapping[str, Any]) -> "Headers":
        """From a mapping in which a repeated header is a list."""
        return cls(
            (name, str(value))
            for name, values in message.items()
            for value in (values if isinstance(values, list) else [values])
            if value is not None
        )

    def __getitem__(self, name: str) -> str:
        name = name.lower()
        return self._values.get(name, [""])[-1 if name in _LAST_COPY_COUNTS else 0]

    def variable(self, name: str) -> str:
        """A channel variable, from a `Status` event that was asked for it."""
        pairs = (line.partition("=") for line in self._values.get("variable", ()))
        value = next((value for key, _, value in pairs if key == name), "")
        return "" if value == "(null)" else value


class _Protocol(AMIProtocol):  # type: ignore[misc]
    encoding = "utf-8"

    def __init__(self) -> None:
        self.events: asyncio.Queue[Headers | None] = asyncio.Queue()
        self.lost: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        # panoramisk logs whole messages, callers' numbers included, at debug level.
        self.log = logging.Logger(__name__, logging.WARNING)

    def data_received(self, data: bytes) -> None:
        # panoramisk decodes each read alone, so it is given whole characters only.
        super().data_received(self._decoder.decode(data).encode())
        if len(self.queue[0]) > MAX_MESSAGE_BYTES or self.events.qsize() > MAX_WAITING_EVENTS:
            self.drop("it sent more than could be read")

    def handle_message(self, message: Message) -> None:
        headers = Headers.of(message)
        if action := self.responses.get(headers["ActionID"]):
            action.responses.append(headers)
            opened = action.responses[0]["EventList"].lower() == "start"
            finished = not opened or headers["EventList"].lower() == "complete"
            if finished and not action.future.done():
                action.future.set_result(None)
        elif headers["Event"] and not headers["ActionID"]:
            self.events.put_nowait(headers)

    def connection_lost(self, exc: Exception | None) -> None:
        self.drop(str(exc or "it closed the connection"))

    def drop(self, cause: str) -> None:
        if not self.lost.done():
            self.lost.set_result(cause)
            self.events.put_nowait(None)
            self.transport.abort()


class Ami:
    """A connection that has logged in."""

    def __init__(self, protocol: _Protocol) -> None:
        self._protocol = protocol
        # By our clock, to a second or two. None if Asterisk does not say.
        self.booted_at: datetime | None = None

    async def send(self, name: str, **headers: str) -> Headers:
        """Run an action and return its response."""
        return (await self._run(name, headers))[0]

    async def collect(self, name: str, **headers: str) -> list[Headers]:
        """Run an action that answers with a list of events, and return those."""
        return (await self._run(name, headers))[1:-1]

    async def value(self, expression: str) -> str:
        """A global variable, or the result of a dialplan function."""
        return (await self.send("Getvar", Variable=expression))["Value"]

    async def next_event(self) -> Headers:
        """Events that came before the connection was lost are still given, and then it raises."""
        if (event := await self._protocol.events.get()) is None:
            self._protocol.events.put_nowait(None)
            raise self._unavailable()
        return event

    async def lost(self) -> NoReturn:
        """Wait for the connection's end."""
        await asyncio.shield(self._protocol.lost)
        raise self._unavailable()

    async def _run(self, name: str, headers: Mapping[str, str]) -> list[Headers]:
        for header, value in headers.items():
            if _CONTROL.search(value) or len(value.encode()) > MAX_VALUE_BYTES:
                raise AmiRefused(f"{name}: {header} is too long or holds a control character")
        protocol = self._protocol
        if protocol.lost.done():
            raise self._unavailable()
        action = Action({"Action": name, **headers})
        try:
            await asyncio.wait(
                [protocol.send(action), protocol.lost],
                timeout=ACTION_SECONDS,
                return_when=asyncio.FIRST_COMPLETED,
            )
        finally:
            del protocol.responses[action.id]
        if not action.future.done():
            protocol.drop(f"no answer to {name} in {ACTION_SECONDS:g} s")
            raise self._unavailable()
        responses: list[Headers] = action.responses
        if responses[0]["Message"] == _SHUTTING_DOWN:
            protocol.drop("it is shutting down")
            raise self._unavailable()
        if responses[0]["Response"] not in Message.success_responses:
            raise AmiRefused(f"Asterisk refused {name}: {responses[0]['Message']}")
        return responses

    async def _ping(self) -> None:
        while True:
            await asyncio.sleep(PING_SECONDS)
            await self.send("Ping")

    def _unavailable(self) -> AmiUnavailable:
        return AmiUnavailable(f"Lost Asterisk's AMI: {self._protocol.lost.result()}")


@asynccontextmanager
async def connect(settings: Settings, *, events: str = "off") -> AsyncIterator[Ami]:
    """Connect and log in. `events` lists the classes to receive, such as "call,user"."""
    secret = settings.require("ami_password")
    protocol = await _open(settings.require("ami"))
    ami = Ami(protocol)
    pinger = asyncio.create_task(ami._ping())
    try:
        await _log_in(ami, settings.ami_username, secret)
        await ami.send("Events", EventMask=events)
        yield ami
    finally:
        protocol.drop("we closed the connection")
        pinger.cancel()
        await asyncio.gather(pinger, return_exceptions=True)


async def _log_in(ami: Ami, username: str, secret: str) -> None:
    try:
        await ami.send("Login", Username=username, Secret=secret, Events="system")
    except AmiRefused as error:
        raise AmiRefused(
            f"{error}. Check CALLSTREAM_AMI_USERNAME and CALLSTREAM_AMI_PASSWORD, and the "
            "user's `permit` lines in manager.conf."
        ) from None
    # AMI takes logins while the dialplan and the queues are still loading.
    try:
        async with asyncio.timeout(BOOT_SECONDS):
            while (booted := await ami.next_event())["Event"] != "FullyBooted":
                pass
    except TimeoutError:
        raise AmiUnavailable(
            "Asterisk has not said that it is ready. If it is, add `system` to the user's "
            "`read` line in manager.conf."
        ) from None
    if booted["Uptime"].isdecimal():
        ami.booted_at = datetime.now(UTC) - timedelta(seconds=int(booted["Uptime"]))


async def _open(address: str) -> _Protocol:
    parts = re.fullmatch(r"\[?(.+?)\]?(?::(\d{1,5}))?", address)
    if not parts or int(parts[2] or 0) > 65535:
        raise CallstreamError("CALLSTREAM_AMI must be HOST or HOST:PORT.")
    try:
        async with asyncio.timeout(ACTION_SECONDS):
            _, protocol = await asyncio.get_running_loop().create_connection(
                _Protocol, parts[1], int(parts[2] or DEFAULT_PORT)
            )
    except OSError as error:
        cause = str(error) or "no answer"
        raise AmiUnavailable(f"Can't reach Asterisk's AMI at {address}: {cause}") from None
    return protocol


async def stay_connected(
    settings: Settings, use: Callable[[Ami], Awaitable[None]], *, events: str = "off"
) -> NoReturn:
    """Call `use` with one connection after another."""
    reported = False
    while True:
        try:
            async with connect(settings, events=events) as ami:
                reported = False
                await use(ami)
        except* AmiUnavailable as faults:
            if not reported:
                log.warning("%s", faults.exceptions[0])
            reported = True
        await asyncio.sleep(RECONNECT_SECONDS)
