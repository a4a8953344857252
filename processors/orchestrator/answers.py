"""Answering from the knowledge base, and saying so when it has nothing."""

from collections.abc import Sequence
from dataclasses import replace

from backbone.records import HandoffCode
from backbone.redaction import MASK
from processors.knowledge import Article, Found
from processors.orchestrator.briefing import quoted
from processors.orchestrator.dates import calendar, find
from processors.orchestrator.handoff import hand_off, offer_person, offer_tool
from processors.orchestrator.turn import Move, Turn
from processors.understanding import Intent, choose

# The caller goes to a person at this many questions in a row with no answer.
_MAX_MISSES = 3
# An article that is this close to the words is their subject, whatever else they resemble.
SURE_CLOSENESS = 0.85


def search(turn: Turn) -> Found:
    knowledge, text = turn.agent.knowledge, turn.request.heard.replace(MASK, "")
    previous, days = turn.state.last_search or None, calendar(turn.settings.language)
    if named := days.name_the_day(text, turn.now.date()):
        found = knowledge.search(named[0], previous)
        pattern = days.weekday_patterns[named[1]]
        if found.verdict == "answer" and find(pattern, found.matches[0].article.text):
            return found
    return knowledge.search(text, previous)


def article(turn: Turn) -> Move | None:
    if turn.found.verdict != "answer":
        return None
    move = _answer(turn, [match.article for match in turn.found.matches])
    state = move.state.but(last_search=turn.found.question)
    move = replace(move, state=state, confidence=turn.found.matches[0].score, asked=True)
    if turn.reading.frustrated and not state.soothed:
        ask = offer_person(turn, "caller_request")
        return replace(move, state=state.but(soothed=True), ask=ask)
    return move


def _answer(turn: Turn, articles: Sequence[Article]) -> Move:
    return Move(
        "question",
        turn.state.but(misses=0),
        turn.words.speech(articles[0].answer, cacheable=True),
        kb_refs=tuple(each.id for each in articles),
        deeds=(turn.words.text("deed_answered", topic=_title(articles[0])),),
        model_may="speak",
    )


def _title(article: Article) -> str:
    return article.title.rstrip(".?! ")


def ask_which(turn: Turn) -> Move | None:
    if turn.found.verdict != "clarify":
        return None
    # Asking the same twice would trap the caller.
    close = [match.article for match in turn.found.matches[:2]]
    about, asked = tuple(each.id for each in close), turn.answers("which_article")
    if asked and set(asked.about) == set(about):
        return _answer(turn, [match.article for match in turn.found.matches])
    options = turn.words.either([_title(each) for each in close])
    return Move(
        "question",
        turn.state.but(last_search=turn.found.question),
        ask=turn.question("which_article", "which", "short_answer", options=options).but(
            about=about
        ),
        kb_refs=tuple(match.article.id for match in turn.found.matches),
        confidence=turn.found.matches[0].score,
        asked=True,
        model_may="propose",
    )


def chosen_article(turn: Turn) -> Move | None:
    if not (question := turn.pending("which_article")):
        return None
    options = [each for one in question.about if (each := turn.agent.knowledge.get(one))]
    if turn.small_talk and turn.means(Intent.NO) and not turn.means(Intent.FAREWELL):
        return Move("question", turn.state, ask=turn.question("open", "rephrase"))
    sure = turn.found.verdict == "answer" and turn.found.closeness >= SURE_CLOSENESS
    if turn.small_talk or not options or (sure and len(turn.heard.split()) > 3):
        return None
    chosen = choose(turn.heard, [each.title for each in options])
    return None if chosen is None else _answer(turn, [options[chosen]])


def care(turn: Turn) -> Move | None:
    """The care agent takes the call at one of its topics, and keeps it until a plain question."""
    raised = turn.agent.care.match(turn.request.heard)
    stays = turn.state.role == "care" and turn.found.verdict == "none"
    if not turn.settings.care or not (raised or stays):
        return None
    if not raised and not turn.settings.models and turn.heard.endswith("?"):
        return None
    return comfort(turn)


def comfort(turn: Turn) -> Move:
    say = turn.words.say("care_again" if turn.state.role == "care" else "care")
    turn = replace(turn, state=turn.state.but(role="care"))
    if move := article(turn):
        return replace(move, intent="care", say=say + move.say)
    ask = offer_tool(turn, "take_message") or offer_person(turn, "caller_request")
    return Move("care", turn.state, say, ask, asked=True, model_may="speak")


def secret(turn: Turn) -> Move | None:
    if MASK not in turn.heard:
        return None
    return Move("secret", turn.state, turn.words.say("secret"), turn.question_again)


def unsupported_action(turn: Turn) -> Move | None:
    if not turn.means(Intent.ACTION) or turn.context.retrieval_late:
        return None
    move = Move("action", turn.state, asked=True, model_may="propose")
    return hand_off(turn, move, "unsupported_action")


def frustration(turn: Turn) -> Move | None:
    if not turn.reading.frustrated:
        return None
    move = Move("complaint", turn.state, turn.words.say("sorry"), asked=not turn.small_talk)
    return _miss(turn, move, offer_code="caller_request")


def no_answer(turn: Turn) -> Move:
    late = turn.context.retrieval_late
    move = Move(
        "unknown",
        turn.state,
        turn.words.say("too_slow" if late else "no_answer"),
        confidence=turn.found.closeness,
        unanswered=not late,
        asked=True,
        deeds=(turn.words.text("deed_no_answer", topic=quoted(turn.words, turn.heard)),),
        model_may="propose",
    )
    return _miss(turn, move, offer_code="no_answer")


def _miss(turn: Turn, move: Move, offer_code: HandoffCode) -> Move:
    move = replace(move, state=move.state.but(misses=move.state.misses + 1))
    if move.state.misses >= _MAX_MISSES:
        return hand_off(turn, move, "no_answer")
    return replace(move, ask=offer_person(turn, offer_code))
