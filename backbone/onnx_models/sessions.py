"""Loading a model in ONNX Runtime, and keeping its memory small."""

import ctypes
from pathlib import Path

import onnxruntime

_LIBC, _M_ARENA_MAX = ctypes.CDLL(None), -8
_IS_GLIBC = hasattr(_LIBC, "gnu_get_libc_version")
if _IS_GLIBC:
    # One heap for all threads: glibc gives back only part of what is free in a thread's own.
    _LIBC.mallopt(_M_ARENA_MAX, 1)


def release_memory() -> None:
    """Give back what loading or running a model has freed. glibc would keep it."""
    if _IS_GLIBC:
        _LIBC.malloc_trim(0)


def onnx_session(model: Path, thread_count: int) -> onnxruntime.InferenceSession:
    return _session(model, _options(thread_count))


def save_mapped(model: Path, target: Path) -> None:
    """Save a model with its weights in a file of their own, packed as this processor needs them.

    ONNX Runtime maps that file, so the processes of a machine hold one copy between them. On
    another kind of processor it packs them again, in its own memory.
    """
    options = _options(1)
    # The level above this one would write nodes that only this kind of processor can run.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(target)
    for key, value in {
        "optimized_model_external_initializers_file_name": f"{target.stem}.weights",
        "optimized_model_external_initializers_min_size_in_bytes": "1024",
        "save_external_prepacked_constant_initializers": "1",
    }.items():
        options.add_session_config_entry(f"session.{key}", value)
    _session(model, options)


def _options(thread_count: int) -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count
    options.inter_op_num_threads = 1
    options.log_severity_level = 3
    # An arena would keep, for each model, all that its longest run ever needed.
    options.enable_cpu_mem_arena = False
    # Idle threads would otherwise spin, and take the cores from the next stage of the turn.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return options


def _session(model: Path, options: onnxruntime.SessionOptions) -> onnxruntime.InferenceSession:
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
