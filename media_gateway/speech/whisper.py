"""Local recognition with OpenAI's Whisper on ONNX Runtime."""

import json
import math
import re
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np

from backbone.onnx_models.sessions import onnx_session, release_memory
from backbone.runtime.errors import CallstreamError
from media_gateway.speech.fetch import fetch_whisper
from media_gateway.speech.inference import in_turn, softmax, threads
from media_gateway.speech.local_listener import NOTHING, QUEUE, LocalListener
from media_gateway.speech.mel import FRAMES_PER_SECOND, Floats, log_mel, samples_of
from media_gateway.speech.protocols import BYTES_PER_SECOND, Heard, SpeechChoice
from media_gateway.speech.settings import SpeechSettings, models_of
from media_gateway.speech.whisper_tokens import WhisperTokens

TRAINED_WINDOW_SECONDS = 30
# The encoder's cost follows its window, so we shorten it. But the decoder needs to see silence
# after the speech: with too little of it, it says the words again and again. So the rest of the
# trained window is filled with a sample of silence, which was encoded when the model was converted.
SILENCE_SECONDS = 3
# One place in so many is kept. Each draws the attention of a few: with less, words repeat.
SILENCE_STEP, SILENCE_WEIGHT = 12, 3.5

# No one speaks faster than this, so more means a loop. The model has 448 places.
TOKENS_PER_SECOND, SPARE_TOKENS, MOST_TOKENS = 14, 12, 224
# A stretch ends in about this much quiet, so a segment that closes within it is the last.
LAST_QUIET_SECONDS = 0.2
# Of Whisper's own chance that the audio holds speech.
LEAST_SPEECH = 0.3
# What Whisper invents for noise is under this, and speech that it heard right is well over.
LEAST_CONFIDENCE = 0.2

# The decoder's inputs that come from the encoder, by name.
Audio = dict[str, Floats]


class WhisperModel:
    """Each method blocks."""

    def __init__(self, folder: Path) -> None:
        config = json.loads((folder / "config.json").read_text())
        self.tokens = WhisperTokens(folder)
        self._bands, heads = config["num_mel_bins"], config["decoder_attention_heads"]
        self._encoder = onnx_session(folder / "encoder.onnx", threads())
        self._decoder = onnx_session(folder / "decoder.onnx", threads())
        self._silence = np.load(folder / "silence.npy", mmap_mode="r")
        empty = np.zeros((heads, 0, config["d_model"] // heads), np.float32)
        self._no_text = [empty] * len(self._silence)

    def encode(self, pcm: bytes, window: float) -> Audio:
        places = math.ceil(window * FRAMES_PER_SECOND / 2)
        features = log_mel(samples_of(pcm), 2 * places, self._bands)
        audio = self._encoder.run(None, {"features": features, "places": np.arange(places)})
        rest = self._silence[:, :, math.ceil(places / SILENCE_STEP) :]
        weights = np.repeat(np.array([1, SILENCE_WEIGHT], np.float32), [places, rest.shape[2]])
        return {"audio_mask": np.log(weights)} | {
            f"audio_{index}": np.concatenate([part, rest[index]], axis=1)
            for index, part in enumerate(audio)
        }

    def decode(self, audio: Audio, seconds: float, prompt: Sequence[int]) -> Heard | None:
        """Greedy. None if the decoder looped."""
        tokens = self.tokens
        scored = [prompt.index(tokens.start), len(prompt) - 1]
        scores, *text = self._step(audio, self._no_text, prompt, scored)
        speech = 1 - float(softmax(scores[0])[tokens.no_speech])
        if speech < LEAST_SPEECH:
            return NOTHING
        written = [tokens.first_timestamp]
        chances: list[float] = []
        for _ in range(min(SPARE_TOKENS + round(seconds * TOKENS_PER_SECOND), MOST_TOKENS)):
            every_chance = softmax(scores[-1] + tokens.suppressed)
            token = tokens.choose(every_chance, written)
            if token == tokens.end or tokens.seconds(token) >= seconds - LAST_QUIET_SECONDS:
                likelihood = math.prod(chance ** (1 / (len(chances) + 1)) for chance in chances)
                return Heard(tokens.decode(written), speech * likelihood)
            written.append(token)
            chances += [float(every_chance[token])] if token < tokens.end else []
            scores, *text = self._step(audio, text, [token], [0])
        return None

    def _step(
        self, audio: Audio, text: list[Floats], tokens: Sequence[int], scored: list[int]
    ) -> list[Floats]:
        """What may follow those of `tokens` that are `scored`, then the text's keys and values."""
        known, count = text[0].shape[1], len(tokens)
        inputs = {
            "tokens": np.array(tokens),
            "places": np.arange(known, known + count),
            "text_mask": np.triu(np.full((count, known + count), -np.inf, np.float32), known + 1),
            "scored": np.array(scored),
            **audio,
            **{f"text_{index}": part for index, part in enumerate(text)},
        }
        outputs: list[Floats] = self._decoder.run(None, inputs)
        return outputs


@cache
def _model(folder: Path) -> WhisperModel:
    model = WhisperModel(folder)
    release_memory()
    return model


class WhisperRecognizer:
    """One agent's use of a shared model. Its own names are given as the text that came before."""

    def __init__(self, choice: SpeechChoice) -> None:
        models, self._model = models_of(choice.language), _model(fetch_whisper(choice.language))
        if not self._model.tokens.knows(choice.language):
            raise CallstreamError(f"This Whisper doesn't know the language {choice.language!r}.")
        self._prompt = self._model.tokens.prompt(choice.language, _earlier_text(choice))
        self._inventions = models.inventions
        self._window = SpeechSettings.load().whisper_window_seconds

    def listen(self) -> LocalListener:
        return LocalListener(self._recognize)

    async def close(self) -> None:
        pass

    async def _recognize(self, pcm: bytes) -> Heard:
        seconds = len(pcm) / BYTES_PER_SECOND
        fitted = max(self._window, seconds + SILENCE_SECONDS)
        # The second is for a decoder that loops in the first.
        for window in (min(one, TRAINED_WINDOW_SECONDS) for one in (fitted, 2 * fitted)):
            # Two turns in the queue, so that the second is skipped if the caller has gone on.
            audio = await in_turn(QUEUE, partial(self._model.encode, pcm, window))
            decode = partial(self._model.decode, audio, seconds, self._prompt)
            if heard := await in_turn(QUEUE, decode):
                return NOTHING if self._is_invented(heard) else heard
        return NOTHING

    def _is_invented(self, heard: Heard) -> bool:
        known = any(re.search(phrase, heard.text, re.IGNORECASE) for phrase in self._inventions)
        return known or heard.confidence < LEAST_CONFIDENCE or not any(map(str.isalnum, heard.text))


def _earlier_text(choice: SpeechChoice) -> str:
    greeting = models_of(choice.language).whisper_prompt
    if not (greeting and choice.business):
        return ""
    # Too long a prompt loses its start, so the first terms come last.
    terms = f"{', '.join(reversed(choice.key_terms))}. " if choice.key_terms else ""
    return terms + greeting.replace("{name}", choice.business)
