"""Reading calls back from the log."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from typing import Generic, TypeVar

from backbone.bus import Bus
from backbone.bus.reading import key_of
from backbone.records import Record, SessionEvent, now
from backbone.records.events import Routed
from backbone.records.topics import SESSION_EVENTS, call_of, partition_of
from backbone.runtime.errors import Outage
from backbone.telephony import media_ids
from media_gateway.route_index import HORIZON, RoutedCall, RouteIndex
from media_gateway.turns.history import TOPICS

_READ_SECONDS = 3

Asked = TypeVar("Asked")
Found = TypeVar("Found")


class _SharedRead(Generic[Asked, Found]):
    """A dead gateway's calls all come at once, so those that wait together share one read."""

    def __init__(self, read: Callable[[list[Asked]], Awaitable[list[Found | None]]]) -> None:
        self._read = read
        self._waiting: asyncio.Queue[tuple[Asked, asyncio.Future[Found | None]]] = asyncio.Queue()

    async def ask(self, asked: Asked) -> Found | None:
        answer: asyncio.Future[Found | None] = asyncio.get_running_loop().create_future()
        self._waiting.put_nowait((asked, answer))
        return await answer

    async def run(self) -> None:
        while True:
            batch = [await self._waiting.get()]
            batch += (self._waiting.get_nowait() for _ in range(self._waiting.qsize()))
            try:
                async with asyncio.timeout(_READ_SECONDS):
                    found = await self._read([one for one, _ in batch])
            except (Outage, TimeoutError):
                found = [None] * len(batch)
            for (_, answer), one in zip(batch, found, strict=True):
                if not answer.done():
                    answer.set_result(one)


class CallHistoryReader:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._routes = _SharedRead(self._read_routes)
        self._records = _SharedRead(self._read_records)

    async def route_of(self, media_id: str) -> RoutedCall | None:
        """For a call that began before its partition was followed. None if it isn't live."""
        return await self._routes.ask(media_id)

    async def records_of(self, routed: RoutedCall) -> list[Record] | None:
        """None if the broker did not give them in time."""
        return await self._records.ask(routed)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._routes.run())
            group.create_task(self._records.run())

    async def _read_routes(self, ids: list[str]) -> list[RoutedCall | None]:
        bus, index, keys = self._bus, RouteIndex(), set(map(media_ids.key_of, ids))
        places = [place for place in map(media_ids.place_of, ids) if place]
        # An id from an earlier release doesn't say where to look.
        placed = len(places) == len(ids)
        reading = bus.read_raw(
            [SESSION_EVENTS],
            since=min(place.began_at for place in places) if placed else now() - HORIZON,
            partitions={place.partition % bus.partitions for place in places} if placed else None,
        )
        async with aclosing(reading):
            async for messages in reading:
                routes = (one for one in messages if key_of(one).endswith(f"/{Routed.kind}"))
                for route in (entry.record for entry in await bus.entries(routes, None)):
                    if isinstance(route, Routed) and _media_key(route) in keys:
                        index.note(route)
                ours = (one for one in messages if call_of(key_of(one)) in index.by_call)
                for event in (entry.record for entry in await bus.entries(ours, None)):
                    if isinstance(event, SessionEvent):
                        index.note(event)
        return list(map(index.find, ids))

    async def _read_records(self, routed_calls: list[RoutedCall]) -> list[list[Record] | None]:
        calls = {routed.call_id for routed in routed_calls}
        found: dict[str, list[Record]] = defaultdict(list)
        async for entries in self._bus.read(
            TOPICS,
            since=min(routed.routed_at for routed in routed_calls),
            partitions={partition_of(call_id, self._bus.partitions) for call_id in calls},
            wanted=calls.__contains__,
        ):
            for entry in entries:
                if entry.record:
                    found[entry.call_id].append(entry.record)
        return [found.get(routed.call_id) for routed in routed_calls]


def _media_key(routed: Routed) -> str:
    return media_ids.key_of(routed.route.media_id or "")
