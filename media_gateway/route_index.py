"""The calls that Asterisk may bring, from the session events of the partitions that we follow."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from backbone.records import Route, SessionEvent
from backbone.records.events import ErrorOccurred, HandoffRequested, Routed
from backbone.telephony.media_ids import key_of
from media_gateway.turns.history import WITH_OPERATORS

# How long a call is kept in the index, and how far back one is looked for if its id gives no time.
HORIZON = timedelta(hours=4)


@dataclass
class RoutedCall:
    call_id: str
    route: Route
    routed_at: datetime
    epoch: int = 0
    """The latest attachment, on any gateway."""
    with_agent_since: datetime | None = None
    """None while the call is with people. A return starts the longest call anew."""
    handed_off_at: datetime | None = None
    """Set from a gateway's handoff until the call reaches people."""
    destination: str | None = None
    """That handoff's, until the call reaches people or its warm transfer fails."""


class RouteIndex:
    def __init__(self) -> None:
        self.by_call: dict[str, RoutedCall] = {}
        self._by_media: dict[str, RoutedCall] = {}

    def find(self, media_id: str) -> RoutedCall | None:
        return self._by_media.get(key_of(media_id))

    def note(self, event: SessionEvent) -> None:
        routed = self.by_call.get(event.call_id)
        if routed is None:
            if isinstance(event, Routed) and (route := event.route).mode == "ai" and route.media_id:
                routed = RoutedCall(event.call_id, route, event.at)
                self.by_call[event.call_id] = self._by_media[key_of(route.media_id)] = routed
        elif event.kind == "ended":
            self._remove(routed)
        elif isinstance(event, WITH_OPERATORS):
            routed.with_agent_since = routed.handed_off_at = routed.destination = None
        elif event.kind == "transfer_failed":
            routed.handed_off_at = routed.destination = None
        elif isinstance(event, ErrorOccurred) and event.cause == "command_timeout":
            # No phone was rung, so there is no news of a transfer to wait for.
            routed.destination = None
        elif event.kind == "media_attached" and event.epoch >= routed.epoch:
            routed.epoch = event.epoch
            routed.with_agent_since = routed.with_agent_since or event.at
        elif isinstance(event, HandoffRequested) and 0 < event.epoch == routed.epoch:
            routed.handed_off_at, routed.destination = event.at, event.handoff.destination

    def forget_old(self, now: datetime) -> None:
        """For calls whose end was never reported. The oldest come first."""
        while (oldest := next(iter(self.by_call.values()), None)) and (
            now - oldest.routed_at > HORIZON
        ):
            self._remove(oldest)

    def forget(self, unfollowed: Callable[[str], bool]) -> None:
        for call_id in list(filter(unfollowed, self.by_call)):
            self._remove(self.by_call[call_id])

    def _remove(self, routed: RoutedCall) -> None:
        del self.by_call[routed.call_id]
        self._by_media.pop(key_of(routed.route.media_id or ""), None)
