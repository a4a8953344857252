"""Turns NVIDIA's Parakeet TDT weights into three int8 ONNX graphs, with NumPy in place of torch.

The encoder, a FastConformer, turns a spectrogram into a frame for each 80 ms. The predictor, an
LSTM, sums up the tokens so far. The joint scores the next token, and how many frames it lasts.
"""

import json
import shutil
from pathlib import Path

import numpy as np
from onnx import TensorProto

from backbone.onnx_models.checkpoint import Weights
from backbone.onnx_models.graph import Graph
from backbone.runtime.errors import CallstreamError
from media_gateway.speech.mel import Floats
from media_gateway.speech.parakeet import MOST_FRAMES

SOURCE_FILES = ("config.json", "tokenizer.json", "model.safetensors")
_BATCH_NORM_EPSILON = 1e-5


def convert(source: Path, target: Path) -> None:
    config = json.loads((source / "config.json").read_text())
    shape = config.get("encoder_config", {})
    extras = any(shape.get(key) for key in ("attention_bias", "convolution_bias", "scale_input"))
    if config.get("model_type") != "parakeet_tdt" or extras or shape["subsampling_factor"] != 8:
        raise CallstreamError(f"{source} is not built like nvidia/parakeet-tdt-0.6b-v3.")
    weights = Weights(source / "model.safetensors")
    encoder = _Encoder(Graph(target / "encoder.onnx"), shape["num_attention_heads"])
    encoder.write(weights, shape["num_hidden_layers"])
    _write_predictor(Graph(target / "predictor.onnx"), weights, config["num_decoder_layers"])
    _write_joint(Graph(target / "joint.onnx"), weights / "joint.head")
    for name in ("config.json", "tokenizer.json"):
        shutil.copyfile(source / name, target / name)


class _Encoder:
    """Values are frames by channels. `ParakeetModel.encode` makes the inputs that are indices."""

    def __init__(self, graph: Graph, heads: int) -> None:
        self._graph, self._op, self._heads = graph, graph.op, heads
        for indices in ("distances", "pairs", "taps"):
            graph.input(indices, TensorProto.INT64)

    def write(self, weights: Weights, layers: int) -> None:
        frames = self._subsample(self._graph.input("features"), weights / "encoder.subsampling")
        for index in range(layers):
            layer = weights / f"encoder.layers.{index}"
            for block, name, norm in (
                (self._feed_forward, "feed_forward1", "norm_feed_forward1"),
                (self._attend, "self_attn", "norm_self_att"),
                (self._convolve, "conv", "norm_conv"),
                (self._feed_forward, "feed_forward2", "norm_feed_forward2"),
            ):
                change = block(self._graph.norm(frames, layer / norm), layer / name)
                frames = self._op("Add", frames, change)
            frames = self._graph.norm(frames, layer / "norm_out")
        projector = weights / "encoder_projector"
        self._graph.save(frames=self._graph.linear(frames, projector.weight, projector.bias))

    def _subsample(self, features: str, weights: Weights) -> str:
        def conv(image: str, index: int, stride: int, depthwise: bool = False) -> str:
            layer = weights / f"layers.{index}"
            kernel = layer.weight
            shape = {"strides": [stride] * 2, "pads": [kernel.shape[-1] // 2] * 4}
            group = len(kernel) if depthwise else 1
            return self._op("Conv", image, kernel, layer.bias, group=group, **shape)

        image = self._op("Relu", conv(features, 0, 2))
        for index in (2, 5):
            image = self._op("Relu", conv(conv(image, index, 2, depthwise=True), index + 1, 1))
        rows = self._op("Flatten", self._op("Transpose", image, perm=[0, 2, 1, 3]), axis=2)
        return self._graph.linear(rows, (weights / "linear").weight, (weights / "linear").bias)

    def _silu(self, frames: str) -> str:
        return self._op("Mul", frames, self._op("Sigmoid", frames))

    def _feed_forward(self, frames: str, weights: Weights) -> str:
        """A conformer has two, and each counts half."""
        wide = self._silu(self._graph.linear(frames, weights["linear1.weight"]))
        return self._graph.linear(wide, weights["linear2.weight"] * np.float32(0.5))

    def _attend(self, frames: str, weights: Weights) -> str:
        graph, op = self._graph, self._op
        fused = np.concatenate([weights[f"{part}_proj.weight"] for part in "qkv"])
        size = fused.shape[1] // self._heads
        by_head = graph.reshape(graph.linear(frames, fused), -1, 3 * self._heads, size)
        query, key, value = graph.split(op("Transpose", by_head, perm=[1, 0, 2]), 3, axis=0)

        def scores(bias: str, keys: str, order: list[int]) -> str:
            biased = op("Add", query, weights[bias][:, None])
            return op("MatMul", biased, op("Transpose", keys, perm=order))

        table = _sinusoids(fused.shape[1]) @ weights["relative_k_proj.weight"].T
        distance_keys = op("Gather", table.reshape(-1, self._heads, size), "distances")
        by_place = op("GatherElements", scores("bias_v", distance_keys, [1, 2, 0]), "pairs", axis=2)
        total = op("Add", scores("bias_u", key, [0, 2, 1]), by_place)
        shares = op("Softmax", op("Mul", total, np.array(size**-0.5, np.float32)))
        mixed = op("Transpose", op("MatMul", shares, value), perm=[1, 0, 2])
        return graph.linear(op("Flatten", mixed), weights["o_proj.weight"])

    def _convolve(self, frames: str, weights: Weights) -> str:
        graph, op, norm = self._graph, self._op, weights / "norm"
        value, gate = graph.split(
            graph.linear(frames, weights["pointwise_conv1.weight"][..., 0]), 2
        )
        gain = norm.weight / np.sqrt(norm["running_var"] + _BATCH_NORM_EPSILON)
        kernel = weights["depthwise_conv.weight"][:, 0].T * gain
        edge = len(kernel) // 2
        padded = op("Pad", op("Mul", value, op("Sigmoid", gate)), np.array([edge, 0, edge, 0]))
        # Conv would make a matrix product of each channel, and need the frames transposed.
        products = op("Mul", op("Gather", padded, "taps"), kernel)
        summed = op("ReduceSum", products, np.array([1]), keepdims=0)
        normal = op("Add", summed, norm.bias - norm["running_mean"] * gain)
        return graph.linear(self._silu(normal), weights["pointwise_conv2.weight"][..., 0])


def _sinusoids(width: int) -> Floats:
    angles = np.outer(
        np.arange(-MOST_FRAMES, MOST_FRAMES), 1e4 ** -(np.arange(0, width, 2) / width)
    )
    return np.stack([np.sin(angles), np.cos(angles)], -1).reshape(-1, width).astype(np.float32)


def _write_predictor(graph: Graph, weights: Weights, layers: int) -> None:
    op, decoder = graph.op, weights / "decoder"
    below = op("Gather", decoder["embedding.weight"], graph.input("token", TensorProto.INT64))
    before, after = graph.split(graph.input("state"), 2 * layers, axis=0), []
    for index in range(layers):
        hidden, cell = before[2 * index : 2 * index + 2]
        parts = [
            graph.linear(rows, *(decoder[f"lstm.{x}_{side}_l{index}"] for x in ("weight", "bias")))
            for rows, side in ((below, "ih"), (hidden, "hh"))
        ]
        input_gate, forget_gate, candidate, output_gate = graph.split(op("Add", *parts), 4)
        added = op("Mul", op("Sigmoid", input_gate), op("Tanh", candidate))
        cell = op("Add", op("Mul", op("Sigmoid", forget_gate), cell), added)
        below = op("Mul", op("Sigmoid", output_gate), op("Tanh", cell))
        after += [below, cell]
    projector = decoder / "decoder_projector"
    prediction = graph.linear(below, projector.weight, projector.bias)
    graph.save(prediction=prediction, next_state=op("Concat", *after, axis=0))


def _write_joint(graph: Graph, head: Weights) -> None:
    both = graph.op("Relu", graph.op("Add", graph.input("frame"), graph.input("prediction")))
    graph.save(scores=graph.linear(both, head.weight, head.bias))
