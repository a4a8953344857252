"""Deciding recorded turns again, and saying what changes.

A recorded decision holds its whole request, with the clock, context and dialogue state, so each
turn is decided again from exactly what it saw. Nothing is published.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Literal, TypeVar

from pydantic import BaseModel

from backbone import session
from backbone.bus import Bus
from backbone.records import Decision, HandoffCode, Reply, ToolCall, TurnContext
from backbone.topics import CALL_HISTORY, DECISIONS, SESSION_EVENTS
from callstream.replay.finding import Selection, recorded_calls
from processors.models import Models, RecordedModels
from processors.orchestrator import ReadyAgent, decide
from processors.understanding import read_ahead

T = TypeVar("T")
Kind = Literal["action", "handoff_code", "tool_call", "source", "reply"]

# Two batches must fit among the vectors that the encoder keeps.
_BATCH_TURNS = 400


class Conduct(BaseModel):
    """The part of a decision that a caller would notice, and the rule behind it."""

    action: str
    handoff_code: HandoffCode | None
    tool_calls: tuple[ToolCall, ...]
    kb_refs: tuple[str, ...]
    reply_text: str
    rule: str

    @classmethod
    def of(cls, decision: Decision) -> "Conduct":
        return cls(**decision.model_dump(include=set(cls.model_fields)))

    @property
    def sources(self) -> tuple[str, ...]:
        """The runners-up of an answer are never heard, and any edit may reorder them."""
        return self.kb_refs[: 2 if self.rule == "ask_which" else 1]


# The gravest first: a change is filed under the first kind that it has.
ASPECTS: dict[Kind, Callable[[Conduct], object]] = {
    "action": lambda conduct: conduct.action,
    "handoff_code": lambda conduct: conduct.handoff_code,
    "tool_call": lambda conduct: conduct.tool_calls,
    "source": lambda conduct: conduct.sources,
    "reply": lambda conduct: conduct.reply_text,
}


class Place(BaseModel):
    call_id: str
    turn: int
    heard: str
    # An earlier turn of the call changed, so the caller might have said something else here.
    after_change: bool


class Diff(Place):
    kind: Kind
    kinds: list[Kind]
    before: Conduct
    after: Conduct


class Unresolved(Place):
    needs: Literal["model", "tool"]


class Comparison(BaseModel):
    calls: int = 0
    # Those after the greeting, though a changed greeting is a diff too.
    turns: int = 0
    changed: int = 0
    unresolved: int = 0
    diffs: list[Diff] = []
    unresolved_turns: list[Unresolved] = []

    def by_kind(self) -> dict[Kind, list[Diff]]:
        grouped = {kind: [diff for diff in self.diffs if diff.kind == kind] for kind in ASPECTS}
        return {kind: diffs for kind, diffs in grouped.items() if diffs}

    async def add(self, replies: Sequence[Reply], agent: ReadyAgent, live: Models | None) -> None:
        self.calls += 1
        changed_before = self.changed
        # Tool calls that the changed agent doesn't make, so that their results don't hold.
        dropped: set[ToolCall] = set()
        for reply in replies:
            if reply.decision and reply.request:
                self.turns += reply.turn > 0
                place = Place(
                    call_id=reply.call_id,
                    turn=reply.turn,
                    heard=reply.request.heard,
                    after_change=self.changed > changed_before,
                )
                self._note(place, reply.decision, await _again(reply, agent, live, dropped))

    def _note(self, place: Place, old: Decision, new: Decision | Literal["model", "tool"]) -> None:
        if isinstance(new, str):
            self.unresolved += 1
            self.unresolved_turns.append(Unresolved(**dict(place), needs=new))
            return
        before, after = Conduct.of(old), Conduct.of(new)
        if kinds := [kind for kind, aspect in ASPECTS.items() if aspect(before) != aspect(after)]:
            self.changed += 1
            self.diffs.append(
                Diff(**dict(place), kind=kinds[0], kinds=kinds, before=before, after=after)
            )


async def _again(
    reply: Reply, agent: ReadyAgent, live: Models | None, dropped: set[ToolCall]
) -> Decision | Literal["model", "tool"]:
    """The new decision, or what it would take to know it."""
    assert reply.request and reply.decision
    if any(result.call in dropped for result in reply.request.tool_results):
        return "tool"
    models = RecordedModels(reply.exchanges, otherwise=live)
    decided = await decide(agent, reply.request, reply.context or TurnContext(), models)
    if models.missed:
        dropped.update(reply.decision.tool_calls)
        return "model"
    dropped.update(set(reply.decision.tool_calls) - set(decided.decision.tool_calls))
    return decided.decision


class SameThread(ThreadPoolExecutor):
    """For a loop that only replays. A live turn changes threads so as not to hold up other calls,
    which here would be a third of its cost."""

    def submit(self, work: Callable[..., T], /, *args: Any, **options: Any) -> Future[T]:
        done: Future[T] = Future()
        done.set_result(work(*args, **options))
        return done


async def compare(
    bus: Bus, selection: Selection, agent: ReadyAgent, live: Models | None = None
) -> Comparison:
    comparison = Comparison()

    async def add(calls: Sequence[list[Reply]]) -> None:
        for replies in calls:
            await comparison.add(replies, agent, live)

    ready: list[list[Reply]] = []
    with ThreadPoolExecutor(1) as encoder:
        async for batch in _batches(bus, selection):
            heard = [reply.request.heard for call in batch for reply in call if reply.request]
            # The encoder works on this batch, on other cores, while the one before it is decided.
            reading = encoder.submit(read_ahead, heard, agent.settings.language)
            await add(ready)
            await asyncio.wrap_future(reading)
            ready = batch
    await add(ready)
    for found in (comparison.diffs, comparison.unresolved_turns):
        found.sort(key=lambda place: (place.call_id, place.turn))
    return comparison


async def _batches(bus: Bus, selection: Selection) -> AsyncIterator[list[list[Reply]]]:
    """The decisions of whole calls."""
    batch: list[list[Reply]] = []
    # An outcome also rests on what was said and done.
    topics = CALL_HISTORY if selection.outcome else (SESSION_EVENTS, DECISIONS)
    async for call in recorded_calls(bus, topics, selection):
        batch.append(session.decisions(call.records))
        if sum(map(len, batch)) >= _BATCH_TURNS:
            yield batch
            batch = []
    yield batch
