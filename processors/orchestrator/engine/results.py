"""What follows a tool's result: telling the caller, asking again, or another tool."""

import json
from typing import Any

from backbone.records import ToolResult
from backbone.session.conversation import LOOK_UP_ID
from backbone.tools import PLACEHOLDER, ResultRule, Tool, placeholders, result_values
from backbone.tools.paths import filled
from processors.orchestrator.briefing import title
from processors.orchestrator.engine import appointments, calls, fields, stack
from processors.orchestrator.memory import memory_key
from processors.orchestrator.response import Response
from processors.orchestrator.state import Booked, FreeTimes, Task
from processors.values import say_result

_MOST_APPOINTMENTS = 10


def take(response: Response) -> None:
    request = response.turn.request
    for result in request.tool_results:
        promised = result.call.background and result.status == "done"
        if result.status != "started" and not promised and result.request_id != LOOK_UP_ID:
            response.label(result.call.name, "tool_result")
            _take(response, result)
    if request.trigger == "tool_result" and (name := response.state.awaited_tool):
        # The gateway has stopped waiting.
        response.label(name, "tool_result")
        response.remember(awaited_tool=None)
        response.end_task()
        tool = response.turn.tools.get(name)
        _trouble(response, name, "failed" if tool and not tool.writes else "unknown")


def take_look_up(response: Response, *, silently: bool = False) -> None:
    """The greeting says nothing of a look-up that failed, unless the author worded that."""
    for result in response.turn.request.tool_results:
        tool = response.turn.tools.get(result.call.name)
        if result.request_id != LOOK_UP_ID or not tool or tool.built_in:
            continue
        if result.status == "done":
            response.remember(facts=result_values(result))
        if silently:
            continue
        rule, task = tool.rule_for(result), Task(tool=tool.name)
        if template := rule.say if rule else tool.say if result.status == "done" else "":
            _say(response, tool, task, result, template)
        if rule:
            _follow(response, rule, task, result)


def _take(response: Response, result: ToolResult) -> None:
    name, found = result.call.name, json.loads(result.result_json)
    arguments, tool = json.loads(result.call.arguments_json), response.turn.tools.get(name)
    awaited = name == response.state.awaited_tool and not result.call.background
    if awaited:
        response.remember(awaited_tool=None)
    if tool and tool.built_in and name in ("check_availability", "find_appointment"):
        if awaited:
            _from_bookings(response, result, arguments, found)
        return
    running = next((t for t in response.state.tasks if t.status == "running"), None)
    task = running if awaited and running else Task(tool=name, values=arguments)
    others = tuple(each for each in response.state.tasks if each is not task)
    task = task.but(status="active")
    response.remember(tasks=others, last_task=task)
    response.finished = True
    if tool and result.status == "failed":
        # Nothing was done, so the caller may ask for the same again.
        mark, marks = calls.mark_of(tool, arguments), response.state.tools_run
        run = tuple(f"{name}_failed" if each == mark else each for each in marks)
        response.remember(tools_run=run)
    if result.status != "done":
        _call_off_goodbye(response)
    verification = response.turn.settings.tools.verification
    if not tool:
        response.tell("done" if result.status == "done" else f"tool_{result.status}")
    elif verification and response.turn.verifies(name):
        _from_verification(response, tool, task, result, verification.tries)
    elif tool.built_in:
        _from_built_in(response, tool, task, result, found)
    else:
        _from_own_tool(response, tool, task, result, found)


def _from_bookings(
    response: Response, result: ToolResult, query: dict[str, str], found: dict[str, Any]
) -> None:
    name, tools = result.call.name, response.turn.tools
    waiting = (
        t.tool for t in reversed(response.state.tasks) if stack.is_appointment(tools[t.tool])
    )
    if not (waiter := next(waiting, None)):
        return
    if result.status != "done":
        response.remember(tasks=tuple(t for t in response.state.tasks if t.tool != waiter))
        _trouble(response, name, "failed")
        return
    with stack.in_hand(response, waiter) as task:
        if task and name == "check_availability":
            free = FreeTimes(query=query, date=found["date"], times=found["times"])
            response.update(task.but(free=free))
        elif task:
            listed = map(Booked.model_validate, found["appointments"][:_MOST_APPOINTMENTS])
            response.update(task.but(appointments=tuple(listed)))


def _from_built_in(
    response: Response, tool: Tool, task: Task, result: ToolResult, found: dict[str, Any]
) -> None:
    turn = response.turn
    if found.get("cause") == "taken":
        # Another caller was quicker, so the bookings are read again.
        response.tell("just_taken")
        _reopen(response, task.without("date", "time").but(free=None))
    elif found.get("cause") == "not_found":
        response.tell("not_found")
        response.offer_person("no_answer")
    elif result.status != "done":
        _trouble(response, tool.name, result.status)
    elif tool.name == "look_up_case":
        response.tell(f"case_{found['case']}")
        if found["case"] == "none":
            response.offer_person("no_answer")
    elif "appointment" in found:
        booked = Booked.model_validate(found["appointment"])
        response.tell_private(f"done_{tool.name}", **appointments.spoken(turn, booked))
        gone = tool.name == "cancel_appointment"
        # What was cancelled may be booked again, and the other way round.
        marks = response.state.tools_run
        run = (f"{m}_undone" if gone and m.startswith("book_slot") else m for m in marks)
        moved = (f"{m}_undone" if m.startswith("move_appointment") else m for m in run)
        response.remember(last_appointment=None if gone else booked, tools_run=tuple(moved))
    elif tool.name == "book_slot":
        # A tools service of release 0.1.0 does not report the appointment.
        response.tell("done")
    else:
        response.tell(f"done_{tool.name}")


def _from_own_tool(
    response: Response, tool: Tool, task: Task, result: ToolResult, found: dict[str, Any]
) -> None:
    rule, done = tool.rule_for(result), result.status == "done"
    if not done:
        _forget(response, tool)
    template = rule.say if rule and rule.say else tool.say if done else ""
    said = bool(template) and _say(response, tool, task, result, template)
    if rule and (rule.ask or rule.then or rule.handoff):
        _follow(response, rule, task, result)
    elif said:
        return
    elif done and (tool.writes or not template):
        response.tell("done")
    elif done or found.get("cause") == "not_found":
        response.tell("not_found")
        response.offer_person("no_answer")
    elif found.get("field") in tool.fields:
        response.tell("not_valid")
        _reopen(response, task.without(found["field"]))
    else:
        _trouble(response, tool.name, result.status)


def _from_verification(
    response: Response, tool: Tool, task: Task, result: ToolResult, tries: int
) -> None:
    rule, found = tool.rule_for(result), json.loads(result.result_json)
    template = rule.say if rule else tool.say if result.status == "done" else ""
    said = bool(template) and _say(response, tool, task, result, template)
    response.remember(last_task=None)
    if result.status == "done":
        response.remember(verified=True, facts=response.state.facts | result_values(result))
        response.note("deed_verified")
        if not said:
            response.tell("verified")
        if rule:
            _follow(response, rule, task, result)
        return
    _forget(response, tool)
    refused = found.get("cause") == "refused" or 400 <= found.get("code", 0) < 500
    failures = response.state.failed_verifications + refused
    response.remember(failed_verifications=failures)
    if refused and failures < tries and not (rule and rule.handoff):
        if not said:
            response.tell("no_match")
        again = task.without(rule.ask) if rule and rule.ask else Task(tool=tool.name)
        _reopen(response, again)
        return
    response.remember(tasks=())
    if not refused:
        _trouble(response, tool.name, "failed")
        return
    response.note("deed_not_verified")
    response.tell("not_verified")
    response.hand_off("unsupported_action", to=rule.destination if rule else None)


def _say(response: Response, tool: Tool, task: Task, result: ToolResult, template: str) -> bool:
    """False if the answer lacks a value that the words need."""
    turn = response.turn
    answered = {path: say_result(v, turn.locale) for path, v in placeholders(result).items()}
    own = {name: v for name, v in task.values.items() if name in tool.fields}
    spoken = fields.spoken_values(turn, tool, task) | {
        name: v for name, v in own.items() if tool.fields[name].kind == "number"
    }
    values = {name: v for name, v in spoken.items() if not tool.fields[name].secret} | answered
    if not set(PLACEHOLDER.findall(template)) <= values.keys():
        return False
    text = PLACEHOLDER.sub(lambda name: values[name[1]], template)
    response.say += turn.words.speech(text, cacheable=False)
    return True


def _follow(response: Response, rule: ResultRule, task: Task, result: ToolResult) -> None:
    if rule.handoff:
        response.hand_off("unsupported_action", to=rule.destination)
    elif rule.ask:
        rejected = {rule.ask: task.values.get(rule.ask, "")}
        _reopen(response, task.without(rule.ask).but(rejected=rejected))
    elif following := response.turn.tools.get(rule.then or ""):
        known = {**task.values, **placeholders(result)}
        given = {name: filled(template, known) or "" for name, template in rule.values.items()}
        valid = {name: v for name, v in given.items() if following.fields[name].accepts(v)}
        _call_off_goodbye(response)
        _reopen(response, stack.new_task(response, following).with_values(**valid))


def _call_off_goodbye(response: Response) -> None:
    """It was said in the belief that all would be done. A request for a person still stands."""
    if response.state.afterwards == "leave":
        response.remember(afterwards=None)


def _reopen(response: Response, task: Task) -> None:
    response.remember(tasks=(*response.state.tasks, task))


def _forget(response: Response, tool: Tool) -> None:
    """A detail that found nothing may have been misheard."""
    keys = {memory_key(tool, name, response.turn.settings.language) for name in tool.fields}
    response.remember(known={k: v for k, v in response.state.known.items() if k not in keys})


def _trouble(response: Response, tool: str, status: str) -> None:
    _call_off_goodbye(response)
    response.tell(f"tool_{status}")
    response.note(f"deed_tool_{status}", tool=title(response.turn.words, response.turn.tools, tool))
    response.offer_person("unsupported_action")
