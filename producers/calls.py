"""Which channels make up which call.

A channel joins the call of its Linkedid when it is first seen, and stays there whatever becomes
of its Linkedid. Two calls become one only when an event says so, as an attended transfer does.
"""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from backbone.records import AmiEvent

# An event may trail its channel's Hangup, and must not begin a new call then.
_REMEMBERED_CHANNELS = 10_000


@dataclass(eq=False)
class TrackedCall:
    id: str
    started_at: datetime
    # Every id that leads here, and those of them that are live channels.
    ids: set[str] = field(default_factory=set)
    live: set[str] = field(default_factory=set)
    # Asterisk's own channels, such as Local ones, which have no phone at their end.
    internal: set[str] = field(default_factory=set)
    # The channels at whose far end somebody has been on the line.
    on_line: set[str] = field(default_factory=set)
    # Until a call is announced, its events are held back.
    announced: bool = False
    held: list[AmiEvent] = field(default_factory=list)
    # The queue that the caller waits in, or the operator's extension that rings for them.
    waits_for: str | None = None
    connected: bool = False
    # The ids of the events that told of its warm transfers.
    transfer_events: set[str] = field(default_factory=set)
    recording: str | None = None
    # Why the caller's own channel ended.
    cause: str = ""
    # For a call that we placed: how its latest dial ended, if not with an answer.
    unanswered: str | None = None

    @property
    def deserted(self) -> bool:
        """Asterisk now and then leaves a Local channel up for good, after everybody has gone."""
        left = self.announced and self.id not in self.live
        return not self.live or (left and self.live <= self.internal)


class CallIndex:
    def __init__(self, announced: Callable[[str], bool]) -> None:
        """`announced` tells by its id a call that another service has put on record."""
        self._announced = announced
        self._by_id: dict[str, TrackedCall] = {}
        self._gone: OrderedDict[str, None] = OrderedDict()

    def all(self) -> list[TrackedCall]:
        return list(dict.fromkeys(self._by_id.values()))

    def get(self, channel_id: str) -> TrackedCall | None:
        return self._by_id.get(channel_id)

    def see(self, channel_id: str, linked_id: str, at: datetime) -> TrackedCall | None:
        """The channel's call, which begins here if it is new. None if that call is over."""
        if channel_id in self._gone:
            return None
        root = linked_id or channel_id
        call = self.get(channel_id) or self.get(root)
        if call is None:
            root = channel_id if root in self._gone else root
            call = TrackedCall(root, at, announced=self._announced(root))
            self._link(root, call)
        # The first channel of a call may show itself after another has named it.
        if channel_id not in call.ids or (channel_id == call.id and not call.cause):
            self._link(channel_id, call)
            call.live.add(channel_id)
        return call

    def merge(self, kept: TrackedCall, other: TrackedCall) -> None:
        for channel_id in other.ids:
            self._link(channel_id, kept)
        kept.live |= other.live
        kept.internal |= other.internal
        kept.on_line |= other.on_line

    def close(self, call: TrackedCall) -> None:
        for channel_id in call.ids:
            del self._by_id[channel_id]
            self._gone[channel_id] = None
        while len(self._gone) > _REMEMBERED_CHANNELS:
            self._gone.popitem(last=False)

    def _link(self, channel_id: str, call: TrackedCall) -> None:
        self._by_id[channel_id] = call
        call.ids.add(channel_id)
