"""A real Asterisk and the telephony services, with stand-ins for the gateways."""

import asyncio
import hashlib
import itertools
import uuid
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta

from backbone.bus import open_bus
from backbone.records import AmiEvent, Command, Heartbeat, SessionEvent, now
from backbone.records.events import Routed
from backbone.records.topics import AMI_EVENTS, QUEUE_STATUS, SESSION_EVENTS
from backbone.runtime.service import split_address
from backbone.telephony.ami import connect
from callstream.caller.phone import dial
from sinks.asterisk.dialplan import status_of
from sinks.asterisk.gateway_lists import global_of
from tests.waiting import eventually

SILENCE = b"\x10\x01\x40" + bytes(320)
_ids = itertools.count()
# A stack's stand-ins keep their ports from test to test.
_PORTS = {}


@dataclass
class Attachment:
    gateway: int
    media_id: str
    writer: asyncio.StreamWriter
    open: bool = True
    frozen: bool = False


@dataclass
class Exchange:
    stack: object
    bus: object
    records: list = field(default_factory=list)
    attachments: list[Attachment] = field(default_factory=list)
    addresses: list[str] = field(default_factory=list)
    servers: list = field(default_factory=list)
    # Gateways that close each connection at once, and whether all go mute once connected.
    refusing: set[int] = field(default_factory=set)
    freezing: bool = False

    def dial(self, to="100", caller="+14155550100"):
        sip = split_address(self.stack.status().wiring.sip)
        return dial(sip, self.stack.home.password("sip"), to, caller)

    def events(self, call_id, kind):
        found = (r for r in self.records if isinstance(r, SessionEvent) and r.call_id == call_id)
        return list({event.id: event for event in found if event.kind == kind}.values())

    def ami_events(self, call_id, name):
        found = (r for r in self.records if isinstance(r, AmiEvent) and r.call_id == call_id)
        return list({event.id: event for event in found if event.name == name}.values())

    async def event(self, call_id, kind, nth=1):
        return (await eventually(lambda: self.events(call_id, kind)[nth - 1 :]))[0]

    async def attachment(self, call_id, nth=1):
        media_id = (await self.event(call_id, "routed")).route.media_id
        return (
            await eventually(
                lambda: [each for each in self.attachments if each.media_id == media_id][nth - 1 :]
            )
        )[0]

    def command(self, call_id, kind, seconds=120, **fields):
        return Command(
            call_id=call_id,
            id=f"test-{next(_ids)}",
            at=now(),
            kind=kind,
            expires_at=now() + timedelta(seconds=seconds),
            issuer="test",
            **fields,
        )

    async def order(self, call_id, kind, **fields):
        """Publish a command, and return "run" or the cause of its refusal."""
        command = self.command(call_id, kind, **fields)
        await self.bus.publish(command)
        return await self.result(command)

    async def result(self, command):
        def answers():
            kinds = ("command_run", "command_refused")
            events = (event for kind in kinds for event in self.events(command.call_id, kind))
            return [event for event in events if event.command_id == command.id]

        return getattr((await eventually(answers))[0], "cause", "run")

    async def variable(self, call_id, name):
        async with connect(self.stack.settings()) as ami:
            return (await status_of(ami, call_id, name)).variable(name)

    async def bridged(self, call_id):
        """An operator's answer is reported a moment before the two are joined."""
        await eventually(lambda: self.variable(call_id, "BRIDGEPEER"))

    async def add_gateway(self, port=0):
        number = len(self.servers)
        server = await asyncio.start_server(
            lambda *ends: self._serve(number, *ends), "127.0.0.1", port
        )
        port = server.sockets[0].getsockname()[1]
        self.servers.append(server)
        self.addresses.append(f"127.0.0.1:{port}")
        return port

    async def lists(self):
        """The gateways that Asterisk has been given, for each partition."""
        async with connect(self.stack.settings()) as ami:
            return [(await ami.value(global_of(n))).split("&") for n in range(self.bus.partitions)]

    async def listed(self, addresses):
        """Wait until these come first in every list."""

        async def leading():
            return all(set(one[: len(addresses)]) == set(addresses) for one in await self.lists())

        await eventually(leading)

    async def forget_losses(self):
        for address in self.addresses:
            for how in ("LEFT", "LOST"):
                await self.set(f"CALLSTREAM_{how}_{hashlib.md5(address.encode()).hexdigest()}", "0")

    async def set(self, name, value, **channel):
        async with connect(self.stack.settings()) as ami:
            await ami.send("Setvar", Variable=name, Value=value, **channel)

    @asynccontextmanager
    async def down(self, *parts):
        for part in parts:
            await asyncio.to_thread(self.stack.hold, part)
        try:
            yield
        finally:
            for part in parts:
                self.stack.release(part, wait=False)
            await asyncio.to_thread(self.stack.wait_healthy)

    async def _serve(self, gateway, reader, writer):
        with suppress(OSError, asyncio.IncompleteReadError):
            media_id = str(uuid.UUID(bytes=(await reader.readexactly(19))[3:]))
            attachment = Attachment(gateway, media_id, writer, frozen=self.freezing)
            self.attachments.append(attachment)
            try:
                while gateway not in self.refusing and await reader.read(4096):
                    if not attachment.frozen:
                        writer.write(SILENCE)
            finally:
                attachment.open = False
            writer.write_eof()
            await reader.read()
        writer.close()

    async def _beat(self):
        while True:
            held = {each.media_id for each in self.attachments if each.open and not each.frozen}
            routed = (r for r in self.records if isinstance(r, Routed))
            calls = {event.call_id: 1 for event in routed if event.route.media_id in held}
            for address in self.addresses:
                beat = Heartbeat(gateway=address, at=now(), calls=calls, room=99, address=address)
                self.bus.send(beat)
            await asyncio.sleep(0.25)

    async def _read(self, tail):
        async for batch in tail:
            self.records += [entry.record for entry in batch]


@asynccontextmanager
async def open_exchange(stack):
    async with AsyncExitStack() as held:
        bus = await held.enter_async_context(open_bus(stack.settings()))
        exchange = Exchange(stack, bus)
        # On a busy machine the router may take longer than a caller should wait.
        await exchange.set("CALLSTREAM_VERDICT_MS", "50000")
        tail = await held.enter_async_context(bus.tail([SESSION_EVENTS, AMI_EVENTS, QUEUE_STATUS]))
        ports = _PORTS.setdefault(stack.home.path, [0, 0])
        for number, port in enumerate(ports):
            ports[number] = await exchange.add_gateway(port)
        tasks = [asyncio.create_task(work) for work in (exchange._read(tail), exchange._beat())]
        try:
            await exchange.listed(exchange.addresses)
            yield exchange
        finally:
            for attachment in exchange.attachments:
                attachment.writer.close()
            for server in exchange.servers:
                server.close()
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
