"""What a caller can ask for besides an answer: a person, or a tool."""

from dataclasses import replace

from processors.orchestrator import fields, forms
from processors.orchestrator.answers import SURE_CLOSENESS
from processors.orchestrator.dates import find, plain
from processors.orchestrator.handoff import hand_off
from processors.orchestrator.turn import Move, Turn
from processors.understanding import Intent

_BOOKINGS = ("book_slot", "check_availability", "register_for_event")
_TOOLS_BY_INTENT = {Intent.CALLBACK: "book_callback", Intent.MESSAGE: "take_message"}


def keypad(turn: Turn) -> Move | None:
    if turn.request.trigger != "keypad":
        return None
    return hand_off(turn, Move("person", turn.state), "caller_request")


def person(turn: Turn) -> Move | None:
    if not turn.means(Intent.PERSON) or forms.dictating(turn):
        return None
    if turn.context.humans != "available" and turn.means(*_TOOLS_BY_INTENT):
        return None
    # They said yes to our offer, so its cause is the cause.
    offer = turn.answers("offer_person") if turn.agrees else None
    move = Move("person", turn.state, asked=not offer)
    return hand_off(turn, move, offer.code if offer else "caller_request")


def sensitive_topic(turn: Turn) -> Move | None:
    # With nobody to take it, the message that is being taken is the way to a person.
    if turn.small_talk or (turn.state.form and turn.context.humans != "available"):
        return None
    if not (topic := turn.agent.sensitive.match(turn.request.heard)):
        return None
    return hand_off(turn, Move("sensitive", turn.state, asked=True), "sensitive_topic", topic)


def offer_answered(turn: Turn) -> Move | None:
    if not (offer := turn.answers("offer_person", "offer_tool")):
        return None
    # In "okay, and what about Sundays?" the question counts, and the "okay" doesn't.
    if turn.agrees and (turn.small_talk or not _asks_more(turn)):
        if offer.kind == "offer_person":
            return hand_off(turn, Move("person", turn.state), offer.code)
        if tool := turn.settings.tools.by_name.get(offer.about[0]):
            return forms.begin(turn, tool, fields.volunteered(turn, tool))
    if turn.small_talk and turn.means(Intent.NO) and not turn.means(Intent.FAREWELL):
        return Move("no", turn.state, turn.words.say("all_right"), turn.anything_else)
    return None


def _asks_more(turn: Turn) -> bool:
    other_tool = turn.pending("offer_person") and turn.means(*_TOOLS_BY_INTENT)
    return bool(other_tool) or turn.found.verdict != "none" or turn.heard.endswith("?")


def tool_request(turn: Turn) -> Move | None:
    tools = turn.settings.tools.by_name
    wanted = [name for intent, name in _TOOLS_BY_INTENT.items() if turn.means(intent)]
    name = next((each for each in wanted if each in tools), None) or _tool_by_meaning(turn)
    if not name:
        return None
    undo = fields.answer_words(turn.settings.language).undo
    if name in _BOOKINGS and find(undo, plain(turn.heard)):
        # It sounds like a booking and is the opposite, which no tool can do.
        move = Move("action", turn.state, asked=True)
        return None if _explained(turn) else hand_off(turn, move, "unsupported_action")
    values = fields.volunteered(turn, tools[name])
    if name == "book_slot" and "time" not in values and "check_availability" in tools:
        name = "check_availability"
        values = fields.volunteered(turn, tools[name])
    return replace(forms.begin(turn, tools[name], values), asked=True, model_may="propose")


def _explained(turn: Turn) -> bool:
    return turn.found.verdict == "answer" and turn.found.closeness >= SURE_CLOSENESS


def _tool_by_meaning(turn: Turn) -> str | None:
    if _explained(turn) and not turn.means(Intent.ACTION):
        return None
    return turn.agent.tool_requests.match(turn.request.heard)
