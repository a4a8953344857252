"""Tells which tasks an utterance asks for. A question about a task is not a request for it."""

from dataclasses import dataclass

from backbone.guards.redaction import MASK
from backbone.tools import Tool
from processors.orchestrator.engine.stack import is_appointment
from processors.orchestrator.local_reader.appointments import reader_for
from processors.orchestrator.local_reader.clauses import Clause, remark_in
from processors.orchestrator.local_reader.routing import (
    NONE,
    chances,
    gist,
    may_ask_for_a_task,
    tool_for,
)
from processors.orchestrator.local_reader.searches import Searches
from processors.orchestrator.local_reader.wording import ClauseWording
from processors.orchestrator.state import TASK_QUESTIONS, Task
from processors.orchestrator.tool_phrases import VERBS
from processors.orchestrator.turn import Turn
from processors.orchestrator.vocabulary import vocabulary
from processors.understanding import Intent
from processors.values import read_when

# With these chances a task is offered, begun, and begun though another is in hand.
OFFERED, BEGUN, INTERRUPTS = 0.2, 0.62, 0.8
# With this one it is offered if nothing else can be said.
_LAST_RESORT = 0.1
# With this one the weights bear out a pattern.
_AGREES = 0.15
# The cosine with a phrase at which words are that phrase.
_SAME_WORDS = 0.8
_UNDOING = {"cancel_appointment", "move_appointment"}
TOOLS_BY_INTENT = {Intent.CALLBACK: "book_callback", Intent.MESSAGE: "take_message"}


@dataclass(frozen=True)
class Request:
    # If it is not sure, the likelier first.
    tools: tuple[str, ...]
    sure: bool = True
    # The caller can't come, and has not said whether to cancel or to move.
    undecided: bool = False
    # It is less likely than a question for the knowledge, whose answer comes first.
    doubtful: bool = False


def requests_in(turn: Turn, clauses: list[Clause], searches: Searches) -> dict[Clause, Request]:
    """Each clause that is part of a request, with that request."""
    found: dict[Clause, Request] = {}
    for matter in matters([ClauseWording(turn, clause) for clause in clauses]):
        request = _request(turn, matter, searches)
        lead = next((each for each in matter if each.kind), matter[0]).clause
        if request and not _belongs_to_the_task(turn, lead, request):
            found |= {each.clause: request for each in matter}
    if any(request.sure for request in found.values()):
        found = {clause: request for clause, request in found.items() if request.sure}
    return _without_reasons(found)


def matters(clauses: list[ClauseWording]) -> list[list[ClauseWording]]:
    """The clauses that are about one thing, such as a story and the request that it leads to."""
    groups: list[list[ClauseWording]] = []
    for each in clauses:
        if not (each.clause.business or each.kind):
            continue
        wanted = groups and any(one.kind or one.has("wish") for one in groups[-1])
        aside = each.about_terms or (each.clause.is_question and each.has("opening_hours"))
        if not groups or each.clause.added or (wanted and aside):
            groups.append([])
        groups[-1].append(each)
    return groups


def _request(turn: Turn, matter: list[ClauseWording], searches: Searches) -> Request | None:
    if all(
        remark_in(each.clause.business, each.clause.language) and not each.kind for each in matter
    ):
        return None
    if (
        turn.answers("offer_person")
        and turn.means(Intent.YES)
        and not turn.means(Intent.ACKNOWLEDGEMENT)
    ):
        return _by_words(turn, matter)
    question, task = turn.pending("field"), turn.active_task
    # A service's bare name books, unless it says which appointment is meant.
    if task and question and question.about == ("appointment",) and _answers(turn, task, matter):
        return None
    if settled := _by_context(turn, matter):
        return settled
    asks = any(each.kind or each.clause.is_question or each.has("wish") for each in matter)
    if task and not matter[0].clause.added and _answers(turn, task, matter):
        return _by_words(turn, matter)
    if not turn.agent.tool_phrases.routes or (task and not asks):
        return _by_words(turn, matter) or _by_intent(turn, matter)
    return (
        _by_words(turn, matter)
        or _after_an_answer(turn, matter)
        or _by_chances(turn, matter, searches)
    )


def _after_an_answer(turn: Turn, matter: list[ClauseWording]) -> Request | None:
    """ "Let's set that up" wants what was just asked about."""
    subject = turn.state.last_search
    if turn.state.task or not subject or not any(each.has("go_ahead") for each in matter):
        return None
    alike = turn.agent.tool_phrases.likeness(subject)
    writing = {name: sum(each.centre) for name, each in alike.items() if turn.tools[name].writes}
    nearest = sorted(writing, key=lambda name: -writing[name])[:2]
    booking = tool_for(turn, "book")
    if booking and ("service" in turn.state.known or not nearest):
        return Request((booking,))
    return Request((*nearest, *filter(None, [booking])), sure=False) if nearest else None


def _by_chances(turn: Turn, matter: list[ClauseWording], searches: Searches) -> Request | None:
    task = turn.active_task
    if not may_ask_for_a_task(turn, matter):
        return _by_intent(turn, matter) if task else None
    odds = chances(turn, matter)
    (tool, chance), *others = _likeliest(turn, matter, odds) or [("", 0)]
    if task and (chance < INTERRUPTS or tool in TOOLS_BY_INTENT.values()):
        return _by_intent(turn, matter)
    terms_only = all(each.about_terms for each in matter) and is_appointment(turn.tools.get(tool))
    if chance < _LAST_RESORT or (terms_only and (chance < INTERRUPTS or tool != "book_slot")):
        return None
    last, worded = matter[-1], any(each.kind for each in matter)
    general = last.clause.is_question and not any(each.has("personal") for each in matter)
    # The knowledge is asked only where the words may be a question for it.
    if last.has("how_to") or (not worded and chance < (INTERRUPTS if general else BEGUN)):
        answered = searches.search(" ".join(each.clause.text for each in matter)).verdict != "none"
        if answered and last.clause.is_question:
            return Request((tool,), sure=False) if chance >= BEGUN else None
        if answered and chance < OFFERED:
            return Request((tool,), sure=False, doubtful=True) if last.has("wish") else None
        if chance < (2 * OFFERED if general else OFFERED) and (
            last.clause.is_question or turn.means(Intent.THANKS)
        ):
            return None
    only_excuses = {each.kind for each in matter} == {"cannot_come"} and not last.clause.is_question
    torn = {tool, *dict(others)} == _UNDOING and others[0][1] >= OFFERED > odds[NONE]
    if torn or (only_excuses and tool in _UNDOING and "cancel_appointment" in turn.tools):
        # The read-back of a cancellation can offer the move as well.
        return Request(("cancel_appointment",), undecided=True)
    if chance < BEGUN and (
        turn.reading.frustrated or MASK in turn.heard or _is_minor(turn.tools[tool])
    ):
        return None
    if chance < BEGUN or _about_another_thing(turn, tool, matter):
        return Request((tool, *(name for name, each in others if each >= _LAST_RESORT)), sure=False)
    best = max((label for label in odds if tool_for(turn, label) == tool), key=odds.__getitem__)
    return Request((tool,), best != "trouble", best == "cannot_come")


def _likeliest(
    turn: Turn, matter: list[ClauseWording], odds: dict[str, float]
) -> list[tuple[str, float]]:
    """The two likeliest tools, each with its chance."""
    by_tool: dict[str, float] = {}
    for label, chance in odds.items():
        if tool := tool_for(turn, label):
            by_tool[tool] = by_tool.get(tool, 0) + chance
    named = _named_by_wording(turn, matter)
    # Where a pattern and the weights agree at all, there is no need to ask.
    # Between cancelling and moving, the caller's own verb decides.
    undoing = sum(by_tool.get(tool, 0) for tool in _UNDOING) if named <= _UNDOING else 0
    if len(named) == 1 and max(undoing, by_tool.get(patterned := named.pop(), 0)) >= _AGREES:
        by_tool = {name: min(each, OFFERED / 2) for name, each in by_tool.items()} | {
            patterned: max(by_tool.get(patterned, 0), BEGUN)
        }
    # What was just looked up is not what "let's take care of that" asks for.
    last = turn.state.last_task
    if last and turn.pending("anything_else") and by_tool.get(last.tool, 1) < BEGUN:
        share = by_tool.pop(last.tool)
        by_tool = {name: each / (1 - share) for name, each in by_tool.items()}
    return sorted(by_tool.items(), key=lambda each: -each[1])[:2]


def _named_by_wording(turn: Turn, matter: list[ClauseWording]) -> set[str]:
    """By the language's patterns, or by nearly the very words of one of the author's phrases."""
    if named := {tool_for(turn, each.kind) or "" for each in matter if each.kind}:
        return named
    phrases = turn.agent.tool_phrases
    if any(each.about_terms for each in matter):
        return set()
    if any(each.has("progress") for each in matter):
        cues = phrases.cues
        if named := {n for n in cues if "progress" in cues[n] and not turn.tools[n].writes}:
            return named
    alike = {name: max(each.nearest) for name, each in phrases.likeness(gist(matter)).items()}
    return {name for name in alike if alike[name] >= max(_SAME_WORDS, *alike.values())}


def _is_minor(tool: Tool) -> bool:
    """Texting a link or keeping a contact is no use to a caller who didn't plainly ask for it."""
    return tool.built_in and not is_appointment(tool) and tool.name not in TOOLS_BY_INTENT.values()


def _about_another_thing(turn: Turn, tool: str, matter: list[ClauseWording]) -> bool:
    """ "Cancel my reservation" is not "cancel my order", where another tool takes reservations."""
    cues = turn.agent.tool_phrases.cues
    theirs = {name for name in cues if "appointment" in cues[name]}
    return tool in cues.keys() - theirs and bool(theirs) and matter[0].has("appointment")


def _by_context(turn: Turn, matter: list[ClauseWording]) -> Request | None:
    """ "Move it" and "cancel that" are about what the call has just dealt with."""
    state, task = turn.state, turn.active_task
    kinds = [each.kind for each in matter if each.kind]
    in_hand = task and is_appointment(turn.tools[task.tool])
    changes = state.last_appointment and any(
        each.has(f"{each.kind}_it") for each in matter if each.kind in ("move", "cancel")
    )
    # "I can't make it that early. Is there anything later?"
    proposes = "book" in kinds or any(
        each.when.shift or each.when.wanted
        for each in matter
        if each.clause.is_question and each.kind != "cannot_come"
    )
    if "cannot_come" in kinds and proposes and "cancel" not in kinds and tool_for(turn, "move"):
        return Request((tool_for(turn, "move") or "",))
    if kinds and (in_hand or changes):
        kind = next((each for each in kinds if each in ("move", "cancel")), kinds[0])
        tool = tool_for(turn, kind)
        return Request((tool,), undecided=kind == "cannot_come") if tool else None
    last = turn.tools.get(state.last_task.tool) if state.last_task else None
    if task or not last or not last.own or any(each.about_terms for each in matter):
        return None
    verbs = {
        v
        for v in VERBS
        for each in matter
        if v != "book" and each.has(f"{'move' if v == 'change' else v}_it")
    }
    fitting = [
        name
        for name, own in turn.agent.tool_phrases.verbs.items()
        if own & verbs and turn.tools[name].fields.keys() & last.fields.keys()
    ]
    return Request((fitting[0],)) if len(fitting) == 1 else None


def _answers(turn: Turn, task: Task, matter: list[ClauseWording]) -> bool:
    """The words give the task a value, so they are no request for another."""
    text, question = " ".join(each.clause.text for each in matter), turn.pending(*TASK_QUESTIONS)
    return bool(question and reader_for(turn, turn.tools[task.tool], task, text, question).read())


def _by_words(turn: Turn, matter: list[ClauseWording]) -> Request | None:
    """ "Call me back about my order" and "tell her that I can't come" each ask for one thing."""
    if any(each.has("put_aside") or each.about_terms for each in matter):
        return None
    said = {"book_callback": ("callback",), "take_message": ("message", "message_lead")}
    for tool, keys in said.items():
        if tool in turn.tools and any(each.has(key) for each in matter for key in keys):
            undoes = tool == "take_message" and any(
                each.kind in ("cancel", "move", "confirm") for each in matter
            )
            return None if undoes and "book_slot" in turn.tools else Request((tool,))
    return None


def _by_intent(turn: Turn, matter: list[ClauseWording]) -> Request | None:
    """Messages and callbacks, which nearly every agent has, are known without the router."""
    first = matter[0]
    # The intents are the whole utterance's, so a question that is added to it has no part in them.
    added = first.clause.added and first.clause.is_question and not first.has("wish")
    if added or any(each.has("put_aside") or each.about_terms for each in matter):
        return None
    for intent, tool in TOOLS_BY_INTENT.items():
        if turn.means(intent) and tool in turn.tools:
            return Request((tool,))
    late = "take_message" in turn.tools and any(each.has("running_late") for each in matter)
    return Request(("take_message",), sure=False) if late and not turn.active_task else None


def _belongs_to_the_task(turn: Turn, clause: Clause, request: Request) -> bool:
    """In a booking, "change it to three" corrects, and "I can't make Monday" rules out."""
    task, tools, code = turn.active_task, turn.tools, clause.language
    words, line = vocabulary(code), Clause(turn.heard, code).plain
    if not task:
        return False
    if task.tool in request.tools:
        return not (task.undecided and not request.undecided)
    if not is_appointment(tools[task.tool]):
        # A table's time is corrected in the same words as an appointment's.
        timed = any(f.kind in ("date", "time", "moment") for f in tools[task.tool].fields.values())
        return (
            timed and is_appointment(tools[request.tools[0]]) and not words.has("appointment", line)
        )
    if not is_appointment(tools[request.tools[0]]):
        return False
    kind = request.tools[0]
    if kind == "confirm_appointment":
        return True
    if kind == "book_slot":
        return task.tool == "move_appointment" or (task.undecided and not clause.added)
    if task.tool == "move_appointment":
        return request.undecided or kind == "find_appointment"
    if task.tool != "book_slot":
        return kind == "find_appointment"
    reading = read_when(clause.text, turn.locale)
    begun = bool(task.wanted)
    old = words.has("already", line) or (reading.existing and not begun)
    return not old and (begun or bool(request.undecided and reading.wanted))


def _without_reasons(requests: dict[Clause, Request]) -> dict[Clause, Request]:
    """ "I can't come on Friday. Is Monday free?" is one request: a move."""
    tools = {request.tools[0] for request in requests.values() if not request.undecided}
    excuses = any(request.undecided for request in requests.values())
    if "move_appointment" in tools or (
        excuses and "book_slot" in tools and "cancel_appointment" not in tools
    ):
        move = Request(("move_appointment",))
        return {
            clause: move
            if r.undecided or (r.tools[0] in ("book_slot", "find_appointment") and not clause.added)
            else r
            for clause, r in requests.items()
        }
    if "cancel_appointment" in tools:
        cancel = Request(("cancel_appointment",))
        return {
            clause: cancel if r.undecided or r.tools[0] == "find_appointment" else r
            for clause, r in requests.items()
        }
    return requests
