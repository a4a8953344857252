"""Reading versions and documents from their topics."""

import asyncio
import hashlib
import logging
import tempfile
from collections.abc import AsyncIterator, Iterable
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from backbone.agents import Agent, Agents
from backbone.bus import Bus
from backbone.records import now
from backbone.records.topics import AGENT_FILES, AGENT_VERSIONS, partition_of
from backbone.records.versions import AgentVersion, DocumentEdit, FilePart
from backbone.runtime.errors import CallstreamError, cause_of

log = logging.getLogger(__name__)

PART_BYTES = 256 * 1024
# A service waits this long for the versions. Then it starts with the folders alone.
START_SECONDS = 5
_RETRY_SECONDS = 2
# The broker answers as soon as it has a record, and versions are rare.
_FETCH_WAIT_MS = 5000
_CLOCK_SKEW = timedelta(hours=1)
_UNUSED = timedelta(days=30)


@asynccontextmanager
async def following_versions(bus: Bus, agents: Agents) -> AsyncIterator[None]:
    """While this lasts, `agents` get each version as it is published."""
    following = asyncio.create_task(_follow(bus, agents))
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(START_SECONDS):
                await agents.versions_read.wait()
        yield
    finally:
        following.cancel()
        await asyncio.gather(following, return_exceptions=True)


async def _follow(bus: Bus, agents: Agents) -> None:
    told = ""
    while True:
        try:
            await _read_on(bus, agents)
        except Exception as error:
            if told != (told := cause_of(error)):
                log.error("Published versions can't be read, so agents stay as they are: %s", told)
            await asyncio.sleep(_RETRY_SECONDS)


async def _read_on(bus: Bus, agents: Agents) -> None:
    async with bus.consumer(fetch_max_wait_ms=_FETCH_WAIT_MS) as consumer:
        consumer.assign(places := bus.places([AGENT_VERSIONS], range(bus.partitions)))
        ends = await consumer.end_offsets(places)
        latest: dict[str, AgentVersion] = {}
        while True:
            ends = {at: end for at, end in ends.items() if await consumer.position(at) < end}
            # Not on the way there, or callers would hear the old versions in turn.
            if not ends:
                agents.take_versions(latest.values())
            found = await consumer.getmany(timeout_ms=_FETCH_WAIT_MS, max_records=100)
            for entry in await bus.entries((m for ms in found.values() for m in ms), None):
                if isinstance(version := entry.record, AgentVersion):
                    known = latest.get(version.agent)
                    if not known or version.number > known.number:
                        latest[version.agent] = version


async def versions_of(bus: Bus, agent: str) -> AsyncIterator[AgentVersion]:
    """One agent's versions, oldest first, whichever tenant's they are."""
    number, partitions = 0, [partition_of(agent, bus.partitions)]
    async for batch in bus.read([AGENT_VERSIONS], partitions=partitions, wanted=agent.__eq__):
        for entry in batch:
            if isinstance(entry.record, AgentVersion) and entry.record.number > number:
                number = entry.record.number
                yield entry.record


async def fetch_published(bus: Bus, agent: Agent) -> AgentVersion | None:
    """The version that callers get, with its documents put in the home's cache."""
    latest = None
    async for version in versions_of(bus, agent.id):
        latest = version
    if latest is None or latest.tenant != agent.tenant:
        return None
    await DocumentCache.under(bus.settings.home).fetch(bus, latest.edits.documents)
    return latest


@dataclass(frozen=True)
class DocumentCache:
    """Uploaded documents on this machine's disk, each named by its digest."""

    folder: Path

    @classmethod
    def under(cls, home: Path) -> "DocumentCache":
        return cls(home / "documents")

    def file(self, document: DocumentEdit) -> Path:
        return self.folder / Path(document.digest).name

    def missing(self, documents: Iterable[DocumentEdit]) -> list[DocumentEdit]:
        return [document for document in documents if not self.file(document).exists()]

    async def fetch(self, bus: Bus, documents: Iterable[DocumentEdit]) -> None:
        for document in self.missing(documents):
            await asyncio.to_thread(self.put, document, await _parts_of(bus, document))

    def put(self, document: DocumentEdit, parts: Iterable[bytes]) -> None:
        data = b"".join(parts)
        if hashlib.sha256(data).hexdigest() != document.digest:
            raise CallstreamError(f"{document.name} is not whole on {AGENT_FILES.name}.")
        self.folder.mkdir(parents=True, exist_ok=True)
        for file in self.folder.iterdir():
            with suppress(FileNotFoundError):
                if file.stat().st_mtime < (now() - _UNUSED).timestamp():
                    file.unlink()
        # Other processes may share the folder, and must never see half a file.
        with tempfile.NamedTemporaryFile(dir=self.folder, delete=False) as written:
            written.write(data)
        Path(written.name).replace(self.file(document))


async def _parts_of(bus: Bus, document: DocumentEdit) -> list[bytes]:
    parts: dict[int, bytes] = {}
    reading = bus.read(
        [AGENT_FILES],
        since=document.uploaded_at - _CLOCK_SKEW,
        partitions=[partition_of(document.digest, bus.partitions)],
        wanted=document.digest.__eq__,
    )
    async with aclosing(reading):
        async for batch in reading:
            found = (entry.record for entry in batch)
            parts |= {part.index: part.data for part in found if isinstance(part, FilePart)}
            if sum(map(len, parts.values())) >= document.size:
                break
    return [parts[index] for index in sorted(parts)]
