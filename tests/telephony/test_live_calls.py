"""SIP calls into a real Asterisk, moved by the real services over a real broker."""

import asyncio
import json
import sys
import time
import wave

import pytest

from backbone.records import AmiEvent, Heartbeat, now
from backbone.records.events import MediaAttached
from backbone.records.topics import QUEUE_STATUS, partition_of
from backbone.telephony.ami import HELD_UNTIL, connect
from callstream.stack import Stack
from sinks.asterisk.executor import Executor
from sinks.asterisk.gateway_lists import global_of
from sinks.asterisk.history import CommandHistory
from tests.isolation import environment_of, isolated
from tests.telephony.exchange import open_exchange
from tests.waiting import eventually

SERVICES = ("ami", "router", "commands", "watchdog")
AGENTS = {
    "a-bank": 'numbers = ["100"]\nqueue = "bank"',
    "b-church": 'numbers = ["200"]\nqueue = "church"\nrecord_operators = true',
    "c-shop": 'numbers = ["300"]\nqueue = "shop"',
}
QUEUES = {"bank": {}, "church": {}, "shop": {"enabled": False}}


@pytest.fixture(scope="module")
def pbx(infra, tmp_path_factory):
    agents = tmp_path_factory.mktemp("agents")
    for name, text in AGENTS.items():
        (agents / name).mkdir()
        (agents / name / "agent.toml").write_text(f'name = "{name}"\n{text}\n')
    own = {
        "AI_VOICE_QUEUE_CONFIG_JSON": json.dumps(QUEUES),
        "CALLSTREAM_GATEWAY_SILENCE_SECONDS": "4",
        "CALLSTREAM_COMMAND_STALL_SECONDS": "3",
    }
    with (
        isolated(infra, tmp_path_factory.mktemp("pbx")) as settings,
        Stack(settings.home).start(
            agents=agents, only=["asterisk", *SERVICES], environment=environment_of(settings) | own
        ) as stack,
    ):
        yield stack


@pytest.fixture
async def exchange(pbx):
    async with open_exchange(pbx) as opened:
        yield opened


async def callstream(pbx, *arguments, **variables):
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "callstream", *arguments),
        env=pbx.environment() | {"AI_VOICE_ENABLED": "1"} | variables,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    out, errors = await process.communicate()
    return process.returncode, out.decode(), errors.decode()


async def test_a_handoff_reaches_the_operator_once_and_closes_the_recording(exchange, pbx):
    async with exchange.dial() as phone:
        call = phone.call_id
        await exchange.attachment(call)
        phone.rtp.press("4111")
        await eventually(lambda: not phone.rtp.speaking)
        handoff = exchange.command(call, "handoff", epoch=1, target="bank", priority=True)
        await exchange.bus.publish(handoff, handoff)
        assert (await exchange.event(call, "operator_connected")).operator == "1001"
        assert await exchange.variable(call, "QUEUE_PRIO") == "100"
        recording = await exchange.event(call, "recording_ready")
        with wave.open(str(pbx.settings().recordings / recording.file_name)) as sound:
            assert sound.getnframes() > 0

        await exchange.bridged(call)
        await exchange.bus.publish(handoff)
        assert await exchange.order(call, "handoff", epoch=1, target="bank") == "answered"
        assert await exchange.order(call, "hangup", epoch=1) == "answered"
        assert not phone.hung_up.is_set()
    await exchange.event(call, "ended")

    route = (await exchange.event(call, "routed")).route
    assert (route.mode, route.tenant, route.queue) == ("ai", "a-bank", "bank")
    assert route.parties.caller_number == "+14155550100"
    assert len(exchange.events(call, "queue_joined")) == 1
    assert len({r.call_id for r in exchange.records if getattr(r, "kind", "") == "routed"}) == 1
    await eventually(lambda: exchange.ami_events(call, "Hangup"))
    published = repr([record for record in exchange.records if isinstance(record, AmiEvent)])
    assert "DTMF" not in published
    assert "4155550100" not in published
    written = (file for file in pbx.home.folder("asterisk").rglob("*") if file.is_file())
    assert [file.name for file in written if b"4155550100" in file.read_bytes()] == []


async def test_a_call_to_a_queue_that_is_switched_off_is_untouched_but_tracked(exchange, pbx):
    async with exchange.dial("300", "anonymous") as phone:
        call = phone.call_id
        assert (await exchange.event(call, "operator_connected")).operator == "1003"
        assert not await exchange.variable(call, "CALLSTREAM_ATTACH")
    await exchange.event(call, "ended")

    route = (await exchange.event(call, "routed")).route
    assert (route.mode, route.reason, route.parties.caller_number) == ("human", "queue_off", None)
    assert not list(pbx.settings().recordings.glob(f"{call}*"))


async def test_a_call_whose_gateway_closes_goes_to_the_other_and_then_to_the_queue(exchange):
    async with exchange.dial() as phone:
        first = await exchange.attachment(phone.call_id)
        first.writer.close()
        second = await exchange.attachment(phone.call_id, 2)
        assert second.gateway != first.gateway

        exchange.refusing = {0, 1}
        second.writer.close()
        await exchange.event(phone.call_id, "operator_connected")
        fault = await exchange.event(phone.call_id, "handoff_requested")
        assert (fault.handoff.code, fault.handoff.queue) == ("system_fault", "bank")


async def test_new_calls_avoid_a_gateway_that_another_call_has_just_lost(exchange):
    async def gateway_of_a_new_call():
        async with exchange.dial() as phone:
            return (await exchange.attachment(phone.call_id)).gateway

    async with exchange.dial() as phone:
        lost = await exchange.attachment(phone.call_id)
        # Earlier tests have lost gateways too.
        await exchange.forget_losses()
        lost.writer.close()
        await exchange.attachment(phone.call_id, 2)
        chosen = await asyncio.gather(*(gateway_of_a_new_call() for _ in range(6)))
    assert lost.gateway not in chosen


async def test_a_gateway_that_has_just_lost_a_call_is_left_alone_while_the_caller_hears_ringing(
    exchange,
):
    await exchange.forget_losses()
    async with exchange.dial() as phone:
        lost = await exchange.attachment(phone.call_id)
        await asyncio.sleep(3.1)
        exchange.refusing = {0, 1} - {lost.gateway}
        lost_at = time.time()
        lost.writer.close()
        await eventually(lambda: sum(a.gateway == lost.gateway for a in exchange.attachments) == 2)
        assert time.time() - lost_at > 4
        assert any(at > lost_at for at in phone.rtp.heard)
        assert not exchange.events(phone.call_id, "queue_joined")


async def test_a_call_that_a_gateway_lets_go_while_kafka_is_down_tries_no_other(exchange):
    async with exchange.dial() as phone:
        held = await exchange.attachment(phone.call_id)
        await exchange.set(HELD_UNTIL, str(round(time.time() + 60)), Channel=phone.call_id)
        held.writer.close()
        await exchange.event(phone.call_id, "queue_joined")
        assert [one for one in exchange.attachments if one.media_id == held.media_id] == [held]


async def test_a_closed_port_is_spared_and_a_gateway_that_refuses_a_call_is_not(exchange):
    await exchange.forget_losses()
    exchange.servers[0].close()
    exchange.refusing = {1}
    async with exchange.dial() as phone:
        await exchange.event(phone.call_id, "queue_joined")
    tried = [one.fields.get("Gateway") for one in exchange.ami_events(phone.call_id, "UserEvent")]
    assert tried.count(exchange.addresses[0]) <= 2 < tried.count(exchange.addresses[1])
    await exchange.forget_losses()


async def test_a_gateway_joins_and_leaves_by_its_heartbeats_and_gets_its_partitions_calls(exchange):
    await exchange.add_gateway()
    await exchange.listed(exchange.addresses)
    await exchange.forget_losses()
    owners = [one[0] for one in await exchange.lists()]
    assert len(set(owners)) == min(3, exchange.bus.partitions)
    for _ in range(4):
        async with exchange.dial() as phone:
            gateway = (await exchange.attachment(phone.call_id)).gateway
            own = partition_of(phone.call_id, exchange.bus.partitions)
            assert exchange.addresses[gateway] == owners[own]

    exchange.addresses.pop()
    await exchange.listed(exchange.addresses)
    # As a reload of the dialplan may do.
    await exchange.set(global_of(0), "")
    await exchange.listed(exchange.addresses)


async def test_a_fixed_list_of_gateways_replaces_the_announced_ones(exchange):
    for _ in range(2):
        await exchange.add_gateway()
    fixed, exchange.addresses = exchange.addresses[2:], exchange.addresses[:2]
    await exchange.set("CALLSTREAM_GATEWAYS", "&".join(fixed))
    try:
        async with exchange.dial() as phone:
            first = await exchange.attachment(phone.call_id)
            first.writer.close()
            assert {first.gateway, (await exchange.attachment(phone.call_id, 2)).gateway} == {2, 3}
    finally:
        await exchange.set("CALLSTREAM_GATEWAYS", "")


async def test_a_call_changes_gateway_while_none_of_our_services_reaches_asterisk(exchange):
    async with exchange.dial() as phone:
        first = await exchange.attachment(phone.call_id)
        async with exchange.down(*SERVICES):
            first.writer.close()
            assert (await exchange.attachment(phone.call_id, 2)).gateway != first.gateway


async def test_a_call_on_a_frozen_gateway_is_moved_and_with_all_frozen_reaches_the_queue(exchange):
    async with exchange.dial() as phone:
        first = await exchange.attachment(phone.call_id)
        first.frozen = exchange.freezing = True
        assert (await exchange.attachment(phone.call_id, 2)).gateway != first.gateway
        rung = await eventually(lambda: phone.rtp.heard)
        queued = await exchange.event(phone.call_id, "queue_joined")
        assert rung[0] < queued.at.timestamp()
        await exchange.event(phone.call_id, "operator_connected")
        assert not phone.hung_up.is_set()


async def test_commands_that_are_expired_or_from_an_older_attachment_never_run(exchange):
    async with exchange.dial() as phone:
        call = phone.call_id
        attachment = await exchange.attachment(call)
        await exchange.bus.publish(
            exchange.command(call, "hangup", seconds=-1),
            Heartbeat(gateway="other", at=now(), calls={call: 2}),
            MediaAttached(call_id=call, id="attached", at=now(), gateway="gateway-2", epoch=2),
        )
        # The epoch comes by another topic, so this asks for nothing until that has been read.
        await eventually(lambda: _superseded(exchange, call))
        assert await exchange.order(call, "handoff", epoch=1) == "superseded"
        assert attachment.open
        assert await exchange.order(call, "hangup", epoch=2) == "run"
        await phone.hung_up.wait()
    assert (await exchange.event(call, "recording_ready")).file_name == f"{call}-1.wav"
    await exchange.event(call, "ended")
    assert await exchange.order(call, "transfer", target="shop") == "gone"


async def _superseded(exchange, call):
    return await exchange.order(call, "return", epoch=1) == "superseded"


async def test_an_operator_claims_transfers_returns_and_ends_a_call(exchange):
    async with exchange.dial() as phone:
        call = phone.call_id
        await exchange.attachment(call)
        for target in ("9999", "1001,1)\r\nAction: Hangup"):
            assert await exchange.order(call, "claim", target=target) == "unknown_target"
        assert await exchange.order(call, "claim", target="1002") == "run"
        assert await exchange.order(call, "claim", target="1003") == "answered"
        assert (await exchange.event(call, "operator_connected")).operator == "1002"
        assert await exchange.order(call, "claim", target="1002") == "run"
        assert (await exchange.event(call, "handoff_requested")).handoff.code == "operator_takeover"

        assert await exchange.order(call, "transfer", target="shpo") == "unknown_target"
        assert await exchange.order(call, "transfer", target="shop") == "run"
        assert (await exchange.event(call, "operator_connected", 2)).operator == "1003"

        assert await exchange.order(call, "return") == "run"
        await exchange.attachment(call, 2)
        assert (await exchange.event(call, "recording_started", 2)).file_name == f"{call}-2.wav"
        assert await exchange.order(call, "hangup") == "run"
        await phone.hung_up.wait()
    await exchange.event(call, "ended")
    assert len(exchange.events(call, "operator_connected")) == 2


async def test_a_claim_that_nobody_answers_puts_the_caller_in_the_queue(exchange):
    async with exchange.dial("200") as phone:
        call = phone.call_id
        await exchange.attachment(call)
        assert await exchange.order(call, "claim", target="1000") == "run"
        assert (await exchange.event(call, "queue_joined")).queue == "church"
        await exchange.event(call, "operator_connected")
        assert not exchange.events(call, "recording_ready"), "this tenant records its operators"
    await exchange.event(call, "recording_ready")


async def test_a_caller_whom_the_queue_turns_away_hears_ringing_until_it_takes_them(exchange):
    async with exchange.dial() as phone:
        call = phone.call_id
        attachment = await exchange.attachment(call)
        await exchange.set("CALLSTREAM_QUEUE", "deleted", Channel=call)
        assert await exchange.order(call, "handoff", epoch=1, target="misspelt") == "run"
        await eventually(lambda: not attachment.open)
        since = time.time()
        await eventually(lambda: phone.rtp.heard and phone.rtp.heard[-1] > since)
        await exchange.set("CALLSTREAM_QUEUE", "bank", Channel=call)
        await exchange.event(call, "operator_connected")


@pytest.mark.parametrize("setting", ["CALLSTREAM_QUEUE_CONTEXT", "CALLSTREAM_OVERFLOW"])
async def test_a_handoff_can_go_into_the_users_own_dialplan(exchange, setting):
    async def arrived():
        return await exchange.variable(phone.call_id, "CONTEXT") == "test-operator"

    await exchange.set(setting, "operators")
    try:
        async with exchange.dial() as phone:
            await exchange.attachment(phone.call_id)
            await exchange.set("CALLSTREAM_QUEUE", "1003", Channel=phone.call_id)
            assert await exchange.order(phone.call_id, "handoff", epoch=1) == "run"
            await eventually(arrived)
    finally:
        await exchange.set(setting, "")


async def test_the_watchdog_stands_in_for_commands_and_a_restart_repeats_nothing(exchange):
    async with exchange.dial() as phone:
        call = phone.call_id
        await exchange.attachment(call)
        async with exchange.down("commands"):
            assert await exchange.order(call, "transfer", target="shop") == "run"
            await exchange.bridged(call)
        # Commands of one call run in order, so the transfer has been read again by now.
        async with exchange.down("watchdog"):
            assert await exchange.order(call, "claim", target="1003") == "run"
    await exchange.event(call, "ended")
    assert len(exchange.events(call, "queue_joined")) == 1


async def test_with_every_service_dead_callers_reach_operators_and_are_then_reconciled(exchange):
    async with asyncio.timeout(300):
        ending = exchange.dial()
        old = (await ending.__aenter__()).call_id
        await exchange.attachment(old)
        await exchange.event(old, "recording_started")
        await exchange.set("CALLSTREAM_VERDICT_MS", "200")
        staying = exchange.dial("200", "+14155550111")
        async with exchange.down(*SERVICES):
            await ending.__aexit__(None, None, None)
            new = (await staying.__aenter__()).call_id
            await exchange.bridged(new)

        await exchange.event(old, "ended")
        await exchange.event(old, "recording_ready")
        assert (await exchange.event(new, "operator_connected")).operator == "1002"
        route = (await exchange.event(new, "routed")).route
        assert (route.mode, route.reason, route.tenant) == ("human", "late", "b-church")
        assert route.parties.caller_number == "+14155550111"
        assert not exchange.events(new, "ended")

        await asyncio.to_thread(exchange.stack.kill, "asterisk")
        assert (await exchange.event(new, "ended")).cause == "asterisk_restarted"
        await staying.__aexit__(None, None, None)
        await asyncio.to_thread(exchange.stack.wait_healthy)


async def test_a_stored_number_reaches_its_agent_and_that_agents_queue(exchange, pbx):
    assert (await callstream(pbx, "numbers", "set", "+1 (888) 555-0123", "b-church"))[0] == 0

    async def tenant():
        async with exchange.dial("18885550123") as phone:
            route = (await exchange.event(phone.call_id, "routed")).route
            return route.tenant == "b-church" and route

    assert (await eventually(tenant, every=0.5)).handoff_queue == "church"
    listed = json.loads((await callstream(pbx, "numbers", "list", "--json"))[1])
    assert listed == [{"number": "18885550123", "agent": "b-church"}]


async def test_each_queues_staffing_is_published(exchange):
    async def staffing():
        batches = exchange.bus.read([QUEUE_STATUS])
        found = {e.record.queue: e.record.logged_in async for batch in batches for e in batch}
        return found == {"bank": 1, "church": 1, "shop": 1}

    await eventually(staffing, every=0.5)


@pytest.mark.parametrize("stall", [1.5, 2.5], ids=["past its lease", "long enough to seem dead"])
async def test_a_command_that_expires_in_a_stall_frees_the_call_for_the_next(exchange, stall):
    class Stalling(Executor):
        async def _prepare(self, *arguments):
            await asyncio.sleep(stall)
            return await super()._prepare(*arguments)

    async with exchange.dial() as phone, connect(exchange.stack.settings()) as ami:
        await exchange.attachment(phone.call_id)
        command = exchange.command(phone.call_id, "handoff", seconds=1, target="bank")
        await Stalling(ami, CommandHistory(), exchange.bus.send).run(command)
        assert await exchange.variable(phone.call_id, "CALLSTREAM_STAGE") == "ai"
        assert await exchange.variable(phone.call_id, "CALLSTREAM_LOCK") == "0"


async def test_a_misspelt_queue_stops_the_start_and_doctor_names_the_fix(pbx):
    code, out, _ = await callstream(pbx, "doctor", "--json")
    assert code == 0, out

    typo = {"AI_VOICE_QUEUE_CONFIG_JSON": '{"bank": {"handoff_queue_code": "bnak"}}'}
    code, _, errors = await callstream(pbx, "run", "commands", CALLSTREAM_SERVICE_NAME="x", **typo)
    assert code == 1
    assert "AI_VOICE_QUEUE_CONFIG_JSON.bank.handoff_queue_code" in errors
    assert "'bnak'" in errors

    code, out, _ = await callstream(pbx, "doctor", "--json", **typo)
    (failure,) = (finding for finding in json.loads(out) if not finding["ok"])
    assert (code, failure["check"]) == (1, "Queues")
    assert "bank" in failure["fix"]

    _, out, _ = await callstream(pbx, "doctor", "--json", CALLSTREAM_AMI_PASSWORD="wrong")
    (failure,) = (finding for finding in json.loads(out) if not finding["ok"])
    assert "CALLSTREAM_AMI_PASSWORD" in failure["detail"]
