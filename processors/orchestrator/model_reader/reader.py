"""One turn with a model in the lead. Whatever it fails to do, the local reader's acts do.

A turn makes up to two kinds of request: one to read the caller, and one to word the engine's draft.
"""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, field
from functools import partial

from backbone.agents import ModelChoice
from backbone.languages.phrasebook import Speech
from backbone.records import Sentence
from processors.knowledge import Found, Passage
from processors.models import Models
from processors.orchestrator import acts
from processors.orchestrator.acts import Act
from processors.orchestrator.engine import respond
from processors.orchestrator.model_reader.answer import Answer, is_question
from processors.orchestrator.model_reader.functions import acts_of
from processors.orchestrator.model_reader.grounding import draws_on, keeps_the_facts, may_be_said
from processors.orchestrator.model_reader.merging import is_a_guess, merged
from processors.orchestrator.model_reader.prompt import facts_for, prompt_for, sources_for
from processors.orchestrator.response import Response
from processors.orchestrator.state import Question
from processors.orchestrator.turn import Turn

# Code alone answers these.
_FOR_CODE = (
    acts.AskForPerson,
    acts.SayGoodbye,
    acts.ChooseDemo,
    acts.StopCalling,
    acts.Identify,
    acts.AnswerReminder,
    acts.AnswerAuthor,
)
_REMARKS_FOR_A_MODEL = (
    "unclear",
    "unsupported",
    "frustration",
    "lacks",
    "abilities",
    "acknowledgement",
)
_OPEN_TO_REWORDING = ("field", "offer_time", "anything_else", "offer_person", "open")


@dataclass
class ModelReader:
    """Once `sentences` ends, `response` holds the outcome, and begins with what was yielded."""

    turn: Turn
    local: list[Act]
    models: Models
    model: str = "rules"
    _spoken: Speech = ()
    _passages: list[Passage] = field(default_factory=list)
    _answer: Answer = field(init=False)

    def __post_init__(self) -> None:
        sure = [a for a in self.local if isinstance(a, acts.Give) or not is_a_guess(self.turn, a)]
        self.response = respond(self.turn, sure, spoke=bool(self.local) and not sure)
        self._caring = self.response.intent == "care"

    @property
    def _choice(self) -> ModelChoice | None:
        settings = self.turn.settings
        return (settings.care.model if settings.care and self._caring else None) or settings.model

    async def sentences(self) -> AsyncGenerator[Sentence]:
        # Until we have the right person, no words but our own are said.
        if not self._choice or self.turn.state.in_crisis or self.turn.unidentified:
            return
        unworded = self.turn.request.trigger == "tool_result"
        if self._leads():
            self._passages = await asyncio.to_thread(sources_for, self.turn, self.local)
            # The agents may pass the call once in a turn, so they can't pass it back and forth.
            for last in (False, True):
                async with aclosing(self._ask(None)) as sentences:
                    async for sentence in sentences:
                        yield sentence
                if last or not self._passes_the_call():
                    break
            unworded = self._take_acts()
        if unworded and self._may_reword():
            async with aclosing(self._ask(self.response)) as sentences:
                async for sentence in sentences:
                    yield sentence
            self._take_wording()

    def _leads(self) -> bool:
        turn, local, question = self.turn, self.local, self.turn.state.question
        if turn.request.trigger != "speech" or turn.state.awaited_tool or not local:
            return False
        if any(isinstance(act, _FOR_CODE) for act in local) or self.response.agreed:
            return False
        if self.response.rule in ("ask_destination", "unlisted"):
            return False
        if self.response.rule == "tool_result" or turn.pending("own_number"):
            return False
        if any(isinstance(a, acts.Remark) and a.kind not in _REMARKS_FOR_A_MODEL for a in local):
            return False
        if turn.small_talk:
            # A yes to the model's own question is the model's to read.
            return bool(question and (question.kind == "models_own" or question.reworded))
        return not any(isinstance(act, acts.Ask) and act.passage is not None for act in local)

    async def _ask(self, draft: Response | None) -> AsyncGenerator[Sentence]:
        turn, facts = self.turn, facts_for(self.turn, self._passages, draft)
        check = partial(may_be_said, turn, facts, comforting=self._caring)
        self._answer = Answer(turn.settings.language, check)
        if choice := self._choice:
            pieces = self.models.stream(choice, prompt_for(turn, facts, caring=self._caring))
            async with aclosing(self._answer.statements(pieces)) as sentences:
                async for sentence in sentences:
                    self._spoken += (sentence,)
                    self.model = choice.name
                    yield sentence

    def _passes_the_call(self) -> bool:
        other = "transfer_to_coordinator" if self._caring else "transfer_to_care"
        if not self.turn.settings.care or all(p.name != other for p in self._answer.proposals):
            return False
        self._caring = not self._caring
        searches = (act.found for act in self.local if isinstance(act, acts.Ask | acts.AskForCare))
        found = next(searches, Found("none"))
        self.local = [acts.AskForCare(found) if self._caring else acts.Ask(found)]
        self.response = respond(self.turn, self.local)
        self.response.remember(role="care" if self._caring else "coordinator")
        return True

    def _proposed(self) -> list[Act]:
        return [act for each in self._answer.proposals for act in acts_of(self.turn, each)]

    @property
    def _has_words(self) -> bool:
        answer = self._answer
        return bool(self._spoken or answer.held) and not (answer.broke or answer.refused)

    def _take_acts(self) -> bool:
        """True if the model began a task and none of its words are used, so they are to come."""
        turn, local, proposed = self.turn, self.response, self._proposed()
        if not (proposed or self._has_words):
            self._fall_back()
            return False
        heard = merged(turn, self.local, proposed)
        starts = any(isinstance(act, acts.Start) for act in proposed)
        # A question that the model's words passed over still needs its answer.
        silent = starts and not self._spoken and len(self.local) > 1
        astray = bool(self._spoken) and not draws_on(turn, self._passages, self._spoken)
        if silent or (astray and not self._caring and (starts or not proposed)):
            asks = (act for act in self.local if isinstance(act, acts.Ask))
            heard += [act for act in asks if act.found.verdict == "answer"]
        self.response = respond(turn, heard, spoke=True)
        if not proposed and not self.response.kb_refs:
            self._credit(local)
        # If it passed over what may be the value, our own question follows, and so ends any loop.
        doubted = not starts and any(
            isinstance(a, acts.Give) and a not in heard for a in self.local
        )
        asked = self._lead_with_words(self.response.say, may_ask=not doubted)
        if not self.response.speech and not self.response.tool_calls:
            # Its acts came to nothing, as when it drops a task and there is none.
            self.response, self.model = local, "rules"
            return False
        return starts and not (asked or self._spoken or self._answer.refused)

    def _credit(self, local: Response) -> None:
        """The model answered from the sources that it was given."""
        response = self.response
        response.intent, response.rule = ("care" if self._caring else local.intent), "model"
        response.requested = local.requested
        if local.rule in ("article", "ask_which", "care", "no_answer") and self._passages:
            response.intent = "care" if self._caring else "question"
            response.kb_refs = tuple(passage.id for passage in self._passages)
            response.note("deed_answered", topic=self._passages[0].title.rstrip(".?! "))
        response.remember(last_search=local.state.last_search, role=local.state.role, misses=0)

    def _writes(self) -> set[str]:
        """How each write ended whose result this turn tells."""
        results, tools = self.turn.request.tool_results, self.turn.tools
        ended = (each for each in results if each.status != "started" and each.call.name in tools)
        return {each.status for each in ended if tools[each.call.name].writes}

    def _may_reword(self) -> bool:
        """A read-back, the news of a write and a handoff keep their own words."""
        return bool(self.response.question) and self._may_ask() and self._writes() <= {"failed"}

    def _may_ask(self) -> bool:
        response, question = self.response, self.response.question
        if response.action not in ("reply", "ignore") or response.tool_calls:
            return False
        if question and question.kind == "offer_person" and question.about:
            return False
        return not question or (
            question.kind in _OPEN_TO_REWORDING and question.expects != "secret"
        )

    def _take_wording(self) -> None:
        turn, draft, chained = self.turn, self.response, self._chained()
        if not (chained or self._has_words):
            self._fall_back()
            return
        if chained:
            self.response = respond(turn, chained, spoke=True)
        # That a write was refused is too important to leave to a model's words alone.
        worded = self._spoken and not self._writes() and self._has_words
        told = len(draft.say) if worded and keeps_the_facts(turn, draft.say, self._spoken) else 0
        self._lead_with_words(self.response.say[told:], may_ask=True)

    def _chained(self) -> list[Act]:
        """The tools that the model would have follow a result."""
        request = self.turn.request
        if request.trigger != "tool_result" or self.response.task:
            return []
        proposed = [
            a for a in self._proposed() if isinstance(a, acts.Start | acts.Give | acts.Prefer)
        ]
        # Calling the same tool again would go round for as long as the call's limit lets it.
        done = {each.call.name for each in request.tool_results}
        return [act for act in proposed if act.tool not in done]

    def _fall_back(self) -> None:
        """The reply is the engine's, after whatever the model had begun."""
        if self._spoken:
            response = self.response
            response.say = (*self._spoken, *response.words.say("start_again"), *response.say)
            response.action = "reply" if response.action == "ignore" else response.action

    def _lead_with_words(self, ours: Speech, *, may_ask: bool) -> bool:
        """The model's words, then `ours`, then one question. True if that is the model's."""
        response, held, question = self.response, self._answer.held, self.response.question
        self.model = self._choice.name if self._choice else self.model
        asks = may_ask and bool(held) and self._may_ask()
        unasked = () if asks else tuple(each for each in held if not is_question(each))
        response.say = self._spoken + unasked + ours
        if asks and question and question.kind in ("field", "offer_time"):
            response.question = question.but(speech=held, reworded=question.kind == "field")
        elif asks:
            # A yes to words that we did not choose must not be taken as a yes to ours.
            response.question = Question(kind="models_own", speech=held)
        if response.action == "ignore" and response.speech:
            response.action = "reply"
        return asks
