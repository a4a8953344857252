"""Cuts a Piper voice in two, so that its audio can be streamed.

The planner turns phonemes into frames, and the vocoder, which is most of the work, turns any run
of frames into sound.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.utils import Extractor

from backbone.onnx_models.sessions import save_mapped
from backbone.runtime.errors import CallstreamError

# Channels by frames. That is 95 s, far more than one piece of text can last.
_NOISE_SHAPE = (1, 192, 8192)


def convert(source: Path, target: Path) -> None:
    config = Path(f"{source}.json")
    voice = json.loads(config.read_text(encoding="utf-8"))
    model = onnx.load(source)
    cuts = [node.input[0] for node in model.graph.node if "dec.conv_pre.weight" in node.input]
    if not cuts or voice["num_speakers"] > 1 or voice.get("phoneme_type", "espeak") != "espeak":
        raise CallstreamError(f"{source.name} is not a one-speaker Piper voice on eSpeak phonemes.")
    _fix_noise(model.graph)
    frames = helper.make_tensor_value_info(cuts[0], onnx.TensorProto.FLOAT, [1, None, None])
    model.graph.value_info.append(frames)
    parts = Extractor(model)
    inputs = [given.name for given in model.graph.input]
    draft = target / "draft.onnx"
    for name, ends in {"planner": (inputs, cuts), "vocoder": (cuts, ["output"])}.items():
        onnx.save(parts.extract_model(*ends), draft)
        save_mapped(draft, target / f"{name}.onnx")
    draft.unlink()
    shutil.copyfile(config, target / "voice.json")


def _fix_noise(graph: onnx.GraphProto) -> None:
    """Draw the voice's variation from a fixed table, so that a text always sounds the same."""
    noise = np.random.default_rng(0).standard_normal(_NOISE_SHAPE, np.float32)
    graph.initializer.append(numpy_helper.from_array(noise, "noise_table"))
    graph.initializer.append(numpy_helper.from_array(np.zeros(3, np.int64), "noise_origin"))
    nodes = []
    for node in graph.node:
        if node.op_type == "RandomNormalLike":
            shape = f"{node.output[0]}_shape"
            nodes.append(helper.make_node("Shape", node.input, [shape]))
            nodes.append(
                helper.make_node("Slice", ["noise_table", "noise_origin", shape], node.output)
            )
        else:
            nodes.append(node)
    graph.ClearField("node")
    graph.node.extend(nodes)
