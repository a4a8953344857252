"""What a release stored must open in every later one."""

import io
import json
import re
import struct
from pathlib import Path

import avro.schema
import fastavro
import httpx
import psycopg
import pytest
from avro.compatibility import ReaderWriterCompatibilityChecker, SchemaCompatibilityType
from sqlalchemy import func, select

from backbone import session
from backbone.agents import agent_folders
from backbone.bus import RawRecord
from backbone.records import topics
from backbone.runtime.paths import SCHEMAS
from backbone.storage import database
from backbone.storage.tables import metadata
from backbone.storage.tables.calls import call_logs, call_states
from callstream.replay.selection import Selection, recorded_calls
from callstream.scenarios.format import load as load_scenario
from processors.orchestrator import prepare
from processors.orchestrator.state import State
from sinks.postgres.projector import Projector
from tests.projections.rig import entries

RELEASED = sorted((SCHEMAS.parent / "released").glob("*/*.avsc"))
RELEASES = sorted(dump.parent for dump in Path(__file__).parent.glob("*/database.sql"))
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def faults(old, new):
    """Why either can't read what the other wrote."""
    lost = [f"{field} can no longer be {word}" for field, word in words(old) - words(new)]
    old, new = avro.schema.parse(old), avro.schema.parse(new)
    checks = (
        ReaderWriterCompatibilityChecker().get_compatibility(*pair)
        for pair in ((old, new), (new, old))
    )
    refused = (c for c in checks if c.compatibility is not SchemaCompatibilityType.compatible)
    return sorted([*lost, *(message for check in refused for message in check.messages)])


def words(schema):
    """To Avro a field of fixed words is any string, but our reader refuses one that it lacks."""
    found = set()

    def note(part):
        if listed := re.search(r"One of: (.*)\.$", part.get("doc", "")):
            found.update((part["name"], word) for word in listed[1].split(", "))
        return part

    json.loads(schema, object_hook=note)
    return found


@pytest.mark.parametrize("released", RELEASED, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_a_schema_is_fully_compatible_with_every_released_version(released):
    assert faults(released.read_text(), (SCHEMAS / released.name).read_text()) == []


def test_each_release_has_both_its_schemas_and_its_fixtures():
    assert RELEASES
    assert {file.parent.name for file in RELEASED} == {folder.name for folder in RELEASES}


CHANGES = {
    "a new field with a default": ("accent", {"type": "string", "default": ""}, True),
    "a new field without one": ("accent", {"type": "string"}, False),
    "a required field removed": ("text", None, False),
    "another type": ("turn", {"type": "string"}, False),
    "a wider type, which old readers can't take": ("turn", {"type": "double"}, False),
    "a fixed word dropped": ("speaker", {"type": "string", "doc": "One of: caller."}, False),
}


@pytest.mark.parametrize("change", CHANGES)
def test_only_a_change_that_both_versions_can_read_is_let_through(change):
    name, field, allowed = CHANGES[change]
    old = (SCHEMAS / "utterance.avsc").read_text()
    new = json.loads(old)
    new["fields"] = [one for one in new["fields"] if one["name"] != name]
    new["fields"] += [{"name": name, **field}] if field else []
    assert (not faults(old, json.dumps(new))) == allowed


def as_published(release, settings):
    """The release's records in the wire format, under the schemas that it wrote them with."""
    for file in release.glob("*.avro"):
        reader = fastavro.reader(io.BytesIO(file.read_bytes()))
        subject = f"{settings.schema_registry}/subjects/{settings.topic_prefix}{file.stem}-value"
        schema = {"schema": reader.metadata["avro.schema"]}
        schema_id = httpx.post(f"{subject}/versions", json=schema).raise_for_status().json()["id"]
        for record in reader:
            body = io.BytesIO()
            fastavro.schemaless_writer(body, reader.writer_schema, record)
            value = struct.pack(">bI", 0, schema_id) + body.getvalue()
            yield RawRecord(file.stem, f"{record['call_id']}/{record['id']}", value)


def restore(release, settings):
    """Load the dump and migrate it. Returns how many rows each table was dumped with."""
    dump = (release / "database.sql").read_text(encoding="utf-8")
    with psycopg.connect(settings.require("postgres")) as connection:
        connection.execute(dump)
    database.migrate(settings)
    return {name: dump.count(f"INSERT INTO public.{name} ") for name in metadata.tables}


@each_release
async def test_a_releases_records_and_tables_open_whole_and_agree(release, bus, settings):
    messages, dumped = list(as_published(release, settings)), restore(release, settings)
    await bus.publish_raw(messages)
    calls = [call async for call in recorded_calls(bus, topics.CALL_HISTORY, Selection())]
    records = [record for call in calls for record in call.records]
    assert len(records) == len({(message.topic, message.key) for message in messages}) > 0
    decided = (one for call in calls for one in session.decisions(call.records))
    checkpoints = [one.decision.checkpoint for one in decided]
    assert any(State.of(checkpoint).asks for checkpoint in checkpoints)
    assert any(State.of(checkpoint).notes for checkpoint in checkpoints)

    async with database.open_database(settings) as engine:
        # This reads each call's stored state, as a late record for an old call would.
        await Projector(engine).apply(entries(records))
        async with engine.connect() as tables:
            for table in metadata.sorted_tables:
                assert (
                    await tables.scalar(select(func.count()).select_from(table))
                    >= dumped[table.name]
                )
            outcomes = await tables.execute(select(call_logs.c.call_id, call_logs.c.outcome))
    assert dumped[call_states.name] == len(calls)
    assert dict(outcomes.all()) == {call.view.call_id: call.view.outcome for call in calls}


@pytest.mark.parametrize(
    "file",
    sorted(Path(__file__).parent.glob("*/no-call/*.avro")),
    ids=lambda file: f"{file.parents[1].name}/{file.stem}",
)
def test_a_releases_versions_and_dial_records_keep_every_value(file):
    [topic] = [one for one in topics.ALL if one.name == file.stem]
    [written] = fastavro.reader(io.BytesIO(file.read_bytes()))
    read = topic.record.model_validate(written).model_dump()
    again = io.BytesIO()
    schema = fastavro.reader(io.BytesIO(file.read_bytes())).writer_schema
    fastavro.schemaless_writer(again, schema, read, disable_tuple_notation=True)
    assert fastavro.schemaless_reader(io.BytesIO(again.getvalue()), schema) == written


@each_release
def test_a_releases_agent_folders_open(release):
    agents = list(map(prepare, agent_folders(release / "agents")))
    assert [bool(agent.knowledge.articles) for agent in agents] == [True] * 3
    files = release.glob("agents/*/scenarios/*.toml")
    scenarios = [scenario for file in files for scenario in load_scenario(file)]
    assert scenarios
    assert all(scenario.turn for scenario in scenarios)
