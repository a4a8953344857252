"""A warm transfer in the log, whichever of Asterisk's events `ami` was there to see."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backbone.dialling.call_ids import new_call_id
from backbone.records import SessionEvent, now
from backbone.records.events import CallEnded
from backbone.session import fold, view_of
from backbone.telephony.ami import Headers
from producers.tracker import Tracker
from tests.projections.calls import Call

CALLER = {"Channel": "PJSIP/carrier-00000001", "Uniqueid": "1.1", "Linkedid": "1.1"}
PHONE = {"Channel": "PJSIP/204-00000002", "Uniqueid": "1.2", "Linkedid": "1.1"}


def user_event(name, **headers):
    return Headers.of({"Event": "UserEvent", "UserEvent": f"Callstream{name}", **CALLER, **headers})


def status(stage, failure):
    variables = {"STAGE": stage, "TRANSFERS": "1", "PERSON": "204", "FAILURE": failure}
    lines = [f"CALLSTREAM_{name}={value}" for name, value in variables.items()]
    return Headers.of({"Event": "Status", **CALLER, "Variable": lines})


STEPS = [
    (user_event("Transfer", Target="204", Transfer="1"), status("transfer", "")),
    (Headers.of({"Event": "BridgeEnter", **PHONE, "BridgeUniqueid": "b"}), status("transfer", "")),
    (user_event("TransferFailed", Failure="BUSY/17", Transfer="1"), status("transfer", "BUSY/17")),
    (user_event("Attach", Attach="2"), status("ai", "BUSY/17")),
    # The phone's answer crosses the dialplan's giving up.
    (Headers.of({"Event": "BridgeEnter", **PHONE, "BridgeUniqueid": "b"}), status("ai", "BUSY/17")),
]


@given(st.lists(st.sampled_from(["seen", "missed", "restarted", "both"]), min_size=5, max_size=5))
def test_a_failed_transfer_is_told_once_and_connects_nobody(fates):
    tracker = Tracker()
    log = tracker.feed(user_event("Call", Queue="people"), now())
    for (event, channel), fate in zip(STEPS, fates, strict=True):
        if fate == "restarted":
            tracker = Tracker()
            tracker.restore([one for one in log if isinstance(one, SessionEvent)])
        if fate != "seen":
            log = log + tracker.reconcile([channel], now())
        if fate in ("seen", "both"):
            log = log + tracker.feed(event, now())
    _, started, failed = (one for one in log if isinstance(one, SessionEvent))
    assert (started.target, failed.failure) == ("204", "busy")


@pytest.mark.parametrize("seen", [True, False])
@pytest.mark.parametrize(("channel", "ends"), [("Local/204@phones-1;2", True), ("PJSIP/2", False)])
def test_a_call_ends_with_its_caller_unless_another_party_is_left(seen, channel, ends):
    tracker, other = Tracker(), PHONE | {"Channel": channel}
    tracker.feed(user_event("Call", Queue="people"), now())
    tracker.feed(Headers.of({"Event": "Newchannel", **other}), now())
    if seen:
        log = tracker.feed(Headers.of({"Event": "Hangup", **CALLER}), now())
    else:
        log = tracker.reconcile([Headers.of({"Event": "Status", **other})], now())
    assert any(isinstance(one, CallEnded) for one in log) == ends


@pytest.mark.parametrize("for_operator", [True, False])
def test_a_local_channel_that_outlived_a_call_of_ours_does_not_end_it_again(for_operator):
    left = PHONE | {"Channel": "Local/204@phones-1;2"}
    left["Linkedid"] = new_call_id(for_operator=for_operator)
    restarted = Tracker()
    assert restarted.reconcile([Headers.of({"Event": "Status", **left})], now()) == []
    assert restarted.feed(Headers.of({"Event": "Hangup", **left}), now()) == []


def back_from_a_transfer():
    call = Call().greet().exchange("When do you open?", "At nine.", kb_refs=["hours"])
    call.event("transfer_started", "204").event("transfer_failed", "declined")
    return call.attach().exchange("Hello?", "Shall I take a message?")


def test_a_caller_who_reached_nobody_was_served_only_if_they_left_a_message():
    assert view_of(fold(back_from_a_transfer().end().records)).outcome == "abandoned"
    left = back_from_a_transfer().tool("take_message", message="Ring me.")
    assert view_of(fold(left.end().records)).outcome == "contained"


def test_a_caller_whom_an_operator_sends_on_to_a_phone_waits_again():
    call = Call().greet().hand_off().answer().event("transfer_started", "204")
    view = view_of(fold(call.records))
    assert (view.status, view.waiting_since) == ("handoff_requested", call.records[-1].at)
