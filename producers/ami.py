"""The `ami` service: Asterisk's events and its queues' staffing, onto the topics."""

import asyncio
import logging
from collections import Counter
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from prometheus_client import Gauge

from backbone.bus import BrokerDown, Bus
from backbone.records import QueueStatus, SessionEvent, now
from backbone.records.events import CallEnded, CallStarted
from backbone.records.topics import SESSION_EVENTS
from backbone.runtime.service import Service
from backbone.telephony.ami import Ami, AmiRefused, AmiUnavailable, Headers, stay_connected
from backbone.telephony.phones import PhoneSettings
from producers.events import PRESENTATION, withholds_number
from producers.tracker import STATUS_VARIABLES, Output, Tracker

log = logging.getLogger(__name__)

# Readers look back a minute for a queue's status, so it is repeated even if nothing changes.
QUEUE_REPEAT_SECONDS = 30
_QUEUE_POLL_SECONDS = 0.5
_BOOKMARK_SECONDS = 10
_NO_BOOKMARK = timedelta(days=1)
# A member's device is invalid or unavailable, as when the phone is not registered.
_UNREACHABLE = ("4", "5")

LIVE_CALLS = Gauge("callstream_asterisk_calls", "Live calls that the ami service follows.")


async def serve(service: Service) -> None:
    tracker = Tracker(PhoneSettings.load().phone_region)
    LIVE_CALLS.set_function(lambda: sum(call.announced for call in tracker.calls.all()))
    bookmark = service.settings.home / "spool" / f"{service.name}.bookmark"

    async def follow(bus: Bus, ami: Ami) -> None:
        def publish(records: Output) -> None:
            for record in records:
                bus.send(record)

        # Events wait in the connection meanwhile, so none falls between this and them.
        channels = await ami.collect("Status", Variables=STATUS_VARIABLES)
        publish(tracker.reconcile(channels, now(), ami.booted_at))
        queues_changed = asyncio.Event()
        async with asyncio.TaskGroup() as group:
            group.create_task(_report_queues(ami, bus, queues_changed))
            service.ready.set()
            try:
                while True:
                    event, at = await ami.next_event(), now()
                    withheld = tracker.lacks_presentation(event) and await _is_withheld(ami, event)
                    publish(tracker.feed(event, at, withheld=withheld))
                    if event["Event"].startswith(("Queue", "Reload")):
                        queues_changed.set()
            finally:
                service.ready.clear()

    async def run(bus: Bus) -> None:
        for history in await _live_calls(bus, _read_bookmark(bookmark)):
            tracker.restore(history)
        async with asyncio.TaskGroup() as group:
            group.create_task(_keep_bookmark(bookmark, tracker, bus))
            events = "system,call,agent,user"
            await stay_connected(service.settings, lambda ami: follow(bus, ami), events=events)

    async with service.bus() as bus:
        await service.until_stopped(run(bus))


async def _is_withheld(ami: Ami, event: Headers) -> bool:
    """A number counts as withheld if its channel can no longer be asked."""
    with suppress(AmiRefused, AmiUnavailable):
        asked = {"Channel": event["Uniqueid"], "Variables": ",".join(PRESENTATION)}
        return all(map(withholds_number, await ami.collect("Status", **asked)))
    return True


async def _live_calls(bus: Bus, since: datetime) -> list[list[SessionEvent]]:
    """The events of each call that the log shows as begun and not ended."""
    while True:
        # What the last process spooled belongs to the log too.
        if bus.healthy:
            with suppress(BrokerDown):
                return await _read_live_calls(bus, since)
        await asyncio.sleep(0.25)


async def _read_live_calls(bus: Bus, since: datetime) -> list[list[SessionEvent]]:
    live: dict[str, list[SessionEvent]] = {}
    async for batch in bus.read([SESSION_EVENTS], since=since):
        for entry in batch:
            event = entry.record
            if not isinstance(event, SessionEvent) or isinstance(event, CallEnded):
                live.pop(entry.call_id, None)
            elif event.call_id in live or (isinstance(event, CallStarted) and event.queue):
                live.setdefault(event.call_id, []).append(event)
    return list(live.values())


def _read_bookmark(file: Path) -> datetime:
    try:
        return datetime.fromisoformat(file.read_text())
    except (OSError, ValueError):
        return now() - _NO_BOOKMARK


async def _keep_bookmark(file: Path, tracker: Tracker, bus: Bus) -> None:
    """Note when the oldest live call began: a restart reads the log from there."""
    while True:
        oldest = min((c.started_at for c in tracker.calls.all() if c.announced), default=now())
        await bus.flush()
        try:
            await asyncio.to_thread(file.write_text, oldest.isoformat())
        except OSError as error:
            log.warning("The bookmark can't be written: %s", error)
        await asyncio.sleep(_BOOKMARK_SECONDS)


def queue_statuses(listing: list[Headers], at: datetime) -> list[QueueStatus]:
    """From the answer to a `QueueStatus` action."""
    logged_in = Counter(
        member["Queue"]
        for member in listing
        if member["Event"] == "QueueMember"
        and member["Paused"] != "1"
        and member["Status"] not in _UNREACHABLE
    )
    return [
        QueueStatus(
            queue=queue["Queue"],
            at=at,
            logged_in=logged_in[queue["Queue"]],
            waiting=int(queue["Calls"] or 0),
        )
        for queue in listing
        if queue["Event"] == "QueueParams"
    ]


async def _report_queues(ami: Ami, bus: Bus, changed: asyncio.Event) -> None:
    sent: dict[str, QueueStatus] = {}
    while True:
        changed.clear()
        for status in queue_statuses(await ami.collect("QueueStatus"), now()):
            last = sent.get(status.queue)
            if (
                last is None
                or (last.logged_in, last.waiting) != (status.logged_in, status.waiting)
                or (status.at - last.at).total_seconds() >= QUEUE_REPEAT_SECONDS / 2
            ):
                bus.send(status)
                sent[status.queue] = status
        await asyncio.sleep(_QUEUE_POLL_SECONDS)
        with suppress(TimeoutError):
            async with asyncio.timeout(QUEUE_REPEAT_SECONDS / 2):
                await changed.wait()
