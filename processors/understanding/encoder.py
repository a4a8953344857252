"""Text into unit vectors, whose dot product is closeness in meaning."""

import hashlib
import logging
import os
import sqlite3
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from backbone.runtime.paths import cache_dir
from processors.understanding.models import Model
from processors.understanding.network import Network
from processors.understanding.words import words_of

log = logging.getLogger(__name__)

# Our matrices are small. On a busy machine BLAS threads spin on each other, a hundred times slower.
threadpool_limits(1, "blas")

Vectors = NDArray[np.float32]

WIDTH = 384
"""Of the small encoders' vectors."""
MAX_TOKENS = 128
"""The length that the models were trained on: about a hundred words."""
_BATCH_TOKENS = 384
_WORKERS = min(4, os.cpu_count() or 1)
_loading = threading.Lock()


def embed(model: Model, text: str) -> Vectors:
    """The vector of a caller's words. Recent ones are kept in memory, and never on disk."""
    if not (slot := _recent(model, text := _bare(text))):
        encoder = _encoder(model)
        slot.append(encoder.run([encoder.tokens(text)])[0])
    return slot[0]


def embed_ahead(model: Model, texts: Iterable[str]) -> None:
    """What `embed` will soon be asked for, in batches: the same vectors at under half the cost."""
    missing = [text for text in {*map(_bare, texts)} if not _recent(model, text)]
    for batch, vectors in _encoder(model).batches(missing):
        for text, vector in zip(batch, vectors, strict=True):
            _recent(model, text).append(vector)


def embed_stored(model: Model, texts: Sequence[str]) -> Vectors:
    """The vectors of articles and examples, one a row, through a cache on disk."""
    bare = [*map(_bare, texts)]
    found: dict[str, Vectors] = {}
    with closing(_Store(model)) as store:
        for text in dict.fromkeys(bare):
            if (vector := store.get(text)) is not None:
                found[text] = vector
        missing = [text for text in dict.fromkeys(bare) if text not in found]
        for batch, computed in _encoder(model).batches(missing) if missing else ():
            store.put(batch, computed)
            found.update(zip(batch, computed, strict=True))
    return np.stack([found[text] for text in bare]) if bare else np.empty((0, WIDTH), np.float32)


def unit(vectors: Vectors) -> Vectors:
    scaled: Vectors = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-9)
    return scaled


def _bare(text: str) -> str:
    """Recognizers differ in case and punctuation, so neither may change a vector."""
    return " ".join(words_of(text)[:MAX_TOKENS])


@lru_cache(maxsize=1024)
def _recent(model: Model, text: str) -> list[Vectors]:
    """The place for a text's vector: empty until it has been computed."""
    return []


class _Encoder:
    def __init__(self, model: Model) -> None:
        self._network = Network(model)

    def tokens(self, text: str) -> list[int]:
        *body, end = self._network.tokenizer.encode(text).ids
        return [*body[: MAX_TOKENS - 1], end]

    def run(self, tokens: list[list[int]]) -> Vectors:
        vectors = unit(self._network.run(tokens).mean(axis=1))
        vectors.flags.writeable = False
        return vectors

    def batches(self, texts: list[str]) -> Iterator[tuple[list[str], Vectors]]:
        """A batch holds texts of one length. With no padding, no text sways another's vector."""
        by_length: dict[int, list[str]] = defaultdict(list)
        for text in texts:
            by_length[len(self.tokens(text))].append(text)
        batches = [
            alike[start : start + _BATCH_TOKENS // length]
            for length, alike in by_length.items()
            for start in range(0, len(alike), _BATCH_TOKENS // length)
        ]
        with ThreadPoolExecutor(_WORKERS) as pool:
            yield from pool.map(
                lambda batch: (batch, self.run([*map(self.tokens, batch)])), batches
            )


_load = cache(_Encoder)


def _encoder(model: Model) -> _Encoder:
    with _loading:
        return _load(model)


class _Store:
    """Vectors by the hash of their text. It only saves time, so a fault in it stops nothing."""

    def __init__(self, model: Model) -> None:
        self._file = cache_dir() / "vectors" / f"{model.name}.sqlite"
        self._database: sqlite3.Connection | None = None
        try:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(self._file, timeout=30)
            self._database.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)"
            )
        except (OSError, sqlite3.Error) as error:
            self._give_up(error)

    def get(self, text: str) -> Vectors | None:
        if self._database:
            try:
                query = "SELECT vector FROM vectors WHERE key = ?"
                if row := self._database.execute(query, [_key(text)]).fetchone():
                    return np.frombuffer(row[0], np.float32)
            except sqlite3.Error as error:
                self._give_up(error)
        return None

    def put(self, texts: list[str], vectors: Vectors) -> None:
        if self._database:
            rows = zip(map(_key, texts), (vector.tobytes() for vector in vectors), strict=True)
            try:
                with self._database:
                    self._database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)
            except sqlite3.Error as error:
                self._give_up(error)

    def close(self) -> None:
        if self._database:
            self._database.close()
            self._database = None

    def _give_up(self, error: Exception) -> None:
        log.warning("Going on without the vector cache %s: %s", self._file, error)
        self.close()


def _key(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()[:16]
