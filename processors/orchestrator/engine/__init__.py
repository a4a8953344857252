"""The task engine: applies a turn's acts to the call's state, and works out what comes next.

It is pure. Corrections, side questions and changes of mind work the same in every task.
"""

from collections.abc import Sequence

from processors.orchestrator import acts
from processors.orchestrator.acts import Act
from processors.orchestrator.engine import (
    answers,
    greetings,
    outbound,
    remarks,
    reminders,
    results,
    stack,
    steps,
    times,
    transfers,
    yes_no,
)
from processors.orchestrator.response import Response
from processors.orchestrator.turn import Turn


def respond(turn: Turn, heard: Sequence[Act], *, spoke: bool = False) -> Response:
    """With `spoke`, a model has said something, so the task's question is to follow it."""
    response = Response(turn, turn.state)
    stack.follow_edits(response)
    results.take(response)
    for act in heard:
        if response.action == "reply":
            _apply(response, act)
    if spoke:
        response.label("question", "model")
    steps.conclude(response)
    return response


def _apply(response: Response, act: Act) -> None:
    match act:
        case acts.Start():
            stack.start(response, act)
        case acts.Suggest():
            response.requested = True
            stack.suggest(response, act.tools, response.turn.heard)
        case acts.Drop():
            stack.drop(response)
        case acts.PutAside():
            stack.put_aside(response)
        case acts.Give():
            stack.give(response, act)
        case acts.GiveDetail():
            response.remember(known=response.state.known | {act.key: act.value})
        case acts.Reject():
            stack.reject(response, act.field)
        case acts.Prefer():
            times.prefer(response, act)
        case acts.Yes():
            yes_no.yes(response)
        case acts.No():
            yes_no.no(response)
        case acts.Ask():
            answers.answer(response, act)
        case acts.AskForCare():
            answers.comfort(response, act.found)
        case acts.ChooseDemo():
            greetings.open_demo(response, act.name)
        case acts.AskForPerson():
            remarks.ask_for_person(response, act.destination)
        case acts.SuggestDestination():
            transfers.suggest(response, act)
        case acts.Unlisted():
            transfers.refuse(response, act)
        case acts.Address():
            transfers.address(response, act)
        case acts.StopCalling():
            remarks.stop_calling(response, alone=act.alone)
        case acts.Identify():
            outbound.identify(response, act)
        case acts.AnswerReminder():
            reminders.answer(response, act)
        case acts.AnswerAuthor():
            reminders.pass_on_answer(response)
        case acts.SayGoodbye():
            remarks.take_leave(response)
        case acts.Remark():
            remarks.reply_to(response, act.kind)
