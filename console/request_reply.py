"""Publishing a record and waiting for the one that answers it."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from backbone.bus import Bus, Tail
from backbone.records import (
    BookingsReply,
    BookingsRequest,
    CallRecord,
    Command,
    Decision,
    Record,
    Reply,
    TurnRequest,
)
from backbone.records.events import CommandRefused, CommandRun
from backbone.records.topics import BOOKINGS_REPLIES, DRAFTS, SESSION_EVENTS

T = TypeVar("T")
ANSWER_TOPICS = (SESSION_EVENTS, DRAFTS, BOOKINGS_REPLIES)


@dataclass(eq=False)
class _Pending:
    call_id: str
    inbox: asyncio.Queue[Record]


class RequestReply:
    """Each method raises `TimeoutError` if no answer comes."""

    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._open: set[_Pending] = set()

    def awaits(self, call_id: str) -> bool:
        return any(pending.call_id == call_id for pending in self._open)

    async def listen(self, tail: Tail) -> None:
        async for batch in tail:
            for entry in batch:
                for pending in self._open:
                    if entry.record and pending.call_id == entry.call_id:
                        pending.inbox.put_nowait(entry.record)

    @contextmanager
    def listening(self, call_id: str) -> Iterator[asyncio.Queue[Record]]:
        """The call's records on the answer topics, from now on."""
        pending = _Pending(call_id, asyncio.Queue())
        self._open.add(pending)
        try:
            yield pending.inbox
        finally:
            self._open.discard(pending)

    async def verdict(self, command: Command, seconds: float) -> CommandRun | CommandRefused:
        def pick(record: Record) -> CommandRun | CommandRefused | None:
            match record:
                case CommandRun(command_id=command.id) | CommandRefused(command_id=command.id):
                    return record
            return None

        return await self._request(command, pick, seconds)

    async def decision(self, request: TurnRequest, seconds: float) -> Decision:
        def pick(record: Record) -> Decision | None:
            match record:
                case Reply(turn=request.turn, revision=request.revision):
                    return record.decision
            return None

        return await self._request(request, pick, seconds)

    async def bookings(self, request: BookingsRequest, seconds: float) -> BookingsReply:
        def pick(record: Record) -> BookingsReply | None:
            return record if isinstance(record, BookingsReply) else None

        return await self._request(request, pick, seconds)

    async def _request(
        self, record: CallRecord, pick: Callable[[Record], T | None], seconds: float
    ) -> T:
        with self.listening(record.call_id) as inbox:
            async with asyncio.timeout(seconds):
                await self._bus.publish(record)
                while (answer := pick(await inbox.get())) is None:
                    pass
                return answer
