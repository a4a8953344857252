"""Keeps what this version stores, for every later one to open. Run once for each release.

    python -m tests.released.freeze

It needs a running local stack, on which it uses a database of its own.
"""

import asyncio
import json
import os
import random
import re
import shutil
import subprocess
import tempfile
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import fastavro
import psutil

from backbone import database, topics
from backbone.paths import EXAMPLE_AGENTS, SCHEMAS
from backbone.schemas import schema_file
from callstream.stack import Stack
from processors.orchestrator import prepare
from sinks.postgres.projector import Projector
from tests.isolation import isolated
from tests.projections.calls import ENDINGS, whole_call
from tests.projections.rig import entries
from tests.replay.recording import record_call

HERE = Path(__file__).parent
START = datetime(2026, 12, 1, 15, tzinfo=UTC)
LINES = ["What are your opening hours?", "Please call me back", "yes", "I want a person"]


async def store(settings, folder):
    rng, agent = random.Random(1), prepare(folder / "agents" / "northwind")
    calls = [whole_call(ending, rng, f"1.{n}", at=START) for n, ending in enumerate(ENDINGS)]
    records = [record for call in calls for record in call.records]
    records += await record_call(agent, "2.0", START, LINES)
    for topic in topics.CALL_HISTORY:
        own = [record.model_dump() for record in records if topics.topic_of(record) is topic]
        with (folder / f"{topic.name}.avro").open("wb") as file:
            fastavro.writer(file, json.loads(schema_file(topic.record).read_text()), own, "deflate")
    async with database.open_database(settings) as engine:
        await Projector(engine).apply(entries(records))


def main():
    release, stack = version("callstream"), Stack()
    folder = HERE / release
    shutil.copytree(SCHEMAS, SCHEMAS.parent / "released" / release)
    shutil.copytree(EXAMPLE_AGENTS, folder / "agents", ignore=shutil.ignore_patterns("scenarios"))
    pg_dump = Path(psutil.Process(stack.pids()["postgres"]).exe()).with_name("pg_dump")
    with tempfile.TemporaryDirectory() as home, isolated(stack.settings(), Path(home)) as settings:
        database.migrate(settings)
        asyncio.run(store(settings, folder))
        address = re.sub(r"\+\w+://", "://", settings.require("postgres"))
        command = [pg_dump, "--column-inserts", "--no-owner", "--no-comments", address]
        dump = subprocess.run(command, env=os.environ, capture_output=True, text=True, check=True)
    # Without psql's own commands, any client can load it.
    sql = (line for line in dump.stdout.splitlines() if line and not line.startswith(("\\", "--")))
    (folder / "database.sql").write_text("\n".join(sql) + "\n")


if __name__ == "__main__":
    main()
