"""A call is attached again, and the new gateway has nothing but the log."""

import pytest

from backbone.records import Command, ToolCall, ToolRequest, Utterance
from media_gateway.turns import events
from media_gateway.turns.table import Phase
from tests.gateway.virtual_call import DISCLOSURE, LONG, OFFER, WELCOME, VirtualCall, says

BOOK = says("Booking.", tool_calls=[ToolCall(name="book", arguments_json="{}")])


def test_the_conversation_goes_on_with_its_context_and_lost_speech_is_asked_for_again(call):
    call.say("When do you open?").until(Phase.LISTENING)
    before = call.machine.state.conversation
    call.attach()
    call.until(Phase.LISTENING).say("Where is the branch?").until(Phase.LISTENING)
    assert "say it again" in call.said("prompt")[0]
    assert [request.trigger for request in call.requests] == ["start", "speech", "speech"]
    request = call.requests[-1]
    assert (request.epoch, request.turn, request.checkpoint) == (2, 2, "after turn 1")
    assert request.segments == tuple(before.segments)
    assert [said.sequence_no for said in call.of(Utterance)] == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("slow", ["decision_delay", "voice_delay"])
def test_a_finalized_turn_that_was_never_answered_is_answered_once(call, slow):
    setattr(call, slow, 1)
    call.say("When do you open?").wait(0.5).attach()
    call.until(Phase.LISTENING)
    assert call.said("speech") == ["When do you open?"]
    assert (call.said()[1:], call.said("prompt")) == (["About When do you open."], [])


def test_a_reply_goes_on_from_the_sentence_that_broke_off(call):
    call.answers["story"] = says(LONG)
    call.say("Can you tell a story?").wait(4)
    call.voiced.clear()
    call.attach()
    call.until(Phase.LISTENING)
    assert call.voiced == ["Two men ran off the bus for fun."]
    assert call.said()[1:] == [LONG]


@pytest.mark.parametrize("after", [0, 0.5, 2, 3.6])
def test_a_takeover_during_the_greeting_gives_one_greeting_and_one_whole_disclosure(after):
    call = VirtualCall().wait(after)
    call.attach()
    call.greeted()
    assert call.said() == [f"{WELCOME} {DISCLOSURE} {OFFER}"]
    assert len(call.events("disclosure_played")) == 1


def test_a_disclosure_that_a_closed_line_cut_off_is_played_whole_by_the_next_gateway():
    call = VirtualCall().wait(2)
    call.tell(events.ConnectionClosed())
    assert call.events("disclosure_played") == []
    call.attach()
    call.greeted()
    assert DISCLOSURE in call.said()[-1]
    assert len(call.events("disclosure_played")) == 1


@pytest.mark.parametrize("result_comes", ["before", "after"])
def test_a_running_tool_is_not_asked_for_twice_and_its_result_is_told(call, result_comes):
    call.answers["book"] = BOOK
    call.say("Can you book it?").until(Phase.TOOL_CALL)
    call.decision_delay = 1
    if result_comes == "before":
        call.finish_tool()
    call.attach()
    if result_comes == "after":
        call.wait(1).finish_tool()
    call.until(Phase.LISTENING)
    assert len(call.of(ToolRequest)) == 1
    assert call.said()[1:] == ["Booking.", "About tool_result."]


def test_a_tool_request_that_died_with_the_gateway_is_sent_under_the_same_id(call):
    call.answers["book"] = BOOK
    (lost,) = call.say("Can you book it?").until(Phase.TOOL_CALL).of(ToolRequest)
    call.log.remove(lost)
    call.attach()
    assert [request.id for request in call.of(ToolRequest)] == [lost.id]


def test_a_tool_that_was_given_up_on_is_not_waited_for_again(call):
    call.answers["book"] = BOOK
    call.say("Can you book it?").wait(11).until(Phase.LISTENING).attach()
    assert call.until(Phase.LISTENING, limit=6).said("prompt")


@pytest.mark.parametrize("action", ["handoff", "hangup"])
def test_a_way_out_that_was_being_announced_is_still_taken(call, action):
    call.answers["go"] = says(LONG, action=action)
    call.say("Can I go now?").wait(1).attach()
    (command,) = call.until(Phase.AWAITING_PBX).of(Command)
    assert (command.kind, command.epoch, call.said()[1:]) == (action, 2, [LONG])


def test_a_zero_that_was_never_answered_still_gets_a_person(call):
    call.decision_delay = 1
    call.press("0").until(Phase.THINKING).attach()
    assert call.until(Phase.AWAITING_PBX).handoff_code == "caller_request"


def test_after_a_drain_the_caller_hears_nothing_of_the_change(call):
    call.tell(events.DrainBegan())
    call.attach()
    assert call.wait(5).said("prompt") == []


def test_after_a_drain_that_kept_the_caller_waiting_they_are_asked_to_go_on(call):
    call.tell(events.DrainBegan())
    call.now += 4
    call.attach()
    assert "the line cut out" in call.wait(5).said("prompt")[0]


def test_a_call_that_an_operator_returns_resumes_once(call):
    call.press("0").until(Phase.AWAITING_PBX).tell(events.ConnectionClosed())
    call.note("operator_connected")
    for _ in range(2):
        call.attach()
        call.until(Phase.LISTENING)
    assert [request.trigger for request in call.requests] == ["start", "keypad", "resume"]
    assert call.commands == ["handoff"]


def test_a_pin_that_follows_its_name_across_a_takeover_is_still_hidden(call):
    call.say("I will give you my PIN.").until(Phase.LISTENING).attach()
    call.until(Phase.LISTENING).say("4821.").wait(4)
    assert not any("4821" in record.model_dump_json() for record in call.log)
