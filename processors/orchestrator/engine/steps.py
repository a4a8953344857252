"""What the task in hand needs next: verification, a value, a read-back, or its tool's run."""

from backbone.tools import Tool
from processors.orchestrator.engine import appointments, calls, fields, outbound, remarks, stack
from processors.orchestrator.response import Response
from processors.orchestrator.state import Question, Task


def conclude(response: Response) -> None:
    """After the acts: go on with the tasks, or end the reply in some other way."""
    leaving = response.state.afterwards
    if not leaving or response.agreed or (response.task and response.task.agreed):
        advance(response, only_a_write=bool(leaving))
    if _went_nowhere(response):
        response.question = None
        response.update(response.turn.state.tasks[-1])
        remarks.reply_to(response, "unclear")
        advance(response)
    if leaving and not response.state.awaited_tool:
        response.remember(afterwards=None)
        if response.action == "reply":
            _leave(response) if leaving == "leave" else _bring_person(response)
    elif response.finished and not response.settled:
        response.ask_anything_else()
    outbound.return_to_the_point(response)
    if not (response.speech or response.tool_calls) and response.action == "reply":
        response.action = "ignore"
    response.label("noise", "noise")


def _went_nowhere(response: Response) -> bool:
    """The words were read as something, and yet the same field is to be asked for again."""
    before, now, task = response.turn.answers("field"), response.question, response.task
    old = response.turn.state.task
    if not (before and now and task and old) or response.say or before.about != now.about:
        return False
    return now.kind == "field" and old.but(failures=0) == task.but(failures=0)


def _leave(response: Response) -> None:
    response.label("farewell", "farewell")
    response.question = None
    if response.state.in_crisis:
        response.stay_with_caller()
        return
    if any(task.status == "active" for task in response.state.tasks):
        response.tell("nothing_was_done")
    response.remember(tasks=tuple(task.but(status="aside") for task in response.state.tasks))
    response.tell("goodbye")
    response.action = "hangup"


def _bring_person(response: Response) -> None:
    # A yes to our offer has the offer's cause.
    offer = response.turn.answers("offer_person")
    to = response.state.destination
    response.remember(destination=None)
    response.hand_off(offer.code if offer else "caller_request", to=to)


def advance(response: Response, *, only_a_write: bool = False) -> None:
    turn = response.turn
    while not response.settled and (task := response.task) and not response.state.awaited_tool:
        tool = turn.tools[task.tool]
        if task.status == "interrupted":
            job = fields.job_of(turn, tool)
            response.ask("resume_task", "resume_task", "yes_no", (tool.name,), job=job)
        elif task.status != "active" or not (response.rule or response.say):
            return
        elif tool.verified and not response.state.verified:
            begin_verification(response)
        elif stack.is_appointment(tool):
            if ready := appointments.settle(response, tool, task):
                _fill(response, tool, ready)
        else:
            _fill(response, tool, task)
        if only_a_write:
            return


def begin_verification(response: Response) -> None:
    turn = response.turn
    verification = turn.settings.tools.verification
    if not verification or response.state.failed_verifications >= verification.tries:
        stack.drop_guarded(response)
        response.tell("not_verified")
        response.hand_off("unsupported_action")
        return
    check = stack.new_task(response, turn.tools[verification.tool])
    others = (task for task in response.state.tasks if task.tool != check.tool)
    response.remember(tasks=(*others, check))
    response.tell("verify_first")


def _fill(response: Response, tool: Tool, task: Task) -> None:
    turn, wanted = response.turn, fields.missing(tool, task)
    if tool.name == "text_link" and not (turn.caller_number or "").startswith("+"):
        calls.give_up(response, "no_text")
    elif wanted:
        # A value that is half given, or was just called wrong, comes first.
        name = min(wanted, key=lambda each: (each not in task.partial, each not in task.rejected))
        fields.ask_for(response, tool, task, name)
    elif not tool.writes or _agreed(response, task):
        calls.run(response, tool, task)
    else:
        ours = stack.is_appointment(tool)
        speech = (appointments.read_back if ours else fields.read_back)(turn, tool, task)
        response.question = Question(kind="confirm", speech=speech, expects="yes_no")


def _agreed(response: Response, task: Task) -> bool:
    """The caller said yes to exactly this."""
    agreed = response.agreed
    same = agreed and (agreed.tool, agreed.values) == (task.tool, task.values)
    return (bool(same) or task.agreed) and not response.amended
