"""Everything that the table's conditions read and its actions change.

Each part is changed only through its own methods.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from backbone.agents import AgentSettings
from backbone.destinations import keys_of
from backbone.guards.redaction import Redactor
from backbone.records import CrisisOf, Expectation, Safety
from backbone.session.conversation import Conversation
from media_gateway.answering.detector import AnswerDetector
from media_gateway.turns.agent_speech import AgentSpeech
from media_gateway.turns.caller_speech import CallerSpeech
from media_gateway.turns.clock import CallClock
from media_gateway.turns.endpointing import Completeness, EndpointDelay, completeness_of
from media_gateway.turns.events import CloseConnection, Effect, Prioritize, Recognized
from media_gateway.turns.exit_plan import ExitPlan
from media_gateway.turns.keypad import AskedField, Keypad
from media_gateway.turns.open_turn import OpenTurn
from media_gateway.turns.record_writer import RecordWriter
from media_gateway.turns.timing import Timing
from media_gateway.turns.tools import RunningTools
from media_gateway.turns.words import TurnLanguage, language_of


@dataclass(frozen=True)
class AttachmentConfig:
    gateway: str
    attached_at: datetime
    seconds_left: float
    """Until the call is as long as its agent allows."""
    handoff_timeout: float
    timing: Timing
    agent: AgentSettings
    staffed: Callable[[datetime], bool]
    """Whether anybody serves the handoff queue at that time."""


@dataclass
class Streak:
    """How many times in a row something has gone wrong."""

    count: int = 0

    def note(self, wrong: bool = True) -> None:
        self.count = self.count + 1 if wrong else 0

    def reset(self) -> None:
        self.count = 0


@dataclass(frozen=True)
class FailureStreaks:
    silences: Streak = field(default_factory=Streak)
    slow: Streak = field(default_factory=Streak)
    clashes: Streak = field(default_factory=Streak)
    poor: Streak = field(default_factory=Streak)
    unstaffed: Streak = field(default_factory=Streak)
    """Escalations that found no operator."""


@dataclass
class Connectivity:
    """The broker, the gateway's own process and the socket."""

    effects: list[Effect]
    broker_lost_at: float | None = None
    draining: bool = False
    closed: bool = False

    @property
    def broker_lost(self) -> bool:
        return self.broker_lost_at is not None

    def lose_broker(self, now: float) -> None:
        if self.broker_lost_at is None:
            self.broker_lost_at = now

    def regain_broker(self) -> None:
        self.broker_lost_at = None

    def drain(self) -> None:
        self.draining = True

    def note_closed(self) -> None:
        self.closed = True

    def close(self, *, hang_up: bool = False) -> None:
        self.closed = True
        self.effects.append(CloseConnection(hang_up))


@dataclass
class CrisisFlag:
    """Once raised, nothing hangs up on the caller, and they go first in any queue."""

    effects: list[Effect]
    raised: bool = False

    def raise_flag(self) -> None:
        if not self.raised:
            self.raised = True
            self.effects.append(Prioritize())


class TurnState:
    def __init__(self, conversation: Conversation, config: AttachmentConfig) -> None:
        self.conversation, self.config, self.timing = conversation, config, config.timing
        self.effects: list[Effect] = []
        """What the parts ask of the outside, in order. The machine empties it."""
        self.clock = CallClock(config.attached_at)
        redactor = Redactor(config.agent.region)
        self.records = RecordWriter(
            config.gateway, conversation, self.clock, self.effects, redactor
        )
        self.endpoint_delay = EndpointDelay(self.timing)
        self.caller = CallerSpeech(self.timing, self.endpoint_delay, self.effects)
        self.answer = AnswerDetector(self.timing)
        conversation.listed_keys = listed = keys_of(config.agent.destinations)
        self.keypad = Keypad(self.timing, listed)
        self.agent_speech = AgentSpeech(conversation, self.records, self.effects)
        self.playback = self.agent_speech.playback
        self.turn = OpenTurn()
        self.tools = RunningTools()
        self.streaks = FailureStreaks()
        self.crisis = CrisisFlag(self.effects)
        self.exit = ExitPlan(config.seconds_left)
        self.link = Connectivity(self.effects)

    @property
    def language(self) -> TurnLanguage:
        return language_of(self.agent_speech.language)

    @property
    def expects(self) -> Expectation:
        """Words that came before the question don't answer it, but a secret is safer assumed."""
        expects = self.conversation.last.expects if self.conversation.last else "anything"
        return "anything" if self.turn.question_unheard and expects != "secret" else expects

    @property
    def asked_field(self) -> AskedField | None:
        last = self.conversation.last
        asked = self.conversation.asks_for_field
        return AskedField(last.asks, last.expects) if last and asked else None

    @property
    def crisis_in_speech(self) -> CrisisOf | None:
        """In words that are not on record yet."""
        return self.turn.crisis_with(speech) if (speech := self.caller.speech) else None

    @property
    def safety_of_draft(self) -> Safety | None:
        """None until a draft of all that the caller has just said is decided."""
        draft = self.turn.draft
        if draft and draft.decision and self.caller.settled and draft.speech == self.caller.speech:
            return draft.decision.safety
        return None

    @property
    def completeness(self) -> Completeness:
        """Of all that the caller has said in this turn."""
        text = f"{self.turn.heard} {self.caller.text}".strip()
        return completeness_of(text, self.expects, self.language.words)

    def note_recognized(self, result: Recognized) -> None:
        caller = self.caller
        caller.recognized(result, self.clock.now)
        whole = (Completeness.ANSWERABLE, Completeness.STATEMENT)
        caller.level.mid_sentence = bool(caller.text) and self.completeness not in whole

    def finalize_speech(self) -> None:
        """Put the caller's words on record and into the open turn."""
        if speech := self.caller.speech:
            if crisis := self.turn.crisis_with(speech):
                self.crisis.raise_flag()
            redacted = self.records.caller_said(speech, self.expects, crisis)
            self.turn.add_speech(speech, redacted, crisis)
            self.caller.level.learn(speech.level)
        self.caller.clear()
