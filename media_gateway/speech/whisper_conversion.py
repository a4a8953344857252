"""Turns OpenAI's Whisper weights into an int8 CTranslate2 model, with NumPy in place of torch."""

import json
import re
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import WhisperSpec
from numpy.typing import NDArray
from safetensors.numpy import load_file
from tokenizers import CompiledTokenizer, Tokenizer

SOURCE_FILES = ("config.json", "generation_config.json", "tokenizer.json", "model.safetensors")

# The commonest tokens stay whatever their alphabet, so that a foreign name can still be spelt.
COMMON_TOKENS = 3000


def convert(source: Path, target: Path, alphabet: str) -> None:
    """Write the model for one language, whose letters match the character class `alphabet`.

    Tokens of other alphabets are left out. Scoring the vocabulary is half the cost of each
    decoding step, and a model that can't write another script can't stray into one.
    """
    config = json.loads((source / "config.json").read_text())
    generation = json.loads((source / "generation_config.json").read_text())
    tokenizer = Tokenizer.from_file(str(source / "tokenizer.json")).compile()
    kept = _tokens_to_keep(tokenizer, alphabet)
    new_ids = {old: new for new, old in enumerate(kept)}

    def renumbered(ids: list[int]) -> list[int]:
        return [new_ids[old] for old in ids if old in new_ids]

    spec = WhisperSpec(
        config["encoder_layers"],
        config["encoder_attention_heads"],
        config["decoder_layers"],
        config["decoder_attention_heads"],
    )
    weights = _Weights(load_file(source / "model.safetensors"), "model")
    _fill_encoder(spec.encoder, weights / "encoder")
    _fill_decoder(spec.decoder, weights / "decoder", kept)
    spec.register_vocabulary([tokenizer.id_to_token(old) for old in kept])
    spec.config.suppress_ids = renumbered(generation["suppress_tokens"])
    spec.config.suppress_ids_begin = renumbered(generation["begin_suppress_tokens"])
    spec.config.lang_ids = renumbered(sorted(generation["lang_to_id"].values()))
    spec.validate()
    spec.optimize(quantization="int8")
    spec.save(str(target))
    shutil.copyfile(source / "tokenizer.json", target / "tokenizer.json")
    shutil.copyfile(source / "config.json", target / "source.json")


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


class _Weights:
    """The tensors under one dotted name. `weights / "fc1"` goes a level down."""

    def __init__(self, tensors: dict[str, NDArray[Any]], name: str) -> None:
        self._tensors = tensors
        self._name = name

    def __truediv__(self, part: str) -> "_Weights":
        return _Weights(self._tensors, f"{self._name}.{part}")

    @property
    def weight(self) -> NDArray[np.float32]:
        return self._tensors[f"{self._name}.weight"].astype(np.float32)

    @property
    def bias(self) -> NDArray[np.float32]:
        # Whisper's key projections have no bias.
        bias = self._tensors.get(f"{self._name}.bias", np.zeros(len(self.weight)))
        return bias.astype(np.float32)


def _fill_encoder(spec: Any, weights: _Weights) -> None:
    _fill_linear(spec.conv1, weights / "conv1")
    _fill_linear(spec.conv2, weights / "conv2")
    _fill_stack(spec, weights)


def _fill_decoder(spec: Any, weights: _Weights, kept: list[int]) -> None:
    spec.embeddings.weight = (weights / "embed_tokens").weight[kept]
    spec.projection.weight = spec.embeddings.weight.copy()
    _fill_stack(spec, weights)
    for index, layer in enumerate(spec.layer):
        source = weights / f"layers.{index}"
        heads = source / "encoder_attn"
        _fill_linear(layer.attention.linear[0], heads / "q_proj")
        _fill_linear(layer.attention.linear[1], heads / "k_proj", heads / "v_proj")
        _fill_linear(layer.attention.linear[2], heads / "out_proj")
        _fill_norm(layer.attention.layer_norm, source / "encoder_attn_layer_norm")


def _fill_stack(spec: Any, weights: _Weights) -> None:
    """What the encoder and the decoder have in common."""
    spec.position_encodings.encodings = (weights / "embed_positions").weight
    _fill_norm(spec.layer_norm, weights / "layer_norm")
    for index, layer in enumerate(spec.layer):
        source = weights / f"layers.{index}"
        heads = source / "self_attn"
        _fill_linear(layer.self_attention.linear[0], *(heads / f"{x}_proj" for x in "qkv"))
        _fill_linear(layer.self_attention.linear[1], heads / "out_proj")
        _fill_norm(layer.self_attention.layer_norm, source / "self_attn_layer_norm")
        _fill_linear(layer.ffn.linear_0, source / "fc1")
        _fill_linear(layer.ffn.linear_1, source / "fc2")
        _fill_norm(layer.ffn.layer_norm, source / "final_layer_norm")


def _fill_linear(spec: Any, *fused: _Weights) -> None:
    spec.weight = np.concatenate([part.weight for part in fused])
    spec.bias = np.concatenate([part.bias for part in fused])


def _fill_norm(spec: Any, weights: _Weights) -> None:
    spec.gamma, spec.beta = weights.weight, weights.bias
