"""Turns a finished response into the decision that goes on the log."""

from typing import Literal

from backbone.languages.phrasebook import Phrasebook, Speech, text_of
from backbone.records import Decision, HandoffCode, TurnContext, TurnRequest
from processors.orchestrator.briefing import briefing, details, noted, shortened, summary, title
from processors.orchestrator.response import Response
from processors.orchestrator.state import Question, State, Task

# A request for a person that is longer than this says what it is about.
_BARE_REQUEST_WORDS = 7
_LEAVE_WORK = ("take_message", "book_callback", "capture_contact")


def decision_of(response: Response, model: str = "rules") -> Decision:
    turn, state, speech = response.turn, _state_after(response), response.speech
    agent = turn.agent.demos.get(state.demo or "", turn.agent)
    outline = described(turn.request, turn.context, turn.words, state, speech, response.code)
    return outline.model_copy(
        update={
            "action": response.action,
            "intent": response.intent,
            "rule": response.rule,
            "confidence": round(response.confidence, 3),
            "handoff_reason": response.reason,
            "handoff_to": response.destination,
            "do_not_call": response.do_not_call,
            "case_action": _case_action(response, state),
            "safety": response.safety,
            "needs_review": turn.reading.needs_review and response.safety == "none",
            "kb_refs": response.kb_refs[:3],
            "unanswered": response.unanswered,
            "tool_calls": response.tool_calls,
            "language": speech[-1].language if speech else agent.settings.language,
            "agent": agent.agent.id,
            "agent_version": agent.agent.version,
            "published_version": agent.agent.published,
            "knowledge_version": agent.knowledge.version,
            "model": model,
        }
    )


def described(
    request: TurnRequest,
    context: TurnContext,
    words: Phrasebook,
    state: State,
    speech: Speech,
    code: HandoffCode | None,
) -> Decision:
    """The part of a decision that needs no agent. As it stands, it tells of a fault."""
    unidentified = bool(request.route.outbound) and not state.reached
    return Decision(
        action="handoff",
        heard=request.heard,
        reply_text=text_of(speech),
        language=words.language,
        intent="fault",
        rule="fault",
        needs_handoff=code is not None,
        handoff_code=code,
        handoff_reason=words.text("reason_system_fault"),
        case_action="escalate",
        expects=state.question.expects if state.question else "anything",
        asks=_asked_field(state.question),
        stay_on_line=state.in_crisis,
        summary_text=summary(words, state),
        briefing=briefing(words, state, context, code, unidentified=unidentified),
        agent=request.route.agent or "",
        checkpoint=state.checkpoint,
    )


def _asked_field(question: Question | None) -> str | None:
    if question and question.kind in ("field", "own_number", "offer_time"):
        return question.about[0]
    return "confirm" if question and question.kind == "confirm" else None


def _state_after(response: Response) -> State:
    turn, state, notes = response.turn, response.state, list(response.notes)
    if response.action == "ignore":
        return state
    if response.aside:
        question = state.question and state.question.but(unheard=not turn.question_played)
        return state.but(question=question)
    if response.action == "handoff":
        for task in state.tasks:
            if task.status != "running" and (given := details(turn.words, turn.tools, task)):
                named = title(turn.words, turn.tools, task.tool)
                notes.append(turn.words.text("deed_unfinished", tool=named, details=given))
        state = state.but(tasks=_kept_in_a_handoff(response))
    bare = response.intent == "person" and len(turn.heard.split()) <= _BARE_REQUEST_WORDS
    if response.requested and turn.heard and not (bare and state.asks):
        state = with_request(state, turn.heard, main=_is_the_topic(response))
    return state.but(
        said=response.say,
        transfer=response.transfer,
        question=response.question,
        notes=noted(state.notes, *map(shortened, notes)),
        parted=response.action == "hangup" and response.safety == "none",
    )


def _kept_in_a_handoff(response: Response) -> tuple[Task, ...]:
    """A warm transfer may fail, and then the tasks are offered again."""
    tasks = response.state.tasks
    if response.transfer:
        return tuple(t.but(status="interrupted") if t.status == "active" else t for t in tasks)
    return tuple(task for task in tasks if task.status == "running")


def with_request(state: State, heard: str, *, main: bool) -> State:
    said = shortened(heard)
    return state.but(asks=noted(state.asks, said), topic=said if main else state.topic)


def _is_the_topic(response: Response) -> bool:
    """A request for a person or a callback is about what came before it, if anything did."""
    turn = response.turn
    if response.intent in ("person", "abuse", "book_callback", "take_message"):
        return not turn.state.topic and len(turn.heard.split()) > _BARE_REQUEST_WORDS
    # Said back after an operator's return, words of despair would only hurt.
    return response.safety == "none"


def _case_action(
    response: Response, state: State
) -> Literal["none", "keep_open", "close", "escalate"]:
    if response.action == "handoff" or response.safety in ("crisis", "threat"):
        return "escalate"
    if response.action == "ignore":
        return "none"
    work_left = any(mark.startswith(_LEAVE_WORK) for mark in state.tools_run)
    return "close" if response.action == "hangup" and not work_left else "keep_open"
