"""Turns OpenAI's Whisper weights into two int8 ONNX graphs, with NumPy in place of torch.

The encoder turns a spectrogram into the keys and values that the decoder attends to. The decoder
takes further tokens, with the keys and values of those before, and scores the next.
"""

import json
import re
import shutil
from pathlib import Path

import numpy as np
from onnx import TensorProto
from tokenizers import CompiledTokenizer, Tokenizer

from backbone.onnx_models.checkpoint import Weights
from backbone.onnx_models.graph import Graph
from backbone.onnx_models.sessions import onnx_session
from media_gateway.speech.inference import threads
from media_gateway.speech.mel import FRAMES_PER_SECOND, Floats, log_mel
from media_gateway.speech.whisper import SILENCE_STEP, TRAINED_WINDOW_SECONDS

SOURCE_FILES = ("config.json", "generation_config.json", "tokenizer.json", "model.safetensors")

# The commonest tokens stay whatever their alphabet, so that a foreign name can still be spelt.
COMMON_TOKENS = 3000
# The models for English alone have one fewer. OpenAI's own code tells them apart by this.
MULTILINGUAL_TOKENS = 51865


def convert(source: Path, target: Path, alphabet: str) -> None:
    """Write the model for one language, whose letters match the character class `alphabet`.

    Tokens of other alphabets are left out. Scoring the vocabulary is half the cost of each
    decoding step, and a model that can't write another script can't stray into one.
    """
    config = json.loads((source / "config.json").read_text())
    tokenizer = Tokenizer.from_file(str(source / "tokenizer.json")).compile()
    kept = _tokens_to_keep(tokenizer, alphabet)
    weights, layers = Weights(source / "model.safetensors") / "model", config["decoder_layers"]
    encoder = _Transformer(Graph(target / "encoder.onnx"), config["encoder_attention_heads"])
    encoder.write_encoder(weights, config["encoder_layers"], layers)
    decoder = _Transformer(Graph(target / "decoder.onnx"), config["decoder_attention_heads"])
    decoder.write_decoder(weights / "decoder", layers, kept)
    _write_vocabulary(source, target, tokenizer, kept)
    _write_silence(target, config["num_mel_bins"])
    shutil.copyfile(source / "config.json", target / "config.json")


def _write_vocabulary(
    source: Path, target: Path, tokenizer: CompiledTokenizer, kept: list[int]
) -> None:
    suppressed = json.loads((source / "generation_config.json").read_text())["suppress_tokens"]
    # A tokenizer's file spells each byte that can't be printed with a letter from 256 up.
    unprintable = [*range(33), *range(127, 161), 173]
    as_bytes = dict(enumerate(unprintable, 256))
    vocabulary = {
        "pieces": [(tokenizer.id_to_token(token) or "").translate(as_bytes) for token in kept],
        "suppressed": np.flatnonzero(np.isin(kept, suppressed)).tolist(),
        "multilingual": tokenizer.get_vocab_size() >= MULTILINGUAL_TOKENS,
    }
    (target / "vocabulary.json").write_text(json.dumps(vocabulary))


def _write_silence(target: Path, bands: int) -> None:
    """A sample of what the decoder would see of a whole window of silence."""
    frames = TRAINED_WINDOW_SECONDS * FRAMES_PER_SECOND
    features = log_mel(np.zeros(frames, np.float32), frames, bands)
    encoder = onnx_session(target / "encoder.onnx", threads())
    audio = encoder.run(None, {"features": features, "places": np.arange(frames // 2)})
    np.save(target / "silence.npy", np.stack([part[:, ::SILENCE_STEP] for part in audio]))


def _tokens_to_keep(tokenizer: CompiledTokenizer, alphabet: str) -> list[int]:
    foreign_letter = re.compile(rf"(?![{alphabet}])[^\W\d_]", re.IGNORECASE)
    first_special = tokenizer.token_to_id("<|endoftext|>")
    assert first_special is not None
    return [
        token
        for token in range(tokenizer.get_vocab_size())
        if not COMMON_TOKENS <= token < first_special
        or not foreign_letter.search(tokenizer.decode([token]))
    ]


def _flat_kernel(conv: Weights) -> Floats:
    kernel = conv.weight
    return kernel.transpose(0, 2, 1).reshape(len(kernel), -1)


class _Transformer:
    """Rows are places by channels. Keys and values are heads by places by a head's channels."""

    def __init__(self, graph: Graph, heads: int) -> None:
        self._graph, self._op, self._heads = graph, graph.op, heads

    def write_encoder(self, weights: Weights, layers: int, decoder_layers: int) -> None:
        graph, op, encoder = self._graph, self._op, weights / "encoder"
        first, second = encoder / "conv1", encoder / "conv2"
        # As matrix products, the two convolutions take a third of the time that Conv does.
        frames = self._with_neighbours(op("Transpose", graph.input("features")), stride=1)
        frames = self._gelu(op("Add", op("MatMul", frames, _flat_kernel(first).T), first.bias))
        rows = graph.linear(self._with_neighbours(frames, 2), _flat_kernel(second), second.bias)
        rows = self._placed(self._gelu(rows), encoder)
        for index in range(layers):
            layer = encoder / f"layers.{index}"
            normal = graph.norm(rows, layer / "self_attn_layer_norm")
            parts = self._project(normal, layer / "self_attn", "qkv")
            rows = op("Add", rows, self._attend(layer / "self_attn", *parts))
            rows = op("Add", rows, self._feed_forward(rows, layer))
        rows = graph.norm(rows, encoder / "layer_norm")
        outputs: dict[str, str] = {}
        for index in range(decoder_layers):
            parts = self._project(rows, weights / f"decoder.layers.{index}.encoder_attn", "kv")
            outputs |= {f"audio_{2 * index + side}": part for side, part in enumerate(parts)}
        graph.save(**outputs)

    def write_decoder(self, weights: Weights, layers: int, kept: list[int]) -> None:
        graph, op, table = self._graph, self._op, weights["embed_tokens.weight"][kept]
        rows = self._placed(graph.look_up(table, graph.input("tokens", TensorProto.INT64)), weights)
        text_mask, audio_mask = graph.input("text_mask"), graph.input("audio_mask")
        texts: dict[str, str] = {}
        for index in range(layers):
            layer, sides = weights / f"layers.{index}", (2 * index, 2 * index + 1)
            normal = graph.norm(rows, layer / "self_attn_layer_norm")
            query, *new = self._project(normal, layer / "self_attn", "qkv")
            key, value = (
                op("Concat", graph.input(f"text_{side}"), part, axis=1)
                for side, part in zip(sides, new, strict=True)
            )
            texts |= {f"next_text_{sides[0]}": key, f"next_text_{sides[1]}": value}
            rows = op("Add", rows, self._attend(layer / "self_attn", query, key, value, text_mask))

            normal = graph.norm(rows, layer / "encoder_attn_layer_norm")
            [query] = self._project(normal, layer / "encoder_attn", "q")
            key, value = (graph.input(f"audio_{side}") for side in sides)
            heard = self._attend(layer / "encoder_attn", query, key, value, audio_mask)
            rows = op("Add", rows, heard)
            rows = op("Add", rows, self._feed_forward(rows, layer))
        scored = op("Gather", rows, graph.input("scored", TensorProto.INT64))
        scores = graph.linear(graph.norm(scored, weights / "layer_norm"), table)
        graph.save(scores=scores, **texts)

    def _with_neighbours(self, rows: str, stride: int) -> str:
        """Every `stride`th row, between the one before it and the one after."""
        padded = self._op("Pad", rows, np.array([1, 0, 1, 0]))
        spans = (0, -2), (1, -1), (2, np.iinfo(np.int64).max)
        parts = [
            self._op("Slice", padded, *np.array([*span, 0, stride])[:, None]) for span in spans
        ]
        return self._op("Concat", *parts, axis=1)

    def _placed(self, rows: str, weights: Weights) -> str:
        places = self._graph.input("places", TensorProto.INT64)
        return self._op("Add", rows, self._op("Gather", weights["embed_positions.weight"], places))

    def _project(self, rows: str, weights: Weights, parts: str) -> list[str]:
        """Any of the queries, keys and values, in one product."""
        layers = [weights / f"{part}_proj" for part in parts]
        weight = np.concatenate([layer.weight for layer in layers])
        bias = np.concatenate([layer.bias for layer in layers])
        size = weight.shape[1] // self._heads
        if parts[0] == "q":
            weight[: weight.shape[1]] *= size**-0.5
            bias[: weight.shape[1]] *= size**-0.5
        fused = self._graph.linear(rows, weight, bias)
        by_head = self._graph.reshape(fused, -1, len(parts) * self._heads, size)
        return self._graph.split(self._op("Transpose", by_head, perm=[1, 0, 2]), len(parts), axis=0)

    def _attend(self, weights: Weights, query: str, key: str, value: str, mask: str = "") -> str:
        op, out = self._op, weights / "out_proj"
        scores = op("FusedMatMul", query, key, transB=1, domain="com.microsoft")
        shares = op("Softmax", op("Add", scores, mask) if mask else scores)
        mixed = op("Transpose", op("MatMul", shares, value), perm=[1, 0, 2])
        return self._graph.linear(op("Flatten", mixed), out.weight, out.bias)

    def _feed_forward(self, rows: str, layer: Weights) -> str:
        graph, first, second = self._graph, layer / "fc1", layer / "fc2"
        wide = graph.linear(graph.norm(rows, layer / "final_layer_norm"), first.weight, first.bias)
        return graph.linear(self._gelu(wide), second.weight, second.bias)

    def _gelu(self, rows: str) -> str:
        return self._op("Gelu", rows, domain="com.microsoft")
