"""Calling a tool, within the limits of a call."""

import json
from collections.abc import Mapping

from backbone.records import ToolCall, derived_id
from backbone.tools import Tool, case_reference
from backbone.tools.built_in import RECIPIENT
from processors.orchestrator.briefing import details, title
from processors.orchestrator.engine import stack
from processors.orchestrator.memory import memory_key
from processors.orchestrator.response import Response
from processors.orchestrator.state import LEAVE_WORD, Task
from processors.values import say_digits

MAX_TOOL_CALLS = 12
# Looking at the bookings changes nothing, and a choosy caller needs many looks.
MAX_BOOKINGS_READS = 40
_BOOKINGS_READS = ("check_availability", "find_appointment")


def mark_of(tool: Tool, arguments: Mapping[str, str]) -> str:
    """A secret's token differs each time, so it is left out."""
    plain = {k: v for k, v in arguments.items() if k in tool.fields and not tool.fields[k].secret}
    return derived_id(tool.name, json.dumps(plain, ensure_ascii=False))


def run(response: Response, tool: Tool, task: Task) -> None:
    """Run the task's own tool."""
    turn, state = response.turn, response.state
    values = {name: task.values[name] for name in tool.fields if name in task.values}
    if task.recipient:
        values[RECIPIENT] = task.recipient
    verification, verifies = turn.settings.tools.verification, turn.verifies(tool.name)
    if verification and verifies and state.failed_verifications >= verification.tries:
        give_up(response, "not_verified")
        return
    if tool.writes and not verifies and mark_of(tool, values) in state.tools_run:
        response.tell("already_done")
        response.end_task()
        return
    if not call(response, tool, values):
        return
    given = details(turn.words, turn.tools, task) or "—"
    response.note("deed_tool", tool=title(turn.words, turn.tools, tool.name), details=given)
    remember_details(response, tool, task)
    if not tool.background:
        response.update(task.but(status="running"))
        return
    response.tell(f"done_{tool.name}")
    if "look_up_case" in turn.tools and turn.caller_number:
        reference = say_digits(case_reference(turn.request.call_id))
        response.tell_private("reference", reference=reference)
    response.end_task()


def remember_details(response: Response, tool: Tool, task: Task) -> None:
    """No later task asks for them again."""
    code = response.turn.settings.language
    keys = {name: memory_key(tool, name, code) for name in tool.fields if name in task.values}
    known = response.state.known | {
        key: task.values[name]
        for name, key in keys.items()
        if key and not (task.anew and key == "name")
    }
    response.remember(known={k: v for k, v in known.items() if k not in ("service", "with")})


def call(response: Response, tool: Tool, arguments: Mapping[str, str]) -> bool:
    """False if the call has had its share, and the task was given up."""
    state, reads = response.state, tool.built_in and tool.name in _BOOKINGS_READS
    used = sum(mark.startswith(_BOOKINGS_READS) == reads for mark in state.tools_run)
    if used >= (MAX_BOOKINGS_READS if reads else MAX_TOOL_CALLS):
        give_up(response, "too_many_tools")
        return False
    response.tool_calls += (
        ToolCall(
            name=tool.name,
            arguments_json=json.dumps(arguments, ensure_ascii=False),
            background=tool.background,
            about=state.topic,
            verified=state.verified,
            facts_json=json.dumps(state.facts, ensure_ascii=False),
        ),
    )
    mark = tool.name if reads else mark_of(tool, arguments)
    response.remember(tools_run=(*state.tools_run, mark))
    if not tool.background:
        response.remember(awaited_tool=tool.name)
        if response.turn.request.trigger != "tool_result":
            response.tell("one_moment")
    return True


def give_up(response: Response, why: str) -> None:
    """End the task, and whatever waited on it, with the offer of a person."""
    turn, task = response.turn, response.task
    if task and (given := details(turn.words, turn.tools, task)):
        response.note(
            "deed_unfinished", tool=title(turn.words, turn.tools, task.tool), details=given
        )
    response.tell(why)
    response.end_task()
    if task and turn.verifies(task.tool):
        stack.drop_guarded(response)
    # To offer a callback because taking a callback failed would go round in a circle.
    if turn.staffed or not (task and task.tool in LEAVE_WORD):
        response.offer_person("unsupported_action")
