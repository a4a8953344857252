"""The audio of fixed phrases, in memory and on disk. The least recently used goes first."""

import asyncio
import hashlib
import logging
import os
import tempfile
from collections import OrderedDict
from contextlib import suppress
from pathlib import Path

log = logging.getLogger(__name__)

MEGABYTE = 2**20
# Trimming goes below the limit, so that the folder isn't listed again for each new phrase.
TRIMMED_SHARE = 0.9


class PhraseCache:
    """Gateways may share the folder. A folder that can't be written costs only speed."""

    def __init__(self, folder: Path, memory_mb: float, disk_mb: float) -> None:
        self._folder = folder
        self._memory_limit = memory_mb * MEGABYTE
        self._disk_limit = disk_mb * MEGABYTE
        self._memory: OrderedDict[str, bytes] = OrderedDict()
        self._memory_used = 0
        self._disk_used: int | None = None

    async def get(self, voice: str, text: str) -> bytes | None:
        name = _name(voice, text)
        pcm = self._memory.get(name)
        if pcm is None and self._disk_limit:
            pcm = await asyncio.to_thread(self._read, name)
        if pcm is not None:
            self._remember(name, pcm)
        return pcm

    async def put(self, voice: str, text: str, pcm: bytes) -> None:
        name = _name(voice, text)
        self._remember(name, pcm)
        if len(pcm) <= self._disk_limit:
            try:
                await asyncio.to_thread(self._write, name, pcm)
            except OSError as error:
                log.warning("Can't keep a phrase in %s: %s", self._folder, error.strerror)

    def _remember(self, name: str, pcm: bytes) -> None:
        self._memory_used += len(pcm) - len(self._memory.pop(name, b""))
        self._memory[name] = pcm
        while self._memory_used > self._memory_limit:
            self._memory_used -= len(self._memory.popitem(last=False)[1])

    def _read(self, name: str) -> bytes | None:
        pcm = None
        with suppress(OSError):
            pcm = (self._folder / name).read_bytes()
            os.utime(self._folder / name)
        return pcm or None

    def _write(self, name: str, pcm: bytes) -> None:
        self._folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        with tempfile.TemporaryDirectory(dir=self._folder) as unfinished:
            draft = Path(unfinished, name)
            draft.write_bytes(pcm)
            draft.replace(self._folder / name)
        if self._disk_used is None or self._disk_used + len(pcm) > self._disk_limit:
            self._trim()
        else:
            self._disk_used += len(pcm)

    def _trim(self) -> None:
        files = []
        for file in self._folder.glob("*.phrase"):
            with suppress(FileNotFoundError):
                facts = file.stat()
                files.append((facts.st_mtime_ns, facts.st_size, file))
        used = sum(size for _, size, _ in files)
        allowed = used if used <= self._disk_limit else self._disk_limit * TRIMMED_SHARE
        for _, size, file in sorted(files):
            if used > allowed:
                file.unlink(missing_ok=True)
                used -= size
        self._disk_used = used


def _name(voice: str, text: str) -> str:
    return hashlib.sha256(f"{voice}\n{text}".encode()).hexdigest() + ".phrase"
