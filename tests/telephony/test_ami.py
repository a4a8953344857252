"""The AMI connection, against a server that sends and fails as a test tells it to."""

import asyncio
import re
from contextlib import asynccontextmanager, suppress

import pytest

from backbone.records import now
from backbone.runtime.settings import Settings
from backbone.telephony import ami as module
from backbone.telephony.ami import AmiRefused, AmiUnavailable, connect, stay_connected
from producers.tracker import Tracker
from tests.waiting import eventually


class Pbx:
    def __init__(self):
        self.actions = []
        self.writer = None
        self.mute = False
        self.errors = {"Hangup": "No such channel"}

    async def serve(self, reader, writer):
        self.writer = writer
        writer.write(b"Asterisk Call Manager/11.0.0\r\n")
        with suppress(asyncio.IncompleteReadError, OSError):
            while action := (await reader.readuntil(b"\r\n\r\n")).decode():
                name, number = (
                    re.search(f"{h}: (.*)\r", action)[1] for h in ("Action", "ActionID")
                )
                self.actions.append(name)
                if name == "Redirect":
                    break
                if not self.mute:
                    error = self.errors.get(name)
                    said = f"Error\r\nMessage: {error}" if error else "Success"
                    writer.write(f"Response: {said}\r\nActionID: {number}\r\n\r\n".encode())
                if name == "Login":
                    writer.write(b"Event: FullyBooted\r\n\r\n")
        writer.close()


@asynccontextmanager
async def serving():
    pbx = Pbx()
    async with await asyncio.start_server(pbx.serve, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        yield pbx, Settings(ami=f"127.0.0.1:{port}", ami_password="secret")


@pytest.mark.parametrize(
    ("sent", "stored"),
    [
        ("Жанна Петрова".encode(), "Жанна Петрова"),
        (b"Ren\xe9e Dubois", "Ren\ufffde Dubois"),
        (rb"Ann O\'Neil\r\nUniqueid: 9.9", "Ann O'Neil Uniqueid: 9.9"),
        (b"Ann\r\nUniqueid: 9.9\r\nEvent: Hangup", "Ann"),
    ],
)
async def test_a_callers_name_arrives_whole_and_as_text_however_it_is_split(sent, stored):
    event = (
        b"Event: QueueCallerJoin\r\nCallerIDName: %b\r\nUniqueid: 1.1\r\nQueue: q\r\n\r\n" % sent
    )
    async with serving() as (pbx, settings), connect(settings) as ami:
        for byte in event:
            pbx.writer.write(bytes([byte]))
            await asyncio.sleep(0.001)
        started = Tracker().feed(await ami.next_event(), now())[0]
        assert (started.call_id, started.parties.caller_name) == ("1.1", stored)
        assert (await ami.send("Ping"))["Response"] == "Success"


async def test_a_value_with_a_line_break_is_never_sent_and_an_error_is_raised():
    async with serving() as (pbx, settings), connect(settings) as ami:
        with pytest.raises(AmiRefused, match="control character"):
            await ami.send("Setvar", Value="x\r\n\r\nAction: Originate")
        with pytest.raises(AmiRefused, match="No such channel"):
            await ami.send("Hangup", Channel="gone")
    assert not {"Setvar", "Originate"} & set(pbx.actions)


async def test_a_redirect_that_a_drop_left_unanswered_is_not_sent_again():
    connections = []

    async def use(ami):
        connections.append(ami)
        await ami.send("Redirect" if len(connections) == 1 else "Status")
        await ami.lost()

    async with serving() as (pbx, settings):
        task = asyncio.create_task(stay_connected(settings, use))
        await eventually(lambda: "Status" in pbx.actions)
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
    assert pbx.actions.count("Redirect") == 1


@pytest.mark.parametrize("action", ["Login", "Status"])
async def test_a_pbx_that_is_shutting_down_counts_as_lost_and_not_as_refusing(action):
    async with serving() as (pbx, settings):
        pbx.errors[action] = "Asterisk is shutting down"
        with pytest.raises(AmiUnavailable, match="shutting down"):
            async with connect(settings) as ami:
                await ami.send("Status")


async def test_a_pbx_that_stops_answering_pings_counts_as_lost(monkeypatch):
    monkeypatch.setattr(module, "PING_SECONDS", 0.01)
    async with serving() as (pbx, settings), connect(settings) as ami:
        pbx.mute = True
        monkeypatch.setattr(module, "ACTION_SECONDS", 0.05)
        with pytest.raises(AmiUnavailable, match="no answer to Ping"):
            await ami.next_event()
