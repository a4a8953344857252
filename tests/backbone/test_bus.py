import asyncio
from datetime import timedelta

from backbone.bus import RawRecord, open_bus, reading
from backbone.bus.connection import stop_soon
from backbone.bus.spool import Spool
from backbone.records import now, topics
from backbone.records.events import KeypadUsed
from backbone.runtime.errors import Outage
from tests.waiting import eventually, running

EVENTS = [topics.SESSION_EVENTS]


def event(call_id, number=0):
    return KeypadUsed(call_id=call_id, id=str(number), at=now(), pressed="0")


async def test_a_call_is_read_back_in_order_without_its_neighbours_or_what_was_erased(bus):
    mine = [event("1.1", number) for number in range(50)]
    for record in [*mine, *(event(f"2.{other}") for other in range(20)), mine[3]]:
        bus.send(record)
    await bus.flush()
    await bus.publish_raw([RawRecord(topics.SESSION_EVENTS.name, mine[0].key, None)])
    await eventually(lambda: bus.healthy)
    assert await bus.read_call("1.1", EVENTS) == mine[1:]
    assert await bus.read_call("1.1", EVENTS, since=now() + timedelta(hours=1)) == []


async def test_a_tail_starts_where_it_was_opened(bus):
    await bus.publish(event("1.1"))
    async with bus.tail(EVENTS) as tail:
        await bus.publish(later := event("1.1", 1))
        async for batch in tail:
            assert [entry.record for entry in batch] == [later]
            break


async def test_a_new_tail_never_sleeps_out_its_fetch_wait(bus, monkeypatch):
    """The race is lost in a few openings of a hundred, and the wait is made to outlast the test."""
    monkeypatch.setattr(reading, "LONG_FETCH_WAIT_MS", 3_600_000)
    for number in range(300):
        async with bus.tail(EVENTS) as tail:
            bus.send(sent := event("1.1", number))
            batch = await asyncio.wait_for(anext(aiter(tail)), 60)
        assert [entry.record for entry in batch] == [sent]


async def test_bad_records_become_dead_letters_and_the_partition_moves_on(bus):
    seen, outages = set(), [Outage("The database is down.")]

    async def handle(entries):
        if outages:
            raise outages.pop()
        for entry in entries:
            if entry.record.id == "2":
                raise KeyError("what the caller said")
            seen.add(entry.record.id)

    await bus.publish_raw([RawRecord(topics.SESSION_EVENTS.name, "1.1/junk", b"not Avro")])
    await bus.publish(*(event("1.1", number) for number in range(5)))

    async def both_letters():
        letters = await bus.read_call("1.1", [topics.DEAD_LETTERS])
        return len(letters) == 2 and letters

    async with running(bus.consume("test", EVENTS, handle)):
        await eventually(lambda: seen == {"0", "1", "3", "4"})
        unreadable, refused = await eventually(both_letters)
    assert (unreadable.original_value, refused.original_key) == (b"not Avro", b"1.1/2")
    assert refused.cause.startswith("KeyError")
    assert "caller said" not in refused.cause


async def test_members_of_a_group_get_whole_calls_and_lose_none_when_one_leaves(bus):
    shares, seen = {}, set()

    def member(name):
        async def assigned(partitions):
            shares[name] = partitions

        async def handle(entries):
            seen.update(entry.key for entry in entries)

        return running(
            bus.consume("test", [*EVENTS, topics.TRANSCRIPT], handle, on_assign=assigned)
        )

    async with member("stays"):
        async with member("leaves"):
            await eventually(lambda: len(shares) == 2 and not shares["stays"] & shares["leaves"])
            await bus.publish(*(event(f"1.{call}") for call in range(20)))
        await bus.publish(*(event(f"2.{call}") for call in range(20)))
        await eventually(lambda: len(seen) == 40)


async def test_what_a_dead_process_spooled_is_published_by_the_next_one(bus, settings, tmp_path):
    records = [event("1.1", number) for number in range(3)]
    spool = Spool(tmp_path / "spool")
    topic = topics.SESSION_EVENTS
    spool.add([RawRecord(topic.name, one.key, bus.codec.encode(topic, one)) for one in records[:2]])
    spool.close()
    async with open_bus(settings, tmp_path / "spool") as successor:
        successor.send(records[2])
        await eventually(lambda: successor.healthy)
    assert await bus.read_call("1.1", EVENTS) == records
    assert b"1.1/0" not in (tmp_path / "spool").read_bytes()


def test_a_full_spool_refuses_more_and_keeps_the_oldest(tmp_path):
    spool = Spool(tmp_path / "spool", max_bytes=64 * 1024)
    taken = [spool.add([RawRecord("topic", str(key), bytes(8000))]) for key in range(20)]
    assert (taken[0], taken[-1]) == (True, False)
    assert [message.key for message in spool.oldest(99)] == list(map(str, range(sum(taken))))
    assert (tmp_path / "spool").stat().st_size <= 64 * 1024


async def test_a_reader_that_rests_gets_what_came_meanwhile_in_one_batch(bus):
    async with bus.tail(EVENTS, rest=2) as tail:
        batches = aiter(tail)
        await bus.publish(event("1.1"))
        assert len(await anext(batches)) == 1
        for number in range(1, 4):
            await bus.publish(event("1.1", number))
        assert [entry.record.id for entry in await anext(batches)] == ["1", "2", "3"]


async def test_records_in_no_hurry_keep_their_place_and_go_out_by_themselves(bus):
    records = [event("1.1", number) for number in range(6)]
    for number, record in enumerate(records):
        bus.send(record, hurry=number in (0, 3))
        await asyncio.sleep(0.01)

    async def all_there():
        return await bus.read_call("1.1", EVENTS) == records

    await eventually(all_there)


async def test_a_client_that_stops_with_a_cancellation_of_its_own_does_not_cancel_us():
    async def stop():
        raise asyncio.CancelledError

    assert await asyncio.create_task(stop_soon(stop())) is None
