"""Tells which destination a caller needs, by the meaning of its `phrases`."""

from collections.abc import Iterable

from backbone.languages.plain_text import clauses as parts_of
from backbone.languages.plain_text import plain
from processors.orchestrator import acts
from processors.orchestrator.acts import Act, AskForPerson, Remark, SuggestDestination, Unlisted
from processors.orchestrator.engine.fields import MOST_OPTIONS
from processors.orchestrator.engine.stack import is_appointment
from processors.orchestrator.local_reader.clauses import Clause, split
from processors.orchestrator.local_reader.named_destinations import (
    Mention,
    NamedDestinations,
    best_of,
)
from processors.orchestrator.local_reader.wording import ClauseWording
from processors.orchestrator.state import LEAVE_WORD
from processors.orchestrator.turn import Turn
from processors.orchestrator.vocabulary import destination_words
from processors.understanding import Intent

# At these likenesses a destination is offered, is taken, and is taken even for a question.
_OFFERED, _TAKEN, _SAME_WORDS = 0.45, 0.62, 0.88
# Two destinations this close are asked about.
_TIE = 0.04


def by_need(turn: Turn, found: list[Act]) -> list[Act]:
    if turn.small_talk or any(map(_is_settled, found)):
        return found
    code = turn.settings.language
    clauses = [NamedDestinations(turn, each) for each in split(turn.heard, code)]
    words, said = destination_words(code), Clause(turn.heard, code).plain
    if words.has("asks_for_the_list", said) and (departments := _departments(turn)):
        return [SuggestDestination(departments)]
    if AskForPerson() in found:
        request = _for_a_person(turn, clauses)
        return [request if request and act == AskForPerson() else act for act in found]
    if words.has("who_handles", said) and (request := _for_a_person(turn, clauses)):
        return [request]
    if turn.active_task or turn.context.retrieval_late or not all(map(_leaves_room, found)):
        return found
    return _in_place_of_an_answer(turn, found, clauses)


def _is_settled(act: Act) -> bool:
    chosen = isinstance(act, AskForPerson) and act.destination
    return bool(chosen) or isinstance(act, SuggestDestination | Unlisted | acts.Address)


def _departments(turn: Turn) -> tuple[str, ...]:
    """People's names are not read out to whoever asks."""
    people = {each.destination for each in turn.agent.directory.names if each.personal}
    return tuple(name for name in turn.destinations if name not in people)[:MOST_OPTIONS]


def _in_place_of_an_answer(
    turn: Turn, found: list[Act], clauses: list[NamedDestinations]
) -> list[Act]:
    asks = [act for act in found if isinstance(act, acts.Ask)]
    answers = [act for act in asks if act.found.verdict != "none"]
    question = clauses[-1].clause.is_question if clauses else False
    # First, since a likeness takes a run of both encoders.
    if answers and question:
        return found
    texts = {turn.reading.rest, *(each.clause.business for each in clauses)}
    names, likeness = _likeliest(turn, texts)
    named = _named(each for clause in clauses for each in clause.spoken_of)
    if likeness < _OFFERED and named and not answers:
        names, likeness = named, _OFFERED
    begun = any(isinstance(act, acts.Start) for act in found)
    if likeness < (_TAKEN if begun else _OFFERED) or names_a_task(
        turn, found, max(likeness, _TAKEN)
    ):
        return found
    details = [act for act in found if isinstance(act, acts.GiveDetail)]
    offer = SuggestDestination(names[:1])
    if answers and likeness < _TAKEN and answers[0].found.verdict == "clarify":
        return found
    if answers and likeness < max(_TAKEN, answers[0].found.closeness):
        return [*details, *(act for act in answers if act.found.verdict == "answer"), offer]
    wishes = any(ClauseWording(turn, each.clause).has("wish") for each in clauses)
    if question and not wishes and likeness < _SAME_WORDS:
        return [*details, *asks, offer]
    sure = len(names) == 1 and (likeness >= _TAKEN or Remark("unsupported") in found)
    return [*details, AskForPerson(names[0]) if sure else SuggestDestination(names)]


def _named(mentions: Iterable[Mention]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each.name.destination for each in best_of(list(mentions))))


def _leaves_room(act: Act) -> bool:
    if isinstance(act, Remark):
        return act.kind in ("unsupported", "frustration", "preamble")
    if isinstance(act, acts.Ask):
        return act.chosen is None and act.passage is None
    return isinstance(act, acts.GiveDetail | acts.Start | acts.Suggest | acts.Give | acts.Prefer)


def names_a_task(turn: Turn, found: list[Act], likeness: float = _TAKEN) -> bool:
    """The router knows nothing of destinations, so a task counts only if the words bear it out.

    A tool's phrases do so if they are at least this like the words.
    """
    tools = [act.tool for act in found if isinstance(act, acts.Start)]
    tools += [tool for act in found if isinstance(act, acts.Suggest) for tool in act.tools]
    if not tools:
        return False
    code = turn.settings.language
    clauses = [ClauseWording(turn, each) for each in split(turn.heard, code)]
    alike = turn.agent.tool_phrases.likeness(turn.reading.rest)

    def borne_out(tool: str) -> bool:
        if tool in LEAVE_WORD:
            keys = ("callback", "message", "message_lead", "running_late")
            worded = any(each.has(key) for each in clauses for key in keys)
            return worded or turn.means(Intent.MESSAGE) or bool(turn.pending("offer_tool"))
        if is_appointment(turn.tools[tool]):
            timed = any(each.when.wanted and "xstaff" in each.said for each in clauses)
            return timed or any(each.kind or "xservice" in each.said for each in clauses)
        return tool not in alike or sum(alike[tool].nearest) / 2 >= likeness - _TIE

    return any(map(borne_out, tools))


def _for_a_person(turn: Turn, clauses: list[NamedDestinations]) -> Act | None:
    """ "Someone about my bill", "a billing specialist", "I was overcharged, get me a person"."""
    code = turn.settings.language
    words = destination_words(code)
    said = Clause(turn.reading.rest, code).plain
    # "I spoke to Dana, and now I want a person" doesn't want Dana.
    anybody = not words.has("pronoun", said)
    spoken_of = (one for each in clauses for one in each.spoken_of)
    names = named = _named(each for each in spoken_of if not (each.name.personal and anybody))
    if not names:
        subjects = words["subject"].split(said, maxsplit=1)[1:]
        stories = [part for part in _parts(turn) if not words.has("asks_for_anyone", part)]
        names, likeness = _likeliest(turn, {*subjects, *stories})
        if likeness < _OFFERED:
            return None
    if len(names) > 1:
        return SuggestDestination(names)
    # They asked for any person, so a guess at one who is away must not cost them the rest.
    reachable = turn.who_answers(names[0]) or not turn.staffed or not turn.means(Intent.PERSON)
    return AskForPerson(names[0]) if reachable or named else None


def _parts(turn: Turn) -> list[str]:
    return [plain(part, turn.settings.language) for part in parts_of(turn.reading.rest)]


def for_a_role(turn: Turn, words: str) -> Act:
    """For a name that isn't listed. "The finance team" may still be billing."""
    names, likeness = _likeliest(turn, {words})
    return Unlisted("name", names[0] if likeness >= _TAKEN else None)


def _likeliest(turn: Turn, texts: set[str]) -> tuple[tuple[str, ...], float]:
    best: dict[str, float] = {}
    for text in sorted(filter(None, map(str.strip, texts))):
        for name, likeness in turn.agent.directory.likeness(text).items():
            best[name] = max(best.get(name, 0), likeness)
    ranked = sorted(best, key=lambda name: -best[name])
    top = best[ranked[0]] if ranked else 0
    return tuple(name for name in ranked[:3] if best[name] >= top - _TIE), top
