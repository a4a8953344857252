"""Reads a request for a destination: by name, by extension or by key.

It comes after the rest of the reader, since a task or an article may have a better claim.
"""

from backbone.destinations import keys_of
from backbone.guards.redaction import MASK as SECRET
from backbone.languages.numbers import runs
from processors.orchestrator import acts
from processors.orchestrator.acts import Act, AskForPerson, SuggestDestination, Unlisted
from processors.orchestrator.local_reader import needs
from processors.orchestrator.local_reader.clauses import Clause, split
from processors.orchestrator.local_reader.named_destinations import (
    MASK,
    Asked,
    NamedDestinations,
    best_of,
)
from processors.orchestrator.local_reader.options import named
from processors.orchestrator.state import LEAVE_WORD
from processors.orchestrator.turn import Turn
from processors.orchestrator.vocabulary import destination_words
from processors.understanding import Intent, choose

# Longer than this, "talk to Dana" is part of the message that is being dictated.
_SHORT_WORDS = 8
_SHORTEST_NUMBER = 7


def by_key(turn: Turn) -> list[Act]:
    name = keys_of(turn.destinations).get(turn.request.keys)
    return [AskForPerson(name) if name else Unlisted("key")]


def with_destinations(turn: Turn, found: list[Act]) -> list[Act]:
    """`found` is what the words come to for an agent with no destinations."""
    code = turn.settings.language
    clauses = [NamedDestinations(turn, each) for each in split(turn.heard, code)]
    dictated = any(isinstance(act, acts.Give) and _is_text(turn, act) for act in found)
    leaves_word = any(isinstance(act, acts.Start) and act.tool in LEAVE_WORD for act in found)
    if dictated and not leaves_word and len(turn.heard.split()) > _SHORT_WORDS:
        return [*found, *_addressed(turn, found, clauses)]
    request = _to_our_question(turn, found, clauses)
    if not request and not (dictated and leaves_word):
        request = _by_number(turn, found) or _by_name(turn, found, clauses)
    if request:
        return [*_kept(turn, found, clauses), request]
    if addressed := _addressed(turn, found, clauses):
        # "No, it's for Priya" corrects, and needs no more asking.
        idle = (acts.Remark("unclear"), acts.No())
        return [*(act for act in found if act not in idle), *addressed]
    return found


def _is_text(turn: Turn, act: acts.Give) -> bool:
    tool = turn.tools.get(act.tool or (turn.state.task.tool if turn.state.task else ""))
    return bool(tool and act.field in tool.fields and tool.fields[act.field].kind == "text")


def _kept(turn: Turn, found: list[Act], clauses: list[NamedDestinations]) -> list[Act]:
    """A yes to a read-back and the caller's details still count. The rest is left to the person."""
    agreed = turn.pending("confirm") and len(clauses) > 1 and turn.means(Intent.YES)
    names = {word for each in clauses for one in each.mentions for word in one.name.words}
    return [
        act
        for act in found
        if (agreed and act == acts.Yes())
        or (isinstance(act, acts.GiveDetail) and names.isdisjoint(act.value.lower().split()))
    ]


def _to_our_question(turn: Turn, found: list[Act], clauses: list[NamedDestinations]) -> Act | None:
    words = destination_words(turn.settings.language)
    said = Clause(turn.heard, turn.settings.language).plain
    if turn.state.unreached and not turn.active_task and words.has("again", said):
        last = turn.state.unreached[-1]
        return AskForPerson(last) if last in turn.destinations else None
    offer = turn.pending("offer_person", "which_destination")
    if not offer or not (options := [name for name in offer.about if name in turn.destinations]):
        return None
    mentions = [
        one
        for each in clauses
        for one in each.mentions
        if each.frame_of(one.start, one.end, ("mentioned",))
    ]
    if offer.kind == "offer_person":
        # "Yes, put me through" takes the offer, and "give me an operator" doesn't.
        elsewhere = mentions or words.has("anyone", said) or turn.means(Intent.NO)
        unlisted = any(each.unlisted() for each in clauses)
        taken = AskForPerson() in found and not (elsewhere or unlisted)
        return AskForPerson(options[0]) if taken else None
    # Between two that sound alike, the spelling is all that there is to go by.
    best = best_of([each for each in mentions if each.name.destination in options], tie=0)
    if any(each.score > best[0].score for each in mentions if best):
        return None
    if meant := tuple(dict.fromkeys(each.name.destination for each in best)):
        return AskForPerson(meant[0]) if len(meant) == 1 else SuggestDestination(meant)
    if not mentions and words.has("either", said):
        return AskForPerson(options[0])
    if mentions or turn.small_talk or AskForPerson() in found or turn.heard.endswith("?"):
        return None
    place = choose(turn.heard, [turn.spoken_name(name) for name in options])
    counted = words.has("counted", said) or not any(
        name.personal for name in turn.agent.directory.names if name.destination in options
    )
    return AskForPerson(options[place]) if place is not None and counted else None


def _by_number(turn: Turn, found: list[Act]) -> Act | None:
    text, code = turn.heard, turn.settings.language
    words = destination_words(code)
    own = any(isinstance(act, acts.Give) and act.field == "phone" for act in found)
    if (own and turn.active_task) or words.has("own_number", Clause(text, code).plain):
        return None
    spans = [(run.start, run.end, run.digits) for run in runs(text)]
    if SECRET in text:
        spans.append((text.index(SECRET), text.index(SECRET) + len(SECRET), ""))
    for start, end, digits in spans:
        line = NamedDestinations(turn, Clause(f"{text[:start]} {MASK} {text[end:]}", code))
        if MASK not in line.words:
            continue
        place, name = line.words.index(MASK), _with_number(turn, digits)
        frame = line.frame_of(place, place + 1, ("extension", "connect", "seek", "alone"))
        busy = turn.state.task or any(isinstance(a, acts.Start | acts.Suggest) for a in found)
        # "Speak to one of your staff" has no extension in it.
        if frame == "extension" or (frame == "connect" and len(digits) != 1):
            return AskForPerson(name) if name else Unlisted("number")
        if frame in ("seek", "alone") and name and not busy and not turn.pending("which_article"):
            return AskForPerson(name)
    return None


def _with_number(turn: Turn, digits: str) -> str | None:
    """A listed number may be said without its country's code, or with a trunk prefix."""
    numbers = (
        name
        for name, each in turn.destinations.items()
        if each.number and len(digits) >= _SHORTEST_NUMBER and each.number.endswith(digits[-10:])
    )
    return keys_of(turn.destinations).get(digits) or next(numbers, None)


def _by_name(turn: Turn, found: list[Act], clauses: list[NamedDestinations]) -> Act | None:
    if acts.PutAside() in found:
        return None
    for line in reversed(clauses):
        asked = line.asked()
        if asked and not _has_a_better_claim(turn, found, asked):
            if len(asked.destinations) > 1:
                return SuggestDestination(asked.destinations)
            if asked.near:
                return Unlisted("name", asked.destinations[0])
            if destination_words(line.clause.language).has("doubted", " ".join(line.words)):
                return None
            return AskForPerson(asked.destinations[0])
    for line in clauses:
        asked = line.unlisted()
        if asked and not _has_a_better_claim(turn, found, asked):
            return needs.for_a_role(turn, asked.words)
    return None


def _has_a_better_claim(turn: Turn, found: list[Act], asked: Asked) -> bool:
    """The words give a task a value, ask for one, or are a question that has its answer."""
    if asked.frame == "connect" and asked.mentions:
        return False
    slots, code = turn.settings.tools.slots, turn.settings.language
    only_staff = asked.frame == "alone" and named(turn.heard, slots.staff_phrases, code).options
    if needs.names_a_task(turn, found) and not only_staff:
        # "Dana rang me, I need to move my appointment" says why, and not whom they want.
        return not (asked.frame == "connect" and turn.means(Intent.PERSON))
    if asked.frame == "connect" or (asked.frame == "seek" and asked.mentions and not asked.near):
        return False
    if turn.active_task and any(isinstance(act, acts.Give | acts.Prefer) for act in found):
        return True
    answered = any(isinstance(act, acts.Ask) and act.found.verdict != "none" for act in found)
    whole = any(each.whole for each in asked.mentions)
    personal = any(each.name.personal for each in asked.mentions)
    if asked.frame == "alone" and (turn.pending("which_article", "field") or asked.near):
        return answered or bool(turn.active_task) or not (whole or personal)
    return answered and (asked.near or not (whole or (personal and asked.frame != "alone")))


def _addressed(turn: Turn, found: list[Act], clauses: list[NamedDestinations]) -> list[Act]:
    """Whom a message or a callback is for."""
    task = turn.active_task
    tools = [act.tool for act in found if isinstance(act, acts.Start)] or [
        task.tool if task else ""
    ]
    if not any(tool in LEAVE_WORD for tool in tools) or (
        task and task.recipient and not turn.pending("confirm")
    ):
        return []
    for line in clauses:
        asked = line.asked(("addressed",))
        if asked and not asked.near and len(asked.destinations) == 1:
            return [acts.Address(asked.destinations[0])]
    return []
