"""A Piper voice on ONNX Runtime, with its phonemes from the eSpeak NG program."""

import json
import re
import unicodedata
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from backbone.onnx_models.sessions import onnx_session, release_memory
from media_gateway.speech.fetch import fetch_espeak, fetch_piper
from media_gateway.speech.inference import threads
from media_gateway.speech.programs import PrestartedProgram

# A frame is 12 ms. Each chunk is computed while the one before it plays.
FIRST_CHUNK_FRAMES = 24
LARGEST_CHUNK_FRAMES = 96
# As far as the vocoder looks to each side: with this much, chunks join without a seam.
OVERLAP_FRAMES = 12


class Piper:
    def __init__(self, name: str) -> None:
        folder = fetch_piper(name)
        voice = json.loads((folder / "voice.json").read_text(encoding="utf-8"))
        self.identity = folder.name
        self.rate: int = voice["audio"]["sample_rate"]
        self._ids: dict[str, list[int]] = voice["phoneme_id_map"]
        scales = [voice["inference"][key] for key in ("noise_scale", "length_scale", "noise_w")]
        self._scales = np.array(scales, np.float32)
        self._planner = onnx_session(folder / "planner.onnx", threads())
        self._vocoder = onnx_session(folder / "vocoder.onnx", threads())
        accent = voice["espeak"]["voice"]
        self._espeak = PrestartedProgram(
            fetch_espeak(), "-q", "--ipa", "--stdin", "-b", "1", "-v", accent
        )
        self._plan("1")
        release_memory()
        self._espeak.prepare()

    def synthesize(self, text: str) -> Iterator[NDArray[np.float32]]:
        frames = self._plan(text)
        start, size = 0, FIRST_CHUNK_FRAMES
        while start < frames.shape[2]:
            before = min(start, OVERLAP_FRAMES)
            seen = frames[:, :, start - before : start + size + OVERLAP_FRAMES]
            sound = self._vocoder.run(None, {self._vocoder.get_inputs()[0].name: seen})[0].ravel()
            hop = len(sound) // seen.shape[2]
            yield sound[before * hop : (before + size) * hop]
            self._espeak.prepare()
            start, size = start + size, min(2 * size, LARGEST_CHUNK_FRAMES)

    def close(self) -> None:
        self._espeak.close()

    def _plan(self, text: str) -> NDArray[np.float32]:
        gap = self._ids["_"]
        ids = [*self._ids["^"], *gap]
        for phoneme in self._phonemes(text):
            if phoneme in self._ids:
                ids += [*self._ids[phoneme], *gap]
        ids += self._ids["$"]
        inputs = {"input": np.array([ids]), "input_lengths": np.array([len(ids)])}
        frames: NDArray[np.float32] = self._planner.run(None, inputs | {"scales": self._scales})[0]
        return frames

    def _phonemes(self, text: str) -> str:
        """eSpeak prints a clause a line and drops the punctuation, which the voice needs."""
        with self._espeak.run(text) as output:
            # It also marks each change of language, as in "(en)".
            printed = re.sub(r"\([\w-]+\)", "", output.read().decode())
        clauses = filter(None, map(str.strip, printed.splitlines()))
        ending = text[-1] if text[-1] in ".?!,;:" else "."
        return unicodedata.normalize("NFD", ", ".join(clauses) + ending)
