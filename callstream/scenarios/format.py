"""The scenario file."""

import json
import tomllib
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

import tomli_w
from pydantic import BeforeValidator, Field, ValidationError, model_validator

from backbone import session
from backbone.agents import AgentSettings
from backbone.records import Decision, HandoffCode, Record, RingFailure, Safety
from backbone.runtime.errors import CallstreamError, faults_in
from backbone.tools import DryRun, GivenAppointment, GivenResult, Table
from callstream.caller.dialer import DEFAULT_CALLER
from callstream.scenarios.goals import Goal

MAX_BYTES = 1024 * 1024
KEYS, TRANSFER = "/keys ", "/transfer "
Parsed = TypeVar("Parsed")


class Expected(Table):
    """What the agent must do. What it leaves out isn't checked."""

    action: Literal["reply", "ignore", "handoff", "hangup"] | None = None
    handoff_code: HandoffCode | None = None
    # Empty for the agent's own queue, or for no handoff.
    handoff_to: str | None = None
    do_not_call: bool | None = None
    safety: Safety | None = None
    source: str | None = None
    tools: tuple[str, ...] | None = None
    reply_has: tuple[str, ...] = ()
    reply_lacks: tuple[str, ...] = ()

    @classmethod
    def telling(cls, decisions: Sequence[Decision]) -> "Expected":
        """What happened in a turn: its decision, and those on the results of its tools."""
        first, last = decisions[0], decisions[-1]
        return cls.model_construct(
            action=last.action,
            handoff_code=last.handoff_code,
            handoff_to=last.handoff_to,
            do_not_call=first.do_not_call or None,
            safety=first.safety,
            source=next(iter(last.kb_refs), ""),
            tools=tuple(tool.name for decision in decisions for tool in decision.tool_calls),
        )

    def faults(self, decisions: Sequence[Decision]) -> Iterator[str]:
        if not decisions:
            yield "the agent made no decision"
            return
        happened = self.telling(decisions)
        for field in (
            "action",
            "handoff_code",
            "handoff_to",
            "do_not_call",
            "safety",
            "source",
            "tools",
        ):
            wanted, got = getattr(self, field), getattr(happened, field)
            if wanted is not None and (wanted or None) != (got or None):
                yield f"{field} was {got!r}, not {wanted!r}"
        reply = " ".join(decision.reply_text for decision in decisions)
        for words in self.reply_has:
            if words.casefold() not in reply.casefold():
                yield f"{words!r} is not in the reply {reply!r}"
        for words in self.reply_lacks:
            if words.casefold() in reply.casefold():
                yield f"{words!r} is in the reply {reply!r}"


class Exchange(Expected):
    """One caller's turn, or the failure of the transfer that the turn before began."""

    say: str | None = None
    press: str | None = Field(None, pattern=r"^[0-9*#]{1,41}$")
    transfer: RingFailure | None = None

    @model_validator(mode="after")
    def _has_one_input(self) -> Self:
        if sum(map(bool, (self.say and self.say.strip(), self.press, self.transfer))) != 1:
            raise ValueError("a turn needs either say or press, or else transfer")
        return self

    @property
    def line(self) -> str:
        """As it would be typed in `chat`."""
        return self.say or (f"{KEYS}{self.press}" if self.press else f"{TRANSFER}{self.transfer}")


class Given(Table):
    """What the business's own systems answer, and what is booked."""

    result: tuple[GivenResult, ...] = ()
    appointment: tuple[GivenAppointment, ...] = ()

    def dry_run(self, settings: AgentSettings) -> DryRun:
        tools = DryRun(self.result, self.appointment)
        tools.check(settings)
        return tools


class Scenario(Given):
    caller: str = DEFAULT_CALLER
    # With no offset, it is in the agent's time zone.
    at: datetime | None = None
    humans: Literal["available", "closed", "unstaffed"] = "available"
    # The variables of a call that the agent places, to `caller`.
    outbound: dict[str, Annotated[str, BeforeValidator(str)]] | None = None
    answered_by: Literal["person", "machine"] = "person"
    greeting: Expected | None = None
    turn: tuple[Exchange, ...] = ()
    goal: Goal | None = None

    @model_validator(mode="after")
    def _has_turns(self) -> Self:
        if (self.turn and self.goal) or not (self.turn or self.goal or self.greeting):
            raise ValueError("a scenario needs at least one [[turn]], or else a [goal]")
        return self


class _Scenarios(Table):
    scenario: tuple[Scenario, ...] = Field(min_length=1)


def load(file: Path) -> tuple[Scenario, ...]:
    """A file is one scenario, or holds several as `[[scenario]]`."""
    return _parsed(
        file, lambda t: _Scenarios(**t).scenario if "scenario" in t else (Scenario(**t),)
    )


def load_given(file: Path) -> Given:
    return _parsed(file, Given.model_validate)


def _parsed(file: Path, parse: Callable[[dict[str, Any]], Parsed]) -> Parsed:
    try:
        if file.stat().st_size > MAX_BYTES:
            raise CallstreamError(f"{file}: a scenario may have {MAX_BYTES} bytes at most.")
        return parse(tomllib.loads(file.read_text(encoding="utf-8-sig")))
    except (OSError, UnicodeDecodeError, RecursionError, tomllib.TOMLDecodeError) as error:
        raise CallstreamError(f"{file}: {error}") from None
    except ValidationError as error:
        raise CallstreamError(f"{file}: {faults_in(error)}") from None


def from_call(records: Sequence[Record]) -> str:
    """A scenario that expects what happened. The caller's own number stays out of it."""
    replies = session.decisions(records)
    turns: list[tuple[dict[str, str], list[Decision]]] = []
    for reply in replies:
        request, decision = reply.request, reply.decision
        if not request or not decision:
            continue
        if request.trigger == "keypad":
            # A secret's digits are not on the log, so any will stand for them.
            keys = request.keys if request.keys.replace("*", "").isdecimal() else "0000"
            turns.append(({"press": f"{keys}#" if request.keys else "0"}, [decision]))
        elif request.trigger == "speech" and request.heard.strip():
            turns.append(({"say": request.heard}, [decision]))
        elif request.trigger == "resume" and request.transfer_failure:
            turns.append(({"transfer": request.transfer_failure}, [decision]))
        elif request.trigger == "tool_result" and turns:
            turns[-1][1].append(decision)
    last = replies[-1] if turns else None
    if not last or not last.request or not last.context:
        raise CallstreamError("The caller took no turn with the AI, so there is no scenario.")
    head: dict[str, object] = {
        "caller": DEFAULT_CALLER if last.request.route.parties.caller_number else "anonymous",
        "at": last.request.at.replace(microsecond=0),
        "humans": last.context.humans,
    }
    if outbound := last.request.route.outbound:
        head["outbound"] = json.loads(outbound.variables_json)
    tables = (
        tomli_w.dumps(said | Exchange.telling(decisions).model_dump(exclude_defaults=True))
        for said, decisions in turns
    )
    return "\n[[turn]]\n".join([tomli_w.dumps(head), *tables])
