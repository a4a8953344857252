"""Telephone audio as the log-mel spectrogram that Whisper was trained on."""

from functools import cache

import numpy as np
import soxr
from numpy.typing import NDArray

from media_gateway.speech.protocols import SAMPLE_RATE

MODEL_RATE = 16_000
FFT_SIZE = 400
HOP = 160
FRAMES_PER_SECOND = MODEL_RATE // HOP


def log_mel(samples: NDArray[np.float32], frames: int, bands: int) -> NDArray[np.float32]:
    """A `bands` by `frames` spectrogram of `samples`, with silence after them."""
    audio = soxr.resample(samples, SAMPLE_RATE, MODEL_RATE)
    padded = np.pad(audio, (FFT_SIZE // 2, FFT_SIZE))
    windows = np.lib.stride_tricks.sliding_window_view(padded, FFT_SIZE)[::HOP][:frames]
    taper = np.hanning(FFT_SIZE + 1)[:-1].astype(np.float32)
    power = np.abs(np.fft.rfft(windows * taper)) ** 2
    mel = np.zeros((bands, frames), np.float32)
    # Not `@`: that wakes a pool of BLAS threads, which then spin on the cores that Whisper needs.
    mel[:, : len(power)] = np.einsum("bf,tf->bt", _filters(bands), power)
    level = np.log10(np.maximum(mel, 1e-10))
    scaled: NDArray[np.float32] = (np.maximum(level, level.max() - 8) + 4) / 4
    return scaled


@cache
def _filters(bands: int) -> NDArray[np.float32]:
    """Triangles of equal area on Slaney's mel scale: linear up to 1 kHz, logarithmic above."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(MODEL_RATE / 2 / 1000) / step, bands + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp((mels - 15) * step))[:, None]
    low, centre, high = edges[:-2], edges[1:-1], edges[2:]
    hertz = np.fft.rfftfreq(FFT_SIZE, 1 / MODEL_RATE)
    triangles = np.minimum((hertz - low) / (centre - low), (high - hertz) / (high - centre))
    return np.asarray(np.maximum(triangles, 0) * 2 / (high - low), np.float32)
