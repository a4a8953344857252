"""The topics, and which record goes where."""

import zlib
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from backbone import records
from backbone.records import Record
from backbone.records.versions import AgentVersion, FilePart
from backbone.records.wire_events import WireEvent

# A tombstone has erased what it hides once the cleaner has passed after this long.
COMPACTION_LAG = timedelta(hours=12)
# Nothing reads a turn's request or a draft later than a few seconds after it was sent.
TRANSIENT = timedelta(minutes=10)
MAX_RECORD_BYTES = 512 * 1024


@dataclass(frozen=True)
class Topic:
    name: str
    record: type[Record]
    writers: str
    keeps: Literal["history", "transient", "for ever"] = "history"

    def config(self, retention: timedelta) -> dict[str, str]:
        """The topic's settings on the broker."""
        if self.keeps == "transient":
            return {
                "cleanup.policy": "delete",
                "retention.ms": _ms(TRANSIENT),
                "segment.ms": _ms(TRANSIENT),
            }
        if self.keeps == "for ever":
            return {"cleanup.policy": "compact", "retention.ms": "-1"}
        return {
            "cleanup.policy": "compact,delete",
            "retention.ms": _ms(retention),
            "segment.ms": _ms(COMPACTION_LAG),
            "max.compaction.lag.ms": _ms(COMPACTION_LAG),
        }


def _ms(span: timedelta) -> str:
    return str(span // timedelta(milliseconds=1))


AMI_EVENTS = Topic("ami.events", records.AmiEvent, "ami, import-ami")
SESSION_EVENTS = Topic("session.events", WireEvent, "ami, router, gateway, commands, dialer")
TRANSCRIPT = Topic("transcript", records.Utterance, "gateway")
TURN_REQUESTS = Topic("turn.requests", records.TurnRequest, "gateway, console", "transient")
DECISIONS = Topic("ai.decisions", records.Reply, "orchestrator")
DRAFTS = Topic("ai.drafts", records.Reply, "orchestrator", "transient")
COMMANDS = Topic("handoff.commands", records.Command, "router, gateway, watchdog, console")
SESSION_STATE = Topic("session.state", records.SessionState, "sessions")
SUMMARIES = Topic("call.summaries", records.CallSummary, "summaries")
TOOL_REQUESTS = Topic("tool.requests", records.ToolRequest, "gateway")
TOOL_RESULTS = Topic("tool.results", records.ToolResult, "tools")
BOOKINGS_REQUESTS = Topic("bookings.requests", records.BookingsRequest, "console", "transient")
BOOKINGS_REPLIES = Topic("bookings.replies", records.BookingsReply, "tools", "transient")
ALERTS = Topic("alert.deliveries", records.AlertDelivery, "alerts")
OPERATOR_ACTIONS = Topic("operator.actions", records.OperatorAction, "console")
QUEUE_STATUS = Topic("queue.status", records.QueueStatus, "ami")
HEARTBEATS = Topic("gateway.heartbeats", records.Heartbeat, "any service", "transient")
QUEUE_FIGURES = Topic("queue.figures", records.QueueFigures, "sessions")
# These three are the session processor's own: its two tables, and calls on their way to a window.
SESSION_FOLDS = Topic("sessions.folds", records.SessionFold, "sessions")
QUEUE_WINDOWS = Topic("sessions.windows", records.QueueWindow, "sessions")
CALL_ENDINGS = Topic("sessions.endings", records.CallEnding, "sessions")
DIAL_REQUESTS = Topic("dial.requests", records.DialRequest, "dial, console")
DIAL_EVENTS = Topic("dial.events", records.DialEvent, "dialer, dial, console")
DO_NOT_CALL = Topic("dial.do-not-call", records.DoNotCall, "orchestrator, do-not-call", "for ever")
AGENT_VERSIONS = Topic("agent.versions", AgentVersion, "console", "for ever")
AGENT_FILES = Topic("agent.files", FilePart, "console", "for ever")
DEAD_LETTERS = Topic("dead.letters", records.DeadLetter, "any service")

ALL = tuple(value for value in list(globals().values()) if isinstance(value, Topic))
# Together these hold a call's whole history.
CALL_HISTORY = (
    AMI_EVENTS,
    SESSION_EVENTS,
    TRANSCRIPT,
    DECISIONS,
    COMMANDS,
    TOOL_REQUESTS,
    TOOL_RESULTS,
    ALERTS,
    OPERATOR_ACTIONS,
    SUMMARIES,
)
DIALLING = (DIAL_REQUESTS, DIAL_EVENTS, DO_NOT_CALL)
_BY_RECORD = {topic.record: topic for topic in ALL if topic is not DRAFTS}


def topic_of(record: Record) -> Topic:
    if isinstance(record, records.Reply) and record.draft:
        return DRAFTS
    return SESSION_EVENTS if isinstance(record, records.SessionEvent) else _BY_RECORD[type(record)]


def call_of(key: str) -> str:
    """The call that a record's key belongs to."""
    return key.partition("/")[0]


def partition_of(call_id: str, partitions: int) -> int:
    """The same for every topic, so that one consumer sees all of a call."""
    return zlib.crc32(call_id.encode()) % partitions
