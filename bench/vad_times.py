"""Processor time to judge one window of every call: Silero in NumPy, and on stock ONNX Runtime.

python -m bench.vad_times
"""

import json
import statistics
import time
from collections.abc import Callable
from functools import partial

import numpy as np

from backbone.onnx_models.sessions import onnx_session
from media_gateway.speech.silero import CONTEXT_SAMPLES, FRESH_STATE, MODEL, WINDOW_SAMPLES, Silero

ROUNDS, RUNS = 15, 100


def microseconds(run: Callable[[], object]) -> float:
    began = time.thread_time()
    for _ in range(RUNS):
        run()
    return 1e6 * (time.thread_time() - began) / RUNS


def main() -> None:
    ours, stock = Silero(), onnx_session(MODEL, 1)
    for calls in (1, 10, 50, 200):
        shape = calls, CONTEXT_SAMPLES + WINDOW_SAMPLES
        samples = np.random.default_rng(0).normal(0, 3000, shape).astype(np.float32)
        states = np.array([FRESH_STATE] * calls)
        inputs = {
            "input": samples / 32768,
            "state": states.swapaxes(0, 1).copy(),
            "sr": np.array(8000),
        }
        runs = partial(ours.judge, samples, states), partial(stock.run, None, inputs)
        rounds = [[microseconds(run) for run in runs] for _ in range(ROUNDS)]
        numpy_us, onnx_us = (round(statistics.median(one)) for one in zip(*rounds, strict=True))
        print(json.dumps({"calls": calls, "numpy_us": numpy_us, "onnx_runtime_us": onnx_us}))


if __name__ == "__main__":
    main()
