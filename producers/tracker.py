"""From Asterisk's events to the milestones of calls. It does no I/O, and time is an input."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any

from backbone.dialling.call_ids import is_operators, is_outbound
from backbone.records import AmiEvent, Handoff, Offer, Parties, SessionEvent
from backbone.records.events import (
    CallEnded,
    CallStarted,
    Dialled,
    HandoffRequested,
    MediaAttached,
    OperatorConnected,
    QueueJoined,
    RecordingReady,
    RecordingStarted,
    RingFailed,
    TransferFailed,
    TransferStarted,
)
from backbone.telephony.ami import Headers, extension_of
from producers.calls import CallIndex, TrackedCall
from producers.dial_status import NO_OPERATOR, unanswered_status
from producers.events import (
    PRESENTATION,
    channel_ids,
    is_party,
    kept_fields,
    kind_of,
    parties_in,
    ring_failure,
    text,
    withholds_number,
)

Output = list[AmiEvent | SessionEvent]

# What `reconcile` needs `Status` to tell of each channel.
STATUS_VARIABLES = (
    "CALLSTREAM_STAGE,CALLSTREAM_QUEUE,CALLSTREAM_NUMBER,CALLSTREAM_MEDIA,CALLSTREAM_FILE,"
    "CALLSTREAM_TRANSFERS,CALLSTREAM_PERSON,CALLSTREAM_FAILURE,"
    f"BRIDGEPEER,{','.join(PRESENTATION)}"
)
FAULT_REASON = "No gateway could take the call."
_MAX_HELD_EVENTS = 100
# A call that is found waiting has used up an unknown part of the dialplan's patience.
_FOUND_WAITING = timedelta(seconds=2)


class Tracker:
    """Follows the calls that enter Callstream's dialplan or a queue; in a capture, every call."""

    def __init__(self, region: str | None = None, *, imported: bool = False) -> None:
        self.calls = CallIndex(lambda call_id: not imported and is_outbound(call_id))
        # For a capture: the call that each merged one went into.
        self.merged: dict[str, str] = {}
        self._region = region
        self._imported = imported
        self._bridges: dict[str, dict[str, str]] = {}
        self._count = 0
        self._out: Output = []
        self._at: datetime

    def lacks_presentation(self, event: Headers) -> bool:
        """The event begins a call, but doesn't tell whether its caller withholds their number."""
        call = self.calls.get(event["Uniqueid"])
        return kind_of(event) == "QueueCallerJoin" and not (call and call.announced)

    def feed(self, event: Headers, at: datetime, *, withheld: bool = False) -> Output:
        """`withheld` is what is known of the channel's number from elsewhere."""
        self._at, self._out = at, []
        if (kind := kind_of(event)) and (call := self._call_of(event, kind)):
            self._keep(call, event, kind)
            if is_outbound(call.id):
                self._follow_dialling(call, event, kind)
            if event["Uniqueid"]:
                self._note_caller(call, event, withheld)
                self._follow(call, event, kind, withheld)
        return self._out

    def restore(self, history: Sequence[SessionEvent]) -> None:
        """Take up a call that an earlier process followed, from the events that it published."""
        call = self.calls.see(history[0].call_id, "", history[0].at)
        if call is None:
            return
        call.announced = True
        for event in history:
            match event:
                case QueueJoined():
                    call.waits_for, call.connected = event.queue, False
                case OperatorConnected():
                    call.waits_for, call.connected = None, True
                case MediaAttached():
                    self._with_agent(call)
                case TransferStarted() | TransferFailed():
                    call.waits_for, call.connected = "", False
                    call.transfer_events.add(event.id)
                case RecordingStarted():
                    call.recording = event.file_name
                case RecordingReady():
                    call.recording = None

    def reconcile(
        self, channels: Iterable[Headers], at: datetime, booted_at: datetime | None = None
    ) -> Output:
        """Make the calls agree with the channels that Asterisk has, after events were missed."""
        self._at, self._out = at, []
        self._bridges.clear()
        found = {channel["Uniqueid"]: channel for channel in channels}
        followed = set(self.calls.all())
        for channel in found.values():
            self._see(channel)
        for channel_id, channel in found.items():
            if call := self.calls.get(channel_id):
                self._catch_up(call, channel)
        for call in self.calls.all():
            call.live &= found.keys()
            if call.deserted and call not in followed:
                # Its end is on the log already, and a second one would replace it.
                self.calls.close(call)
            elif call.deserted:
                restarted = booted_at and call.started_at < booted_at
                self._end(call, "asterisk_restarted" if restarted else "missed")
        return self._out

    def close(self, cause: str, at: datetime) -> Output:
        """End every call that is still live."""
        self._at, self._out = at, []
        for call in self.calls.all():
            self._end(call, cause)
        return self._out

    def _see(self, channel: Headers) -> None:
        call = self.calls.see(channel["Uniqueid"], channel["Linkedid"], self._at)
        if call and not (self._imported or is_party(channel["Channel"])):
            call.internal.add(channel["Uniqueid"])

    def _call_of(self, event: Headers, kind: str) -> TrackedCall | None:
        if event["Uniqueid"]:
            self._see(event)
        calls = [call for each in channel_ids(event, kind) if (call := self.calls.get(each))]
        if not calls:
            return None
        first, last = calls[0], calls[-1]
        if first is last or event["Result"] not in ("", "Success"):
            return first
        kept, other = sorted((first, last), key=lambda call: (not call.announced, call.started_at))
        self.calls.merge(kept, other)
        if other.announced:
            self._emit(other, CallEnded, cause="merged")
        if other.connected and self._imported:
            self._connect(kept, "")
        if self._imported:
            self.merged[other.id] = kept.id
        return kept

    def _note_caller(self, call: TrackedCall, event: Headers, withheld: bool) -> None:
        if not is_party(event["Channel"]):
            return
        if event["Uniqueid"] == call.id:
            call.on_line.add(call.id)
        if self._imported and not call.announced:
            self._announce(call, self._parties(event, event["Exten"], withheld))

    def _follow(self, call: TrackedCall, event: Headers, kind: str, withheld: bool) -> None:
        match kind:
            case "CallstreamCall":
                self._offered(call, event)
            case "QueueCallerJoin":
                self._start(call, event, self._parties(event, "", withheld), event["Queue"])
                self._join(call, event["Queue"])
            case "QueueCallerLeave":
                call.waits_for = None
            case "CallstreamRing":
                call.waits_for, call.connected = event["Operator"] or None, False
            case "CallstreamUnanswered":
                cause = ring_failure(event["Status"], event["Cause"])
                self._emit(call, RingFailed, operator=event["Operator"], cause=cause)
            case "CallstreamAttach":
                self._with_agent(call)
            case "CallstreamTransfer" | "CallstreamTransferFailed":
                self._transfer(call, event["Transfer"], event["Target"], event["Failure"])
            case "AgentConnect":
                self._connect(call, event["Interface"])
            case "DialEnd" if event["DialStatus"] == "ANSWER":
                self._answered(call, event)
            case "BridgeEnter" | "BridgeLeave":
                self._bridged(call, event, entered=kind == "BridgeEnter")
            case "CallstreamRecording" | "CallstreamRecorded":
                self._record(call, event["File"] if kind == "CallstreamRecording" else None)
            case "CallstreamFault" if not self._imported:
                handoff = Handoff(code="system_fault", reason=FAULT_REASON, queue=event["Queue"])
                self._emit(call, HandoffRequested, handoff=handoff)
            case "Hangup":
                self._hung_up(call, event)

    def _follow_dialling(self, call: TrackedCall, event: Headers, kind: str) -> None:
        """An operator's call dials twice: their own phone, and from there the other party's."""
        first = not event["Uniqueid"] and event["DestUniqueid"] == call.id
        own, by_operator = event["Uniqueid"] == call.id, is_operators(call.id)
        if kind == "DialBegin" and first:
            # Asterisk sends no DialEnd for an originated call that rings out.
            call.unanswered = NO_OPERATOR if by_operator else "NOANSWER"
        elif kind == "DialEnd" and first and by_operator:
            call.unanswered = None if event["DialStatus"] == "ANSWER" else NO_OPERATOR
        elif kind == "DialEnd" and (first or (own and by_operator)):
            call.unanswered = None if event["DialStatus"] == "ANSWER" else event["DialStatus"]
            if not call.unanswered:
                self._emit(call, Dialled, status="answered")
                if by_operator:
                    self._connect(call, event["Channel"])
        elif kind == "Hangup" and own and call.unanswered:
            self._emit(call, Dialled, status=unanswered_status(call.unanswered, event["Cause"]))

    def _offered(self, call: TrackedCall, event: Headers) -> None:
        patience = int(event["Patience"][:6]) if event["Patience"].isdecimal() else 0
        offer = Offer(
            media_id=text(event["Media"]), expires_at=self._at + timedelta(milliseconds=patience)
        )
        parties = self._parties(event, event["Number"])
        self._start(call, event, parties, event["Queue"], offer)

    def _with_agent(self, call: TrackedCall) -> None:
        # A phone that a warm transfer has given up on may still answer, and reaches nobody.
        call.waits_for, call.connected = "" if call.transfer_events else None, False

    def _transfer(self, call: TrackedCall, count: str, target: str, failure: str) -> None:
        """The dialplan counts a call's warm transfers, so each is told of once."""
        steps: list[tuple[type[SessionEvent], dict[str, str]]] = []
        if target:
            steps.append((TransferStarted, {"target": target}))
        if failure:
            status, _, cause = failure.partition("/")
            steps.append((TransferFailed, {"failure": ring_failure(status, cause)}))
        for cls, fields in steps:
            if (event_id := f"{cls.kind}-{text(count)}") not in call.transfer_events:
                call.transfer_events.add(event_id)
                call.waits_for, call.connected = "", False
                self._emit(call, cls, event_id, **fields)

    def _answered(self, call: TrackedCall, event: Headers) -> None:
        if call.waits_for is not None:
            # An operator behind a Local channel may answer it and still decline the call.
            if event["Uniqueid"] == call.id:
                self._connect(call, event["DestChannel"])
        elif is_party(event["DestChannel"]):
            self._on_line(call, event["DestUniqueid"], event["DestChannel"])

    def _on_line(self, call: TrackedCall, channel_id: str, channel: str) -> None:
        call.on_line.add(channel_id)
        if len(call.on_line) > 1 and call.waits_for is None:
            self._connect(call, channel)

    def _bridged(self, call: TrackedCall, event: Headers, *, entered: bool) -> None:
        channel_id, bridge = event["Uniqueid"], event["BridgeUniqueid"]
        if not is_party(event["Channel"]):
            return
        # Leaving tells of a party only if the capture began too late to show them enter.
        if entered or channel_id not in call.on_line:
            self._on_line(call, channel_id, event["Channel"])
        members = self._bridges.setdefault(bridge, {})
        if not entered:
            members.pop(channel_id, None)
            if not members:
                del self._bridges[bridge]
            return
        # Separate calls meet in a conference. All but the first there have been connected already.
        first = next(iter(members), channel_id)
        members[channel_id] = event["Channel"]
        if (other := self.calls.get(first)) and other is not call:
            self._connect(call, members[first])
            self._connect(other, event["Channel"])

    def _hung_up(self, call: TrackedCall, event: Headers) -> None:
        call.live.discard(event["Uniqueid"])
        if event["Uniqueid"] == call.id:
            call.cause = text(event["Cause-txt"]) or "Unknown"
        if call.deserted:
            self._end(call, call.cause or text(event["Cause-txt"]))

    def _catch_up(self, call: TrackedCall, channel: Headers) -> None:
        stage, media_id = channel.variable("CALLSTREAM_STAGE"), channel.variable("CALLSTREAM_MEDIA")
        queued = channel["Application"] == "Queue"
        queue = channel["Data"].partition(",")[0] if queued else ""
        if media_id or queued:
            offer = Offer(media_id=media_id, expires_at=self._at + _FOUND_WAITING)
            called = channel.variable("CALLSTREAM_NUMBER")
            parties = self._parties(channel, called)
            first_queue = queue or channel.variable("CALLSTREAM_QUEUE")
            self._start(call, channel, parties, first_queue, offer if stage == "waiting" else None)
        if channel["Uniqueid"] != call.id or not call.announced:
            return
        # Its answer may be among the events that were missed.
        call.unanswered = None
        self._record(call, channel.variable("CALLSTREAM_FILE") or None)
        transfer = ("CALLSTREAM_TRANSFERS", "CALLSTREAM_PERSON", "CALLSTREAM_FAILURE")
        self._transfer(call, *map(channel.variable, transfer))
        if channel["BridgeID"]:
            self._connect(call, channel.variable("BRIDGEPEER"))
        elif queued:
            self._join(call, queue)
        elif stage == "ring":
            call.waits_for, call.connected = "", False

    def _start(
        self,
        call: TrackedCall,
        event: Headers,
        parties: Parties,
        queue: str,
        offer: Offer | None = None,
    ) -> None:
        """The call takes the id of this channel, as that is the one that commands must move."""
        if not call.announced:
            call.id = call.id if self._imported else event["Uniqueid"]
            self._announce(call, parties, queue, offer)

    def _announce(
        self, call: TrackedCall, parties: Parties, queue: str = "", offer: Offer | None = None
    ) -> None:
        call.announced, call.connected = True, False
        if self._imported:
            queue, offer = "", None
        self._emit(call, CallStarted, queue=queue, parties=parties, offer=offer)
        self._out += [event.model_copy(update={"call_id": call.id}) for event in call.held]
        call.held.clear()

    def _join(self, call: TrackedCall, queue: str) -> None:
        if call.waits_for != queue:
            call.waits_for, call.connected = queue, False
            self._emit(call, QueueJoined, queue=queue)

    def _connect(self, call: TrackedCall, channel: str) -> None:
        if not call.connected:
            call.waits_for, call.connected = None, True
            self._emit(call, OperatorConnected, operator=extension_of(channel))

    def _record(self, call: TrackedCall, file: str | None) -> None:
        if file == call.recording or self._imported:
            return
        if call.recording:
            self._emit(call, RecordingReady, file_name=call.recording)
        if file:
            self._emit(call, RecordingStarted, file_name=file)
        call.recording = file

    def _end(self, call: TrackedCall, cause: str) -> None:
        self._record(call, None)
        self._emit(call, CallEnded, cause=cause)
        self.calls.close(call)

    def _parties(self, event: Headers, called: str, withheld: bool = False) -> Parties:
        return parties_in(event, called, self._region, withheld=withheld or withholds_number(event))

    def _keep(self, call: TrackedCall, event: Headers, kind: str) -> None:
        record = AmiEvent(
            call_id=call.id,
            id=self._next_id(),
            at=self._at,
            name="UserEvent" if kind.startswith("Callstream") else kind,
            fields=kept_fields(event, kind),
            imported=self._imported,
        )
        if call.announced:
            self._out.append(record)
        elif len(call.held) < _MAX_HELD_EVENTS:
            call.held.append(record)

    def _emit(
        self, call: TrackedCall, cls: type[SessionEvent], event_id: str = "", **fields: Any
    ) -> None:
        if call.announced:
            event_id = event_id or (
                cls.kind if cls in (CallStarted, CallEnded) else f"{cls.kind}-{self._next_id()}"
            )
            # Every string here came from a header.
            clean = {name: text(v) if isinstance(v, str) else v for name, v in fields.items()}
            self._out.append(cls(call_id=call.id, id=event_id, at=self._at, **clean))

    def _next_id(self) -> str:
        # The time keeps a restarted process from using an id again.
        self._count += 1
        return f"{int(self._at.timestamp() * 1000)}-{self._count}"
