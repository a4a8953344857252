"""Local recognition with NVIDIA's Parakeet TDT on ONNX Runtime. Its time follows the speech's."""

import json
import math
import re
from functools import cache, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from backbone.onnx_models.sessions import onnx_session, release_memory
from backbone.runtime.errors import CallstreamError
from media_gateway.speech.fetch import fetch_parakeet
from media_gateway.speech.inference import in_turn, softmax, threads
from media_gateway.speech.local_listener import NOTHING, QUEUE, LocalListener
from media_gateway.speech.mel import Floats, normalized_log_mel, samples_of
from media_gateway.speech.protocols import BYTES_PER_SECOND, Heard, SpeechChoice
from media_gateway.speech.settings import models_of

# From its model card.
LANGUAGES = {
    *("bg", "cs", "da", "de", "el", "en", "es", "et", "fi", "fr", "hr", "hu", "it"),
    *("lt", "lv", "mt", "nl", "pl", "pt", "ro", "ru", "sk", "sl", "sv", "uk"),
}
SHORTEST_BYTES = BYTES_PER_SECOND // 10
# The keys of each distance between two frames are computed ahead, for speech of up to 32 s.
MOST_FRAMES = 400


class ParakeetModel:
    """It serves every language. Each method blocks."""

    def __init__(self, folder: Path) -> None:
        config = json.loads((folder / "config.json").read_text())
        self._shape = config["encoder_config"]
        self._blank, self._durations = config["blank_token_id"], config["durations"]
        self._most_tokens_a_frame = config["max_symbols_per_step"]
        self._state_shape = 2 * config["num_decoder_layers"], config["decoder_hidden_size"]
        ids = json.loads((folder / "tokenizer.json").read_bytes())["model"]["vocab"]
        self._pieces: list[str] = sorted(ids, key=ids.get)
        self._encoder = onnx_session(folder / "encoder.onnx", threads())
        self._predictor = onnx_session(folder / "predictor.onnx", 1)
        self._joint = onnx_session(folder / "joint.onnx", 1)

    def encode(self, pcm: bytes) -> Floats:
        features = normalized_log_mel(samples_of(pcm), self._shape["num_mel_bins"])
        count = -(-len(features) // self._shape["subsampling_factor"])
        places, heads = np.arange(count), self._shape["num_attention_heads"]
        inputs = {
            "features": features[None, None],
            "distances": np.arange(1 - count, count) + MOST_FRAMES,
            "pairs": np.tile(places[:, None] - places + count - 1, (heads, 1, 1)),
            "taps": places[:, None] + np.arange(self._shape["conv_kernel_size"]),
        }
        frames: Floats = self._encoder.run(None, inputs)[0]
        return frames

    def allowed(self, alphabet: str) -> NDArray[np.bool_]:
        """Which tokens a language may use. The model itself can't be told the language."""
        foreign = re.compile(rf"(?![{alphabet}])[^\W\d_]|[<¿¡]", re.IGNORECASE)
        return np.array([not foreign.search(piece) for piece in self._pieces] + [True])

    def decode(self, frames: Floats, allowed: NDArray[np.bool_]) -> Heard:
        """Greedy. The confidence falls when the model would rather write another alphabet."""
        prediction, state = self._predict(self._blank, np.zeros(self._state_shape, np.float32))
        place = tries = 0
        pieces, chances = [], []
        while place < len(frames):
            inputs = {"frame": frames[place : place + 1], "prediction": prediction}
            [[scores]] = self._joint.run(None, inputs)
            scores, durations = np.split(scores, [self._blank + 1])
            token = int(np.where(allowed, scores, -np.inf).argmax())
            if token != self._blank:
                pieces.append(self._pieces[token])
                chances.append(float(softmax(scores)[token]))
                prediction, state = self._predict(token, state)
            lasts, tries = self._durations[durations.argmax()], tries + 1
            if lasts or token == self._blank or tries == self._most_tokens_a_frame:
                place, tries = place + max(1, lasts), 0
        text = " ".join("".join(pieces).replace("▁", " ").split())
        if not any(map(str.isalnum, text)):
            return NOTHING
        return Heard(text, math.prod(chance ** (1 / len(chances)) for chance in chances))

    def _predict(self, token: int, state: Floats) -> list[Floats]:
        """The prediction, and the state, once `token` has been written."""
        after: list[Floats] = self._predictor.run(
            None, {"token": np.array([token]), "state": state}
        )
        return after


@cache
def _model(folder: Path) -> ParakeetModel:
    model = ParakeetModel(folder)
    release_memory()
    return model


class ParakeetRecognizer:
    def __init__(self, choice: SpeechChoice) -> None:
        if choice.language not in LANGUAGES:
            raise CallstreamError(f"Parakeet doesn't know the language {choice.language!r}.")
        self._model = _model(fetch_parakeet())
        self._allowed = self._model.allowed(models_of(choice.language).alphabet)

    def listen(self) -> LocalListener:
        return LocalListener(self._recognize)

    async def close(self) -> None:
        pass

    async def _recognize(self, pcm: bytes) -> Heard:
        if len(pcm) < SHORTEST_BYTES:
            return NOTHING
        frames = await in_turn(QUEUE, partial(self._model.encode, pcm))
        return await in_turn(QUEUE, partial(self._model.decode, frames, self._allowed))
