from hypothesis import given
from hypothesis import strategies as st

from sinks.asterisk.vigil import Rescue, Vigil


def echoes(vigil, count):
    return [rescue for _ in range(count) for rescue in vigil.echo()]


def test_only_the_call_that_no_heartbeat_lists_is_moved():
    vigil = Vigil(3)
    vigil.attached("quiet", 1)
    vigil.attached("well", 1)
    assert not echoes(vigil, 2)
    vigil.heard_of(["well"])
    assert echoes(vigil, 1) == [Rescue("quiet", 1, "reattach")]


def test_a_call_goes_to_the_queue_if_its_next_gateway_is_frozen_too_but_not_if_that_worked():
    vigil = Vigil(3)
    for call in ("unlucky", "saved"):
        vigil.attached(call, 1)
    echoes(vigil, 3)
    for call in ("unlucky", "saved"):
        vigil.attached(call, 2)
    vigil.heard_of(["saved"])
    assert echoes(vigil, 3) == [Rescue("unlucky", 2, "handoff"), Rescue("saved", 2, "reattach")]


def test_news_of_an_older_attachment_does_not_end_the_watch_over_a_newer_one():
    vigil = Vigil(1)
    vigil.attached("call", 2)
    vigil.forget("call", 1)
    assert vigil.echo() == [Rescue("call", 2, "reattach")]


@given(st.lists(st.sampled_from(["echo", "heartbeat", "outage"]), max_size=40))
def test_a_gateway_is_blamed_only_for_silence_while_the_broker_worked(steps):
    vigil = Vigil(4)
    vigil.attached("call", 1)
    for place, step in enumerate(steps):
        if step == "heartbeat":
            vigil.heard_of(["call"])
        elif step == "outage":
            vigil.echo_missed()
        elif vigil.echo():
            assert steps[place - 3 : place] == ["echo"] * 3
