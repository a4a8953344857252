"""Asterisk's manager interface, as far as a call that stays with the AI needs it.

The services that follow, route and guard calls do their real work against it. It moves no call,
so a caller who is handed off hears nothing more, and their turns count as missed.
"""

import asyncio
import secrets
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import count, islice, takewhile
from uuid import UUID

from backbone.agents import Agent
from backbone.records import now
from backbone.records.topics import partition_of
from backbone.runtime.errors import CallstreamError
from backbone.runtime.service import split_address
from backbone.telephony.media_ids import LogPlace, placed
from callstream.bench.driver import Dial
from callstream.stack.asterisk_config import queue_of
from callstream.stack.ports import LOOPBACK
from sinks.asterisk.gateway_lists import global_of

Message = list[tuple[str, str]]

# About what a call waits in the dialplan for its verdict.
_VERDICT_SECONDS = 0.1
_GATEWAYS_SECONDS = 10


@dataclass
class _FakeChannel:
    id: str
    number: int
    agent: Agent
    dial: Dial
    stage: str = "waiting"
    verdict: str = ""

    @property
    def queue(self) -> str:
        return queue_of(self.agent)

    def event(self, name: str, **headers: str) -> Message:
        own = {
            "Channel": f"PJSIP/bench-{self.number:08x}",
            "CallerIDNum": f"+1212555{self.number % 10_000:04}",
            "Uniqueid": self.id,
            "Linkedid": self.id,
        }
        return [("Event", name), *own.items(), *headers.items()]


class FakePbx:
    def __init__(self, loop: asyncio.AbstractEventLoop, agents: Sequence[Agent]) -> None:
        """Calls go to each of the agents in turn."""
        self.password = secrets.token_hex()
        self.port = 0
        self._loop, self._agents = loop, agents
        self._channels: dict[str, _FakeChannel] = {}
        self._listeners: set[asyncio.StreamWriter] = set()
        self._globals: dict[str, str] = {}
        self._numbers, self._turns = count(), count()

    @contextmanager
    def announce(self, dials: list[Dial]) -> Iterator[list[Dial]]:
        """Each call begins just before its line opens, and all end when this is left."""
        owners = self._owners()
        channels = [self._channel(dial, owners) for dial in dials]
        calls = asyncio.run_coroutine_threadsafe(self._hold(channels), self._loop)
        try:
            yield [channel.dial for channel in channels]
        finally:
            calls.cancel()

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        writer.write(b"Asterisk Call Manager/11.0.0\r\n")
        with closing(writer), suppress(OSError, EOFError):
            action = await _read(reader)
            if action.get("secret") == self.password:
                _write(writer, _response(action), [("Event", "FullyBooted")])
                while True:
                    action = await _read(reader)
                    if action.get("eventmask", "off") != "off":
                        self._listeners.add(writer)
                    _write(writer, *self._answer(action))
        self._listeners.discard(writer)

    def _owners(self) -> list[tuple[str, int]]:
        """The gateway that the dialplan would try first, for each partition."""
        deadline, earlier = time.monotonic() + _GATEWAYS_SECONDS, None
        while not (lists := self._gateway_lists()) or lists != earlier:
            if time.monotonic() > deadline and lists:
                break
            if time.monotonic() > deadline:
                raise CallstreamError("No gateway has announced itself.")
            earlier = lists
            time.sleep(0.05)
        return [split_address(addresses.partition("&")[0]) for addresses in lists]

    def _gateway_lists(self) -> list[str]:
        names = takewhile(self._globals.__contains__, map(global_of, count()))
        return [self._globals[name] for name in names]

    def _channel(self, dial: Dial, owners: list[tuple[str, int]]) -> _FakeChannel:
        """Its id is one that belongs to the dial's gateway, so the load is spread as planned."""
        for number in islice(self._numbers, 100 * len(owners)):
            call_id = f"{int(time.time())}.{number}"
            place = LogPlace(partition_of(call_id, len(owners)), now())
            if owners[place.partition] == dial.address or dial.address not in owners:
                break
        dial = replace(dial, media_id=UUID(placed(str(dial.media_id), place)))
        agent = self._agents[next(self._turns) % len(self._agents)]
        return _FakeChannel(call_id, number, agent, dial)

    async def _hold(self, channels: list[_FakeChannel]) -> None:
        try:
            for channel in channels:
                await asyncio.sleep(channel.dial.at - _VERDICT_SECONDS - time.monotonic())
                self._begin(channel)
            await asyncio.Event().wait()
        finally:
            for channel in channels:
                if self._channels.pop(channel.id, None):
                    cause = {"Cause": "16", "Cause-txt": "Normal Clearing"}
                    self._tell(channel.event("Hangup", **cause))

    def _begin(self, channel: _FakeChannel) -> None:
        self._channels[channel.id] = channel
        offer = {
            "Queue": channel.queue,
            "Number": channel.agent.settings.numbers[0],
            "Media": str(channel.dial.media_id),
        }
        self._tell(
            channel.event("Newchannel"),
            channel.event("UserEvent", UserEvent="CallstreamCall", Patience="3000", **offer),
        )

    def _answer(self, action: Mapping[str, str]) -> list[Message]:
        name, wanted = action["action"].lower(), action.get("channel", "")
        if name == "status" and wanted and wanted not in self._channels:
            return [_response(action, "Error", Message="No such channel")]
        if name == "status":
            channels = [self._channels[wanted]] if wanted else self._channels.values()
            return _listing(action, list(map(self._status, channels)))
        if name == "queuestatus":
            staffed = [
                [("Event", event), ("Queue", queue), ("Status", "1")]
                for queue in dict.fromkeys(map(queue_of, self._agents))
                for event in ("QueueParams", "QueueMember")
            ]
            return _listing(action, staffed)
        if name == "setvar" and action["variable"] == "CALLSTREAM_VERDICT":
            self._attach(wanted, action["value"])
        elif name == "setvar" and not wanted:
            self._globals[action["variable"]] = action["value"]
        elif name == "getvar" and action["variable"] in self._globals:
            return [_response(action, Value=self._globals[action["variable"]])]
        # Every queue and extension exists, and every lock is free.
        return [_response(action, Value="1")]

    def _attach(self, name: str, verdict: str) -> None:
        for channel in self._channels.values():
            if name.endswith(f"-{channel.number:08x}"):
                channel.stage, channel.verdict = "ai", verdict
                self._tell(channel.event("UserEvent", UserEvent="CallstreamAttach", Attach="1"))

    def _status(self, channel: _FakeChannel) -> Message:
        own = {"STAGE": channel.stage, "QUEUE": channel.queue, "VERDICT": channel.verdict}
        variables = [("Variable", f"CALLSTREAM_{name}={value}") for name, value in own.items()]
        return channel.event("Status") + variables

    def _tell(self, *events: Message) -> None:
        for listener in self._listeners:
            _write(listener, *events)


@contextmanager
def running_pbx(agents: Sequence[Agent]) -> Iterator[FakePbx]:
    """It serves from a thread of its own, on a free port of the loopback address."""
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        loop = runner.get_loop()
        pbx = FakePbx(loop, agents)
        with closing(runner.run(asyncio.start_server(pbx.serve, LOOPBACK, 0))) as server:
            pbx.port = server.sockets[0].getsockname()[1]
            serving = threading.Thread(target=loop.run_forever)
            serving.start()
            try:
                yield pbx
            finally:
                loop.call_soon_threadsafe(loop.stop)
                serving.join()


async def _read(reader: asyncio.StreamReader) -> dict[str, str]:
    lines = []
    while line := (await reader.readuntil(b"\n")).decode().strip():
        lines.append(line.partition(": "))
    return {name.lower(): value for name, _, value in lines}


def _write(writer: asyncio.StreamWriter, *messages: Message) -> None:
    for message in messages:
        writer.write("".join(f"{name}: {value}\r\n" for name, value in message).encode() + b"\r\n")


def _response(action: Mapping[str, str], verdict: str = "Success", **headers: str) -> Message:
    return [("Response", verdict), ("ActionID", action["actionid"]), *headers.items()]


def _listing(action: Mapping[str, str], events: list[Message]) -> list[Message]:
    end = [("Event", "Complete"), ("EventList", "Complete")]
    tagged = [[*event, ("ActionID", action["actionid"])] for event in (*events, end)]
    return [_response(action, EventList="start"), *tagged]
