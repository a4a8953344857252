"""BERT-like weights as an int8 ONNX graph, with NumPy in place of torch.

The graph takes `tokens` and their `types`, a row for each text. A sentence encoder's `output` is
each token's state, and a cross-encoder's is each text's score.
"""

from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto

from backbone.onnx_models.checkpoint import Weights
from backbone.onnx_models.graph import Graph

_MICROSOFT = "com.microsoft"


def convert_bert(weights_file: Path, config: dict[str, Any], target: Path) -> None:
    bert, top = _Bert(Graph(target), config), Weights(weights_file)
    if config["architectures"][0].endswith("ForSequenceClassification"):
        bert.write_cross_encoder(top)
    else:
        bert.write_sentence_encoder(top)


class _Bert:
    """Rows are texts by places by channels."""

    def __init__(self, graph: Graph, config: dict[str, Any]) -> None:
        self._graph, self._op, self._config = graph, graph.op, config
        self._kind = "roberta" if "roberta" in config["model_type"] else config["model_type"]

    def write_sentence_encoder(self, weights: Weights) -> None:
        rows = self._embed(weights / "embeddings")
        for number in range(self._config["num_hidden_layers"]):
            rows = self._layer(rows, weights / f"encoder.layer.{number}")
        self._graph.save(output=rows)

    def write_cross_encoder(self, top: Weights) -> None:
        op, weights, layers = self._op, top / self._kind, self._config["num_hidden_layers"]
        rows = self._embed(weights / "embeddings")
        for number in range(layers):
            last = number == layers - 1
            rows = self._layer(rows, weights / f"encoder.layer.{number}", only_first=last)
        dense, out = top / "classifier.dense", top / "classifier.out_proj"
        if self._kind == "bert":
            dense, out = weights / "pooler.dense", top / "classifier"
        rows = op("Gemm", op("Flatten", rows), dense.weight, dense.bias, transB=1)
        rows = op("Gelu", rows, domain=_MICROSOFT) if self._kind == "electra" else op("Tanh", rows)
        self._graph.save(output=op("Gemm", rows, out.weight, out.bias, transB=1))

    def _embed(self, weights: Weights) -> str:
        graph, op = self._graph, self._op
        tokens, types = (graph.input(name, TensorProto.INT64) for name in ("tokens", "types"))
        # RoBERTa counts positions from the one after its padding token's.
        first = self._config["pad_token_id"] + 1 if self._kind == "roberta" else 0
        length = op("Shape", tokens, start=1)
        places = op("Slice", weights["position_embeddings.weight"][first:], np.array([0]), length)
        rest = op("Add", op("Gather", weights["token_type_embeddings.weight"], types), places)
        words = graph.look_up(weights["word_embeddings.weight"], tokens)
        return self._add_and_norm(words, rest, weights / "LayerNorm")

    def _layer(self, rows: str, weights: Weights, *, only_first: bool = False) -> str:
        """With `only_first`, the other places are attended to and then left behind."""
        graph, op = self._graph, self._op
        parts = [weights / f"attention.self.{part}" for part in ("query", "key", "value")]
        fused = graph.linear(rows, np.concatenate([part.weight for part in parts]))
        mixed = op(
            "MultiHeadAttention",
            *graph.split(fused, len(parts)),
            np.concatenate([part.bias for part in parts]),
            num_heads=self._config["num_attention_heads"],
            domain=_MICROSOFT,
        )
        if only_first:
            rows, mixed = (op("Gather", each, np.array([0]), axis=1) for each in (rows, mixed))
        rows = self._output(mixed, rows, weights / "attention.output")
        widen = weights / "intermediate.dense"
        wide = op("BiasGelu", graph.linear(rows, widen.weight), widen.bias, domain=_MICROSOFT)
        return self._output(wide, rows, weights / "output")

    def _output(self, rows: str, residual: str, weights: Weights) -> str:
        dense = weights / "dense"
        product = self._graph.linear(rows, dense.weight, dense.bias)
        return self._add_and_norm(product, residual, weights / "LayerNorm")

    def _add_and_norm(self, rows: str, others: str, norm: Weights) -> str:
        """On a sentence's few rows, these two are quicker than SkipLayerNormalization."""
        return self._graph.norm(self._op("Add", rows, others), norm, self._config["layer_norm_eps"])
