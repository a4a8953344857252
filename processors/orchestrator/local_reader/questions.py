"""The questions in an utterance, and what is left of it when nothing else was found."""

from backbone.guards.redaction import MASK
from backbone.languages.numbers import runs
from processors.knowledge import Found
from processors.orchestrator import acts
from processors.orchestrator.acts import Act, Remark, RemarkKind
from processors.orchestrator.engine.stack import is_appointment
from processors.orchestrator.local_reader.clauses import Clause, remark_in
from processors.orchestrator.local_reader.options import named
from processors.orchestrator.local_reader.requests import Request
from processors.orchestrator.local_reader.searches import Searches
from processors.orchestrator.turn import Turn
from processors.orchestrator.vocabulary import vocabulary
from processors.understanding import Intent
from processors.understanding.words import language
from processors.values import When, read_value

_SHORTEST_REFERENCE = 4
_SHORT_ANSWER_WORDS = 3


def with_the_rest(
    turn: Turn, searches: Searches, found: list[Act], asked: list[Clause], unsure: Request | None
) -> list[Act]:
    """Add the questions, the small talk and the leave-taking to what was `found` about tasks."""
    task = turn.state.task
    active = bool(task and task.status == "active")
    acted = any(not isinstance(act, acts.GiveDetail) for act in found)
    if turn.means(Intent.ROBOT):
        # "Is there an actual human I can talk to?" wants one.
        wants_one = vocabulary(turn.settings.language).has(
            "to_talk_to", Clause(turn.heard, turn.settings.language).plain
        )
        return [*found, acts.AskForPerson() if wants_one else Remark("robot")]
    again = active and vocabulary(turn.settings.language).has(
        "say_again", Clause(turn.heard, turn.settings.language).plain
    )
    if (
        (turn.means(Intent.REPEAT) or again)
        and not acted
        and (turn.state.said or turn.state.question)
    ):
        return [Remark("repeat")]
    if turn.small_talk:
        return [*found, *_small_talk(turn, acted)]
    rest: list[Act]
    if acted or active:
        rest = _beside_a_task(turn, searches, found, asked)
    else:
        rest = _alone(turn, searches, asked, unsure)
    leaves = turn.means(Intent.FAREWELL) and not asked and _may_leave(turn, found, rest)
    return [*found, *([acts.SayGoodbye()] if leaves else rest)]


def _may_leave(turn: Turn, found: list[Act], rest: list[Act]) -> bool:
    if any(isinstance(act, acts.Start | acts.Give | acts.Prefer) for act in found):
        return acts.Yes() in found and bool(turn.pending("confirm"))
    return not any(isinstance(act, acts.Suggest) for act in rest)


def _small_talk(turn: Turn, acted: bool) -> list[Act]:
    task = turn.state.task
    offered = turn.pending("own_number", "offer_time", "offer_tool", "offer_person")
    accepts = acted and offered and turn.means(Intent.YES)
    if turn.means(Intent.FAREWELL) and not accepts:
        return [acts.SayGoodbye()]
    if acted:
        return []
    # People thank mid-call, so thanks end it only in answer to "anything else?".
    if turn.means(Intent.THANKS) and (turn.answers("anything_else") or turn.state.parted):
        return [acts.SayGoodbye()]
    remarks: dict[Intent, RemarkKind] = {
        Intent.PRESENCE: "presence",
        Intent.WAIT: "wait",
        Intent.THANKS: "thanks",
        Intent.GREETING: "greeting",
    }
    kind = next((kind for intent, kind in remarks.items() if turn.means(intent)), None)
    if not kind and task and task.status == "active" and turn.state.question:
        kind = "unclear"
    return [Remark(kind)] if kind else []


def _beside_a_task(
    turn: Turn, searches: Searches, found: list[Act], asked: list[Clause]
) -> list[Act]:
    words, whole = vocabulary(turn.settings.language), Clause(turn.heard, turn.settings.language)
    services = (act.value for act in found if isinstance(act, acts.Give) and act.field == "service")
    real = [each for each in asked if not remark_in(each.business, turn.settings.language)]
    if answers := searches.each(real, next(services, None)):
        # "Don't cancel it, I only wanted to know the time" explains, and asks nothing.
        ends = any(isinstance(act, acts.Drop | acts.PutAside) for act in found)
        return [acts.Ask(each) for each in answers if not ends or each.verdict == "answer"]
    if any(not isinstance(act, acts.GiveDetail) for act in found):
        return []
    question, task = turn.state.question, turn.state.task
    if kind := remark_in(turn.reading.rest, turn.settings.language):
        return [Remark(kind)]
    if turn.means(Intent.WAIT) or words.has("wait", whole.plain):
        return [Remark("wait")]
    timed = question and question.about[:1] in (("date",), ("time",))
    open_to_ideas = whole.is_question or words.has("lacks", whole.plain)
    if timed and open_to_ideas and task and is_appointment(turn.tools.get(task.tool)):
        # "What have you got?" leaves the day to us, and asks for a choice of times.
        return [
            acts.Prefer(shift="other")
            if task.free
            else acts.Prefer(When(first_day=turn.now.date()))
        ]
    if words.has("lacks", whole.plain):
        return [Remark("lacks")]
    if MASK in turn.heard:
        return [Remark("secret")]
    if turn.reading.frustrated:
        return [Remark("frustration")]
    # With no question mark and no question word, it may still be a question.
    long = len(whole.business.split()) > _SHORT_ANSWER_WORDS
    if long and (answer := searches.search(turn.heard)).verdict == "answer":
        return [acts.Ask(answer)]
    return [Remark("unclear")]


def _alone(
    turn: Turn, searches: Searches, asked: list[Clause], unsure: Request | None
) -> list[Act]:
    """The utterance is about no task, so all of it is put to the knowledge."""
    code = turn.settings.language
    mentioned, left = searches.mentions
    business = Clause(left, code).business
    if not turn.reading.frustrated and (
        kind := remark_in(business, turn.settings.language) or (None if business else "preamble")
    ):
        return [Remark(kind)]
    services = named(turn.heard, turn.settings.tools.slots.service_phrases, code).options
    noted: list[Act] = [acts.GiveDetail("service", services[0])] if len(services) == 1 else []
    if several := _several(searches, asked, code):
        return [*noted, *map(acts.Ask, several)]
    introduced = any(isinstance(act, acts.GiveDetail) and act.key == "name" for act in mentioned)
    found = searches.search(left if introduced else turn.heard)
    if found.verdict == "none" and len(asked) == 1 and len(language(code).terms(asked[0].text)) > 1:
        found = searches.search(asked[0].text)
    if _confides(turn, found):
        return [acts.AskForCare(found)]
    upset: list[Act] = [Remark("frustration")] if turn.reading.frustrated else []
    if unsure:
        explained = (
            [acts.Ask(found)] if found.verdict == "answer" and (asked or unsure.doubtful) else []
        )
        return [*noted, *explained, acts.Suggest(unsure.tools)]
    if found.verdict != "none":
        return [*noted, acts.Ask(found), *(upset if found.verdict == "answer" else [])]
    if look_ups := _look_ups_for(turn):
        return [acts.Suggest(look_ups)]
    if turn.agent.demos:
        return [Remark("unclear")]
    if turn.means(Intent.ACTION) and not turn.context.retrieval_late:
        return [Remark("unsupported")]
    if MASK in turn.heard:
        return [Remark("secret")]
    if turn.means(Intent.THANKS) and not asked and not upset:
        # "Oh well, thanks anyway" asks nothing.
        return [acts.SayGoodbye() if turn.answers("anything_else") else Remark("thanks")]
    return upset or [*noted, acts.Ask(found)]


def _look_ups_for(turn: Turn) -> tuple[str, ...]:
    """A long number that nothing explains may be one that a tool looks up."""
    if sum(len(run.digits) for run in runs(turn.heard)) < _SHORTEST_REFERENCE:
        return ()
    stated = vocabulary(turn.settings.language).without(
        "question", Clause(turn.heard, turn.settings.language).plain
    )
    return tuple(
        tool.name
        for tool in turn.tools.values()
        if tool.own and tool.phrases and not tool.writes
        for spec in list(tool.required.values())[:1]
        if spec.kind in ("number", "code")
        and read_value(spec.kind, stated, turn.locale, asked=True, pattern=spec.pattern)
    )[:2]


def _several(searches: Searches, asked: list[Clause], code: str) -> list[Found]:
    """Questions are taken one by one if they differ. "Why? Can you explain?" is one."""
    if len(asked) < 2:
        return []
    own = [each for each in asked if each.added or language(code).terms(each.business)]
    answers = searches.each(own)
    answered = [each for each in answers if each.verdict == "answer"]
    if len(answered) > 1 or (answered and any(each.added for each in own[1:])):
        return sorted(answers, key=lambda each: ("answer", "none", "clarify").index(each.verdict))
    return []


def _confides(turn: Turn, found: Found) -> bool:
    if not turn.settings.care:
        return False
    stays = turn.state.role == "care" and found.verdict == "none"
    asks = not turn.settings.models and turn.heard.endswith("?")
    return bool(turn.agent.care.match(turn.request.heard)) or (stays and not asks)
