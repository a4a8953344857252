"""A turn's outcome while it is being built. It does no I/O and reads no clock."""

from dataclasses import dataclass, field
from typing import Any, Literal

from backbone.guards.crisis import where_to_call
from backbone.languages.phrasebook import Phrasebook, Speech
from backbone.records import Expectation, HandoffCode, Safety, ToolCall
from processors.orchestrator.state import Question, QuestionKind, State, Task, Transfer
from processors.orchestrator.turn import Turn

_TOOL_OFFERS = {"book_callback": "offer_callback", "take_message": "offer_message"}


def announcement(words: Phrasebook, code: HandoffCode) -> Speech:
    return words.say(f"handoff_{code}" if f"handoff_{code}" in words else "handoff")


@dataclass
class Response:
    turn: Turn
    state: State
    say: Speech = ()
    question: Question | None = None
    action: Literal["reply", "ignore", "handoff", "hangup"] = "reply"
    intent: str = ""
    rule: str = ""
    code: HandoffCode | None = None
    reason: str | None = None
    destination: str | None = None
    transfer: Transfer | None = None
    do_not_call: bool = False
    safety: Safety = "none"
    kb_refs: tuple[str, ...] = ()
    confidence: float = 1.0
    unanswered: bool = False
    tool_calls: tuple[ToolCall, ...] = ()
    # The caller's words were a request, which the operator should see.
    requested: bool = False
    notes: list[str] = field(default_factory=list)
    # The last reply and its question still stand.
    aside: bool = False
    # The task whose read-back the caller heard and said yes to, as it was then.
    agreed: Task | None = None
    # The caller said how the task should change, even if it was so already.
    amended: bool = False
    # A task came to its end, so the reply asks whether there is anything else.
    finished: bool = False

    @property
    def words(self) -> Phrasebook:
        return self.turn.words

    @property
    def speech(self) -> Speech:
        return self.say + (self.question.speech if self.question else ())

    @property
    def settled(self) -> bool:
        """Nothing more may be asked or run on this turn."""
        waits = any(not call.background for call in self.tool_calls)
        return bool(self.question or self.action != "reply" or self.aside or waits)

    def label(self, intent: str, rule: str) -> None:
        """The first thing that a turn does names it."""
        self.intent, self.rule = self.intent or intent, self.rule or rule

    def remember(self, **changes: Any) -> None:
        self.state = self.state.but(**changes)

    def tell(self, key: str, **values: object) -> None:
        """For values that are the tenant's."""
        self.say += self.words.say(key, **values)

    def tell_private(self, key: str, **values: object) -> None:
        """For values that are the caller's, whose audio may not be cached."""
        self.say += self.words.say_private(key, **values)

    def note(self, key: str, **values: object) -> None:
        """For the operator's briefing."""
        self.notes.append(self.words.text(key, **values))

    def ask(
        self,
        kind: QuestionKind,
        key: str,
        expects: Expectation = "anything",
        about: tuple[str, ...] = (),
        **values: object,
    ) -> None:
        speech = self.words.say(key, **values)
        self.question = Question(kind=kind, speech=speech, expects=expects, about=about)

    def ask_anything_else(self) -> None:
        self.ask("anything_else", "anything_else", "yes_no")

    def ask_again(self) -> None:
        """The question that is still open, or else an open one."""
        question = self.turn.state.question
        if question and question.kind not in ("open", "anything_else", "more"):
            self.question = question.but(unheard=False)
        else:
            self.ask("open", "how_can_i_help")

    @property
    def task(self) -> Task | None:
        return self.state.task

    def update(self, task: Task) -> Task:
        """Put this in the place of the task in hand."""
        self.remember(tasks=(*self.state.tasks[:-1], task))
        return task

    def end_task(self) -> None:
        self.remember(tasks=self.state.tasks[:-1], last_task=self.task)
        self.finished = True

    def hand_off(self, code: HandoffCode, topic: str = "", to: str | None = None) -> None:
        """Nobody is sent to wait in a queue that nobody serves, or to a phone out of its hours."""
        turn = self.turn
        wanted = to if to in turn.destinations else None
        # Only the caller's own wish rings a phone again that didn't answer.
        answering = turn.who_answers(
            to, *(() if code == "caller_request" else self.state.unreached)
        )
        if answering and code == "sensitive_topic":
            self.tell("needs_a_person")
        if wanted and answering != wanted:
            away = "closed" if wanted in turn.context.closed_destinations else "unstaffed"
            self.tell(f"destination_{away}", name=turn.spoken_name(wanted))
            self.note("deed_unreached", name=turn.spoken_name(wanted))
        # One who asked for somebody in particular is not sent to anybody at all.
        if answering or (turn.staffed and not (wanted and code == "caller_request")):
            self.connect(code, topic, answering, wanted)
        elif wanted:
            self.offer_message(wanted)
        else:
            self.tell(turn.context.humans)
            if not self.offer_tool(*_TOOL_OFFERS):
                self._ask_to_call_later()

    def connect(
        self, code: HandoffCode, topic: str, to: str | None, wanted: str | None = None
    ) -> None:
        """To a destination or the agent's own queue, once it is known that somebody is there."""
        turn, words = self.turn, self.words
        name = turn.spoken_name(to) if to else ""
        # After a failed transfer they have heard why.
        told = "caller_request" if turn.request.transfer_failure and code != "crisis" else code
        self.say += words.say("handoff_to", name=name) if to else announcement(words, told)
        self.action, self.code, self.destination, self.question = "handoff", code, to, None
        self.reason = words.text(f"reason_{code}", topic=topic)
        if wanted and code == "caller_request":
            self.reason = words.text("reason_destination", name=turn.spoken_name(wanted))
        if to and not turn.destinations[to].queue:
            self.transfer = Transfer(to=to, wanted=wanted or to, code=code, topic=topic)
        self.remember(misses=0)

    def offer_message(self, destination: str) -> None:
        turn = self.turn
        self.remember(recipient=(name := turn.spoken_name(destination)))
        if "take_message" in turn.tools:
            self.ask("offer_tool", "offer_message_for", "yes_no", ("take_message",), name=name)
        elif not self.offer_tool("book_callback"):
            self.offer_person("caller_request") if turn.staffed else self._ask_to_call_later()

    def _ask_to_call_later(self) -> None:
        self.tell("call_later")
        self.ask_anything_else()

    def stay_with_caller(self) -> None:
        """After a crisis, this stands in for a goodbye and for "I have no answer"."""
        words = self.turn.callers_words
        self.intent, self.rule = "crisis", "stay_with_caller"
        self.say += words.say("staying") + where_to_call(words.language, self.turn.settings)

    def offer_tool(self, *tools: str) -> bool:
        """Offer the first of these that the tenant has."""
        if tool := next((each for each in tools if each in self.turn.tools), None):
            self.ask("offer_tool", _TOOL_OFFERS[tool], "yes_no", (tool,))
        return bool(tool)

    def offer_person(self, code: HandoffCode) -> None:
        if self.turn.staffed:
            speech = self.words.say("offer_person")
            self.question = Question(
                kind="offer_person", speech=speech, expects="yes_no", code=code
            )
        elif not self.offer_tool(*_TOOL_OFFERS):
            self.ask_anything_else()
