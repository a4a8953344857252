"""Choosing calls from the topics alone."""

import re
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from backbone import session
from backbone.bus import Bus, Entry
from backbone.bus.by_call import whole_calls
from backbone.errors import CallstreamError
from backbone.records import CallRecord, SessionEvent, now
from backbone.topics import COMPACTION_LAG, SESSION_EVENTS, Topic, partition_of

# Asterisk makes a Uniqueid from the time, after the system's name if it has one.
_START_IN_ID = re.compile(r"(?:^|-)(\d{10})\.\d+$")
_FIRST_SPAN = timedelta(hours=1)
# Summaries, alerts and spooled records come after a call's end.
_AFTERMATH = timedelta(minutes=10)


@dataclass(frozen=True)
class RecordedCall:
    view: session.CallView
    records: list[CallRecord]


@dataclass(frozen=True)
class Selection:
    """Calls must meet every condition that is set. The times are those of a call's start."""

    ids: Sequence[str] = ()
    since: datetime | None = None
    until: datetime | None = None
    tenant: str | None = None
    outcome: str | None = None

    def takes(self, call: session.CallView) -> bool:
        return (
            self.tenant in (None, call.tenant)
            and self.outcome in (None, call.outcome)
            and (self.since is None or self.since <= call.started_at)
            and (self.until is None or call.started_at < self.until)
        )


async def recorded_calls(
    bus: Bus, topics: Sequence[Topic], selection: Selection
) -> AsyncGenerator[RecordedCall]:
    """One at a time, so memory stays flat."""
    if selection.ids:
        found = _by_id(bus, topics, selection.ids)
    else:
        found = whole_calls(bus, topics, since=selection.since)
    async with aclosing(found):
        async for entries in found:
            latest = {(entry.topic, entry.key): entry.record for entry in entries}
            records = [record for record in latest.values() if isinstance(record, CallRecord)]
            # Without its start, a call began before `since`, or has partly passed its retention.
            if records and (selection.ids or _event(entries, "call_started", "routed")):
                view = session.view(session.fold(records))
                if selection.takes(view):
                    yield RecordedCall(view, records)


async def _by_id(
    bus: Bus, topics: Sequence[Topic], ids: Sequence[str]
) -> AsyncGenerator[list[Entry]]:
    for call_id in dict.fromkeys(ids):
        entries = await _one_call(bus, topics, call_id)
        if not entries or await _erased(bus, entries):
            raise CallstreamError(
                f"There is no call {call_id} on the topics. It may be erased, or past retention."
            )
        yield entries


async def _one_call(bus: Bus, topics: Sequence[Topic], call_id: str) -> list[Entry]:
    """Read the call's partition from the time in its id, and only as far as the call went."""

    async def read(since: datetime | None, until: datetime | None) -> list[Entry]:
        share = [partition_of(call_id, bus.partitions)]
        batches = bus.read(
            topics, since=since, until=until, partitions=share, wanted=call_id.__eq__
        )
        return [entry async for batch in batches for entry in batch]

    if stamp := _START_IN_ID.search(call_id):
        start, span = datetime.fromtimestamp(int(stamp[1]), UTC), _FIRST_SPAN
        # The PBX's clock may be ahead of ours.
        while entries := await read(start - _AFTERMATH, start + span):
            ended = _event(entries, "ended")
            if start + span > now() or (ended and ended.at + _AFTERMATH < start + span):
                return entries
            span *= 4
    # An imported call was published long after it began.
    return await read(None, None)


async def _erased(bus: Bus, entries: Sequence[Entry]) -> bool:
    """An erased call's records stay until compaction, and its tombstones may be far behind them."""
    call_id, partition = entries[0].call_id, entries[0].partition
    times = (entry.record.at for entry in entries if isinstance(entry.record, CallRecord))
    since = max([now() - 3 * COMPACTION_LAG, *times])
    batches = bus.read([SESSION_EVENTS], since=since, partitions=[partition], wanted=call_id.__eq__)
    later = [entry async for batch in batches for entry in batch]
    return any(entry.record is None for entry in (*entries, *later))


def _event(entries: Sequence[Entry], *kinds: str) -> SessionEvent | None:
    records = (entry.record for entry in entries)
    return next(
        (one for one in records if isinstance(one, SessionEvent) and one.kind in kinds), None
    )
