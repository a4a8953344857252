"""`callstream chat`."""

import sys
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from zoneinfo import ZoneInfo

import typer

from backbone.runtime.errors import CallstreamError
from backbone.runtime.paths import EXAMPLE_AGENTS

if TYPE_CHECKING:
    from backbone.records import Decision

app = typer.Typer()


@app.command()
def chat(
    agent: Annotated[Path, typer.Option(help="The agent's folder.")] = EXAMPLE_AGENTS / "northwind",
    each: Annotated[bool, typer.Option("--each", help="Every line starts a new call.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="One decision a line.")] = False,
    caller: Annotated[
        str | None, typer.Option("--from", help="The caller's number; withheld if not given.")
    ] = None,
    closed: Annotated[bool, typer.Option("--closed", help="No operator is working.")] = False,
    clock: Annotated[
        str | None,
        typer.Option("--now", help="The time, such as 2027-03-01T09:00, in the agent's zone."),
    ] = None,
    given: Annotated[
        Path | None, typer.Option(help="A file of what tools answer, and what is booked.")
    ] = None,
    outbound: Annotated[
        list[str] | None,
        typer.Option(help="NAME=VALUE. With these variables, the agent has placed the call."),
    ] = None,
    machine: Annotated[
        bool, typer.Option("--machine", help="An answering machine takes the outbound call.")
    ] = False,
) -> None:
    """Talk to an agent in text. It needs no services, and tools have no effect."""
    import asyncio

    from backbone.records import TurnContext, now
    from backbone.runtime.settings import Settings
    from callstream.caller.dialer import DEFAULT_CALLER
    from callstream.scenarios.format import Given, load_given
    from callstream.scenarios.running import typed
    from processors.models import LiveModels
    from processors.orchestrator import TextCall, prepare

    ready, models = prepare(agent), LiveModels()
    for one in (ready, *ready.demos.values()):
        for choice in one.settings.models:
            models.provider(choice)
    context = TurnContext(humans="closed" if closed else "available")
    segments = Settings.load().max_context_segments
    fixed = _local_time(clock, ready.settings.timezone) if clock else None
    variables = _variables(outbound) if outbound else None
    if machine and not variables:
        raise CallstreamError("--machine needs a call that the agent places: give --outbound.")
    caller = caller or (DEFAULT_CALLER if variables else None)
    time_now = (lambda: fixed) if fixed else now
    world = load_given(given) if given else Given()

    with asyncio.Runner() as runner:

        def answer_the_phone() -> TextCall:
            tools = world.dry_run(ready.settings)
            call = TextCall(ready, models, caller, context, time_now, segments, tools, variables)
            greeting = runner.run(call.greet("machine" if machine else "person"))
            if not (each or as_json):
                typer.echo(_as_text(greeting).encode())
            elif machine:
                typer.echo(greeting.model_dump_json(exclude={"checkpoint"}).encode())
            return call

        try:
            call = None if each else answer_the_phone()
            for line in _lines(prompt=not as_json):
                if line.strip() == "/new":
                    call = call and answer_the_phone()
                    continue
                decision = runner.run(typed(call or answer_the_phone(), line))
                shown = decision.model_dump_json(exclude={"checkpoint"})
                typer.echo((shown if as_json else _as_text(decision)).encode())
        finally:
            runner.run(models.close())


def _variables(pairs: list[str]) -> dict[str, str]:
    if not all("=" in pair for pair in pairs):
        raise CallstreamError('--outbound: give NAME=VALUE, such as name="Jane Moss".')
    return dict(pair.split("=", 1) for pair in pairs)


def _local_time(text: str, zone: ZoneInfo) -> datetime:
    try:
        at = datetime.fromisoformat(text)
    except ValueError:
        raise CallstreamError(f"--now: {text!r} is not a time such as 2027-03-01T09:00.") from None
    return at if at.tzinfo else at.replace(tzinfo=zone)


def _lines(prompt: bool) -> Iterator[str]:
    for number in range(1, sys.maxsize):
        if prompt and sys.stdin.isatty():
            print("> ", end="", flush=True)
        if not (line := sys.stdin.buffer.readline()):
            return
        try:
            yield line.decode("utf-8-sig")
        except UnicodeDecodeError:
            raise CallstreamError(f"Line {number} of the input is not UTF-8 text.") from None


def _as_text(decision: "Decision") -> str:
    notes = [
        decision.action if decision.action != "reply" else "",
        decision.handoff_code,
        decision.handoff_to and f"to {decision.handoff_to}",
        "do_not_call" if decision.do_not_call else "",
        decision.safety if decision.safety not in ("none", decision.handoff_code) else "",
        *decision.kb_refs[:1],
        *(call.name for call in decision.tool_calls),
    ]
    note = ", ".join(filter(None, notes))
    return f"{decision.reply_text}  [{note}]".strip() if note else decision.reply_text
