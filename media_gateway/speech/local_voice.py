"""A voice that runs here: text is cut into pieces, and each is streamed as it is computed."""

import re
import textwrap
from collections.abc import AsyncGenerator, Iterable, Iterator
from functools import cache, partial
from typing import Protocol

import numpy as np
import soxr
from numpy.typing import NDArray

from media_gateway.speech.fetch import fetch_voice, is_piper
from media_gateway.speech.inference import in_turn
from media_gateway.speech.piper import Piper
from media_gateway.speech.protocols import SAMPLE_RATE, SpeechChoice, Unfinished, fault_of
from media_gateway.speech.rhvoice import RHVoice

Samples = NDArray[np.float32]

# The wait for a piece's first sound grows with its length, and a very short one sounds clipped.
SHORTEST_CLAUSE = 20
LONGEST_PIECE = 160

QUIET = 0.008
# Kept around the sound, so that a soft consonant is whole.
LEAD_SAMPLES = SAMPLE_RATE * 20 // 1000
TAIL_SAMPLES = SAMPLE_RATE * 60 // 1000
CLAUSE_PAUSE = bytes(2 * SAMPLE_RATE * 80 // 1000)
SENTENCE_PAUSE = bytes(2 * SAMPLE_RATE * 180 // 1000)


class Engine(Protocol):
    identity: str
    rate: int

    def synthesize(self, text: str) -> Iterator[Samples]:
        """Each step blocks, briefly."""

    def close(self) -> None:
        """Stop the program on standby. An engine is shared, and still works afterwards."""


class LocalVoice:
    def __init__(self, choice: SpeechChoice) -> None:
        name = choice.voice or fetch_voice(choice.language)
        self._engine = _engine(name)
        self.identity = f"local/{self._engine.identity}"

    async def speak(self, text: str) -> AsyncGenerator[bytes, None]:
        pieces = pieces_of(text)
        for index, piece in enumerate(pieces):
            # One step at a time, so that calls take turns and a cancelled reply costs no more.
            step = partial(next, self._audio(piece), b"")
            begun = False
            try:
                while pcm := await in_turn("voice", step):
                    begun = True
                    yield pcm
            except Exception as error:
                if begun:
                    raise
                raise Unfinished(fault_of(error), " ".join(pieces[index:])) from error

    async def close(self) -> None:
        await in_turn("voice", self._engine.close)

    def _audio(self, piece: str) -> Iterator[bytes]:
        for samples in trimmed(_narrowed(self._engine.synthesize(piece), self._engine.rate)):
            yield (np.clip(samples, -1, 1) * 32767).astype("<i2").tobytes()
        yield SENTENCE_PAUSE if piece[-1] in ".?!" else CLAUSE_PAUSE


@cache
def _engine(name: str) -> Engine:
    return Piper(name) if is_piper(name) else RHVoice(name)


def pieces_of(text: str) -> list[str]:
    """Sentences, with the long ones cut at their commas."""
    pieces: list[str] = []
    for sentence in re.split(r"(?<=[.?!])\s+", text):
        clauses: list[str] = []
        for clause in re.split(r"(?<=[,;:])\s+", sentence):
            if clauses and min(len(clauses[-1]), len(clause)) < SHORTEST_CLAUSE:
                clauses[-1] += f" {clause}"
            else:
                clauses.append(clause)
        for clause in clauses:
            pieces += textwrap.wrap(clause, LONGEST_PIECE, break_on_hyphens=False)
    return pieces


def _narrowed(chunks: Iterable[Samples], rate: int) -> Iterator[Samples]:
    resampler = soxr.ResampleStream(rate, SAMPLE_RATE, 1, quality="MQ")
    for chunk in chunks:
        yield resampler.resample_chunk(chunk)
    yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


def trimmed(chunks: Iterable[Samples]) -> Iterator[Samples]:
    """The audio without the silence before and after it, in chunks that are never empty."""
    held: Samples = np.zeros(0, np.float32)
    begun = False
    for chunk in chunks:
        held = np.concatenate([held, chunk])
        loud = np.flatnonzero(np.abs(held) > QUIET)
        if len(loud):
            yield held[0 if begun else max(0, loud[0] - LEAD_SAMPLES) : loud[-1] + 1]
            held, begun = held[loud[-1] + 1 :], True
    if begun and len(held):
        yield held[:TAIL_SAMPLES]
