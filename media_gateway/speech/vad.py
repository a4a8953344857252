"""Speech detection with Silero: one model run serves a window of every call."""

from dataclasses import dataclass

import numpy as np

from media_gateway.speech.fetch import fetch_silero
from media_gateway.speech.inference import onnx_session
from media_gateway.speech.protocols import SAMPLE_RATE

WINDOW_SAMPLES = 256
WINDOW_BYTES = 2 * WINDOW_SAMPLES
WINDOW_SECONDS = WINDOW_SAMPLES / SAMPLE_RATE

# The model sees the end of the window before, too.
_CONTEXT_BYTES = 2 * 32
_STATE_SIZE = 128
# A-law has no zero: its silence decodes to 8 or -8.
_SILENT_PEAK = 8
_FRESH_STATE = np.zeros((2, _STATE_SIZE), np.float32)


class Track:
    """One call's audio and the model's memory of it. It needs no closing."""

    def __init__(self, ready: "dict[Track, None]") -> None:
        self._ready = ready
        self._audio = bytearray(_CONTEXT_BYTES)
        self.state = _FRESH_STATE

    def feed(self, pcm: bytes) -> None:
        self._audio += pcm
        self._queue_if_full()

    def take(self) -> bytes:
        """The next window, after its context."""
        window = bytes(self._audio[: _CONTEXT_BYTES + WINDOW_BYTES])
        del self._audio[:WINDOW_BYTES]
        self._queue_if_full()
        return window

    def _queue_if_full(self) -> None:
        if len(self._audio) >= _CONTEXT_BYTES + WINDOW_BYTES:
            self._ready[self] = None


@dataclass(slots=True)
class Window:
    track: Track
    pcm: bytes
    probability: float


class SpeechDetector:
    def __init__(self) -> None:
        self._model = onnx_session(fetch_silero(), thread_count=1)
        self._rate = np.array(SAMPLE_RATE, np.int64)
        self._ready: dict[Track, None] = {}

    def track(self) -> Track:
        return Track(self._ready)

    def run(self) -> list[Window]:
        """Judge every whole window fed since the last run, in order for each track."""
        windows: list[Window] = []
        while self._ready:
            tracks = list(self._ready)
            self._ready.clear()
            windows += self._judge(tracks, [track.take() for track in tracks])
        return windows

    def _judge(self, tracks: list[Track], audio: list[bytes]) -> list[Window]:
        windows = [Window(t, pcm[_CONTEXT_BYTES:], 0) for t, pcm in zip(tracks, audio, strict=True)]
        samples = np.frombuffer(b"".join(audio), "<i2").reshape(len(tracks), -1).astype(np.float32)
        sounding = np.abs(samples).max(axis=1) > _SILENT_PEAK
        judged = []
        for window, sounds in zip(windows, sounding.tolist(), strict=True):
            if sounds:
                judged.append(window)
            else:
                window.track.state = _FRESH_STATE
        if judged:
            states = np.array([window.track.state for window in judged]).swapaxes(0, 1)
            inputs = {"input": samples[sounding] / 32768, "state": states, "sr": self._rate}
            speech, states = self._model.run(None, inputs)
            for row, probability in enumerate(speech[:, 0].tolist()):
                judged[row].probability = probability
                judged[row].track.state = states[:, row]
        return windows
