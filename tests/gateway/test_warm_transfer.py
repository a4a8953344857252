"""A handoff to a destination, the way back from one that fails, and what its person is told."""

import pytest

from backbone.agents import AgentSettings
from backbone.records import Briefing, Command, SessionEvent
from backbone.records.events import TransferFailed
from backbone.telephony.media_ids import is_briefing, key_of
from media_gateway.route_index import RoutedCall, RouteIndex
from media_gateway.turns import briefing_words, events
from media_gateway.turns.history import CallHistory
from media_gateway.turns.table import Phase
from tests.gateway.virtual_call import AGENT, START, VirtualCall, says

DESTINATIONS = {
    "billing": {"queue": "bills", "key": "2"},
    "lee": {"extension": "204", "name": "Doctor Lee"},
}
LISTING = AgentSettings(name="Acme", safety=AGENT.safety, destinations=DESTINATIONS)


def hands_to(name, **fields):
    fields = {"action": "handoff", "handoff_code": "caller_request"} | fields
    return says("Putting you through.", handoff_to=name, **fields)


@pytest.fixture
def call():
    return VirtualCall(agent=LISTING).greeted()


def handed_to(call, name, **fields):
    call.answers["through"] = hands_to(name, **fields)
    call.say("Can you put me through?").until(Phase.AWAITING_PBX)
    return call.of(Command)[-1], call.events("handoff_requested")[-1].handoff


def fail(call, failure="declined"):
    call.tell(events.ConnectionClosed())
    call.log.append(TransferFailed(call_id="call-1", id="failed", at=START, failure=failure))
    call.attach()


@pytest.mark.parametrize(
    ("name", "sent", "queue"),
    [("billing", "billing", "bills"), ("lee", "lee", "people"), ("+13035550164", None, "people")],
)
def test_a_command_names_only_a_listed_destination(call, name, sent, queue):
    command, handoff = handed_to(call, name)
    assert (command.destination, command.target) == (sent, "people")
    assert (handoff.destination, handoff.queue) == (sent, queue)


@pytest.mark.parametrize(
    ("name", "staffed", "sent"),
    [("lee", True, None), ("lee", False, "lee"), ("billing", True, "billing")],
)
def test_a_caller_in_crisis_waits_for_one_phone_only_if_there_is_nobody_else(
    call, name, staffed, sent
):
    call.staffed = staffed
    command, _ = handed_to(call, name, handoff_code="crisis")
    assert (command.destination, command.priority) == (sent, True)


def test_after_a_failed_transfer_the_agent_is_told_why_once_and_hands_off_no_more(call):
    handed_to(call, "lee")
    fail(call, "busy")
    call.until(Phase.LISTENING)
    back = call.requests[-1]
    assert (back.trigger, back.transfer_failure, back.checkpoint) == (
        "resume",
        "busy",
        "after turn 1",
    )
    assert "Can you put me through?" in [segment.text for segment in back.segments]
    call.attach()
    call.until(Phase.LISTENING).say("Take a message.").until(Phase.LISTENING)
    assert [request.transfer_failure for request in call.requests] == [None, None, "busy", None]
    assert call.commands == ["handoff"]


def test_the_failure_is_told_even_if_the_next_gateway_dies_before_its_reply(call):
    handed_to(call, "lee")
    call.decision_delay = 1
    fail(call)
    call.attach()
    call.until(Phase.LISTENING)
    assert (call.requests[-1].epoch, call.requests[-1].transfer_failure) == (3, "declined")


@pytest.mark.parametrize(("keys", "sent"), [("2", "2"), ("2#", "2"), ("204", "204")])
def test_a_destinations_key_or_extension_is_a_turn_and_no_secret(call, keys, sent):
    call.press(keys).wait(3.1)
    assert [request.keys for request in call.requests[1:]] == [sent]
    assert call.events("secret_heard") == []


@pytest.mark.parametrize("keys", ["2041", "2345", "7"])
def test_other_keys_that_nobody_asked_for_go_nowhere_and_may_be_a_secret(call, keys):
    call.press(keys).wait(4)
    assert call.requests[1:] == []
    assert call.events("secret_heard")


def test_a_key_pressed_during_the_greeting_counts_once_the_disclosure_has_played():
    call = VirtualCall(agent=LISTING).wait(0.5).press("204").wait(6)
    assert call.events("disclosure_played")
    assert [request.keys for request in call.requests[1:]] == ["204"]


def told(call, agent=LISTING):
    speech = (*briefing_words.opening(agent), *briefing_words.details(agent, CallHistory(call.log)))
    return [(one.text, one.language, one.cacheable) for one in speech]


def test_the_person_hears_who_calls_and_why_and_the_callers_words_are_never_cached(call):
    briefing = Briefing(
        customer_request_text="“My knee hurts.”",
        ai_outcome_text="Verified the caller.",
        recommended_next_step="The number belongs to Pat.",
    )
    handed_to(call, "lee", briefing=briefing)
    assert told(call) == [
        ("This is the AI agent of Acme, with a caller on the line.", "en", True),
        ("The call is for Doctor Lee.", "en", True),
        ("The request:", "en", True),
        ("“My knee hurts.”", "en", False),
        ("Verified the caller.", "en", False),
        ("Press one to take the call, or two to decline.", "en", True),
    ]
    prewarmed = {one.text for one in briefing_words.fixed_sentences(LISTING)}
    assert prewarmed == {text for text, _, cacheable in told(call) if cacheable}


def test_a_long_briefing_is_cut_and_the_staff_hear_their_own_language(call):
    handed_to(call, "lee", briefing=Briefing(customer_request_text="My knee hurts a lot. " * 100))
    said = told(call, LISTING.model_copy(update={"language": "ru"}))
    assert said[-1][0].startswith("Нажмите один")
    assert 150 < len(" ".join(text for text, language, _ in said if language == "en")) <= 200


def test_with_no_log_to_read_the_person_is_still_told_the_keys():
    (keys,) = briefing_words.details(LISTING, CallHistory([]))
    assert keys.text.startswith("Press one")


def test_a_briefing_is_known_by_its_id():
    caller = "0badcafe-1234-4abc-abcd-0123456789ab"
    person = "0badcafe-1234-babc-abcd-0123456789ab"
    assert (is_briefing(caller), is_briefing(person)) == (False, True)
    assert key_of(person) == key_of(caller)


def test_no_news_is_awaited_of_a_transfer_whose_command_never_ran(call):
    handed_to(call, "lee")
    call.wait(10)
    routes = RouteIndex()
    routes.by_call["call-1"] = routed = RoutedCall(
        "call-1", call.machine.state.conversation.route, START
    )
    awaited = []
    for event in call.of(SessionEvent):
        routes.note(event)
        awaited.append(routed.destination)
    assert "lee" in awaited
    assert routed.handed_off_at
    assert routed.destination is None
