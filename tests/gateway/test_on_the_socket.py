"""A running gateway, between a socket and a real broker."""

import asyncio
import time
import uuid

import pytest
from prometheus_client import REGISTRY

from backbone.records import Command, Heartbeat, Sentence, TurnRequest, Utterance
from backbone.runtime.errors import CallstreamError
from media_gateway.audiosocket import AUDIO
from media_gateway.server import open_server
from tests.gateway.instant import SECONDS_A_WORD, spoken
from tests.gateway.peers import frame
from tests.gateway.virtual_call import LONG, reply_to, says, usual_answer
from tests.waiting import eventually


def tell_stories(times):
    story = says(" ".join([LONG] * times))
    return lambda request: story if "story" in request.heard else usual_answer(request)


def tasks_of_calls():
    names = (task.get_coro().__qualname__ for task in asyncio.all_tasks())
    return [name for name in names if name.startswith(("GatewayCall.", "Admission."))]


async def test_a_caller_is_answered_whatever_the_frames_and_the_line_never_goes_dead(
    peers, gateway
):
    phone, _ = await peers.greeted(gateway.address)
    phone.writer.write(frame(0x42, b"from a later Asterisk") + frame(AUDIO))
    for turns, size in enumerate((320, 480, 333), 2):
        phone.say("When do you open?", size)
        await eventually(lambda turns=turns: len(peers.said()) == turns)
    assert peers.said()[1:] == ["About When do you open."] * 3
    assert peers.of(Utterance)[-1].timings
    assert REGISTRY.get_sample_value("callstream_reply_seconds_count") >= 3

    quiet_from = len(phone.frames)
    await eventually(lambda: len(phone.frames) > quiet_from + 110)
    assert not any(map(any, phone.frames[-50:]))
    await eventually(lambda: peers.of(Heartbeat)[-1].calls == {"call-1": 1})


async def test_a_long_reply_plays_whole_and_no_faster_than_real_time(peers, gateway):
    peers.answer = tell_stories(2)
    phone, _ = await peers.greeted(gateway.address)
    seconds, began = 2 * len(LONG.split()) * SECONDS_A_WORD, time.monotonic()
    phone.say("Can you tell a story?")
    await eventually(lambda: len(peers.said()) == 2)
    assert time.monotonic() - began > seconds - 0.1
    words = len(" ".join(peers.said()).split())
    await eventually(lambda: phone.sounds == round(words * SECONDS_A_WORD * 50))


async def test_a_caller_cuts_a_long_reply_off_on_a_trunk_that_sends_no_silence(peers, gateway):
    peers.answer = tell_stories(60)
    phone, _ = await peers.greeted(gateway.address)
    phone.say("Can you tell a story?")
    await eventually(lambda: any(one.turn == 1 for one in peers.events("sentence_played")))
    phone.send(spoken("Where is the branch?"))
    await eventually(lambda: "About Where is the branch." in peers.said())
    assert peers.of(Utterance)[2].barge_in_interrupted


@pytest.mark.parametrize("during", ["start", "speech", "keypad"])
async def test_a_hang_up_leaves_no_task_and_no_slot(peers, gateway, during):
    peers.answer = lambda request: None if request.trigger == during else usual_answer(request)
    phone = await peers.attached(gateway.address, await peers.announce("call-1"))
    if during != "start":
        await eventually(peers.said)
        phone.press("0") if during == "keypad" else phone.say("When do you open?")
    await eventually(lambda: any(one.trigger == during for one in peers.of(TurnRequest)))
    phone.writer.close()
    await eventually(lambda: peers.events("media_lost") and not tasks_of_calls())
    assert len(peers.events("media_lost")) == 1
    assert REGISTRY.get_sample_value("callstream_live_calls") == 0


async def test_only_a_call_that_was_announced_and_has_not_ended_is_taken(peers, gateway):
    stranger = await peers.connect(gateway.address, str(uuid.uuid4()))
    media_id = await peers.announce("over")
    await peers.note("over", "ended")
    await stranger.closed
    late = await peers.connect(gateway.address, media_id)
    await late.closed
    assert (stranger.frames, late.frames, peers.events("media_attached")) == ([], [], [])


async def test_a_line_that_sends_far_more_than_a_call_could_is_closed(peers, gateway):
    phone, _ = await peers.greeted(gateway.address)
    phone.send(bytes(8_000_000), 60_000)
    await phone.closed
    await eventually(lambda: peers.events("media_lost"))


async def test_a_full_gateway_refuses_a_call_and_keeps_the_one_it_has(
    settings, peers, start_gateway, monkeypatch
):
    monkeypatch.setenv("CALLSTREAM_MAX_CALLS", "1")
    gateway = await start_gateway(settings)
    first, _ = await peers.greeted(gateway.address)
    second = await peers.connect(gateway.address, await peers.announce("call-2"))
    await second.closed
    first.say("When do you open?")
    await eventually(lambda: len(peers.said()) == 2)
    assert second.frames == []


async def test_a_handoff_that_never_runs_is_refused_by_every_gateway_until_people_have_had_it(
    settings, peers, start_gateway, monkeypatch
):
    monkeypatch.setattr("media_gateway.admission._DIALPLAN_SECONDS", 100)
    hasty = settings.model_copy(update={"handoff_timeout_seconds": 1})
    gateway = await start_gateway(hasty)
    phone, media_id = await peers.greeted(gateway.address)
    phone.press("0")
    await phone.closed
    other = await start_gateway(hasty, "gateway-2")
    refused = await peers.connect(other.address, media_id)
    await refused.closed
    assert refused.frames == []

    await peers.note("call-1", "operator_connected")
    await peers.attached(other.address, media_id)
    await eventually(lambda: "About resume." in peers.said())
    assert [command.kind for command in peers.of(Command)] == ["handoff"]


async def test_a_gateway_that_is_stopped_hands_its_calls_over_unnoticed(
    settings, peers, gateway, start_gateway
):
    calls = [await peers.greeted(gateway.address, f"call-{number}") for number in range(3)]
    gateway.service.stopping.set()
    await gateway.task
    other = await start_gateway(settings, "gateway-2")
    for phone in await asyncio.gather(*(peers.attached(other.address, one) for _, one in calls)):
        phone.say("When do you open?")
    await eventually(lambda: all(len(peers.said(call_id=f"call-{n}")) == 2 for n in range(3)))
    assert {one.source for one in peers.of(Utterance)} == {"speech", "reply"}
    last = [request for request in peers.of(TurnRequest) if request.trigger == "speech"][-1]
    assert (last.epoch, last.checkpoint, len(last.segments)) == (2, "after turn 0", 1)


async def test_a_gateway_that_is_not_ready_closes_a_connection_rather_than_refusing_it(
    unused_tcp_port,
):
    async with open_server(f"127.0.0.1:{unused_tcp_port}"):
        reader, writer = await asyncio.open_connection("127.0.0.1", unused_tcp_port)
        assert await reader.read() == b""
        writer.close()


async def test_a_gateway_lets_go_of_a_call_that_another_has_attached(
    settings, peers, gateway, start_gateway
):
    other = await start_gateway(settings, "gateway-2")
    phone, media_id = await peers.greeted(gateway.address)
    await peers.attached(other.address, media_id)
    await phone.closed
    await eventually(lambda: peers.said("prompt"))
    assert peers.events("media_lost") == []


async def test_an_agent_that_is_added_takes_calls_and_has_its_sentences_voiced_ahead(
    peers, gateway, agents, tmp_path
):
    def rehearse(request):
        if request.trigger == "rehearsal" and request.route.agent == "beta":
            fixed = [Sentence(text=f"Line {n}.", language="en", cacheable=True) for n in range(40)]
            peers.bus.send(reply_to(request, says()).model_copy(update={"sentences": (*fixed,)}))
            return None
        return usual_answer(request)

    peers.answer = rehearse
    (agents / "beta").mkdir()
    (agents / "beta/agent.toml").write_text('name = "Beta"')
    await eventually(lambda: len(list((tmp_path / "phrases").glob("*.phrase"))) > 40)
    await peers.attached(gateway.address, await peers.announce("call-1", agent="beta"))
    await eventually(peers.said)


async def test_a_bad_timing_stops_the_start_with_its_name(settings, start_gateway, monkeypatch):
    monkeypatch.setenv("CALLSTREAM_TIMING", '{"silence": -1}')
    with pytest.raises(CallstreamError, match=r"CALLSTREAM_TIMING\.silence"):
        await start_gateway(settings)
