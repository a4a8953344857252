"""BERT weights into CTranslate2's int8 format. Its own converter would need torch."""

from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import (
    Activation,
    EmbeddingsMerge,
    TransformerEncoderModelSpec,
    TransformerEncoderSpec,
)
from safetensors.numpy import load_file


def convert_bert(weights_file: Path, config: dict[str, Any], folder: Path) -> None:
    weights = load_file(weights_file)

    def dense(spec: Any, *names: str) -> None:
        spec.weight = np.concatenate([weights[f"{name}.weight"] for name in names])
        spec.bias = np.concatenate([weights[f"{name}.bias"] for name in names])

    def norm(spec: Any, name: str) -> None:
        spec.gamma = weights[f"{name}.LayerNorm.weight"]
        spec.beta = weights[f"{name}.LayerNorm.bias"]

    encoder = TransformerEncoderSpec(
        config["num_hidden_layers"],
        config["num_attention_heads"],
        pre_norm=False,
        activation=Activation.GELU,
        layernorm_embedding=True,
        embeddings_merge=EmbeddingsMerge.ADD,
    )
    encoder.scale_embeddings = False
    encoder.embeddings[0].weight = weights["embeddings.word_embeddings.weight"]
    # We encode one sentence at a time, so every token is of the first type.
    encoder.position_encodings.encodings = (
        weights["embeddings.position_embeddings.weight"]
        + weights["embeddings.token_type_embeddings.weight"][0]
    )
    norm(encoder.layernorm_embedding, "embeddings")
    for number, layer in enumerate(encoder.layer):
        name = f"encoder.layer.{number}"
        projections = (f"{name}.attention.self.{part}" for part in ("query", "key", "value"))
        dense(layer.self_attention.linear[0], *projections)
        dense(layer.self_attention.linear[1], f"{name}.attention.output.dense")
        norm(layer.self_attention.layer_norm, f"{name}.attention.output")
        dense(layer.ffn.linear_0, f"{name}.intermediate.dense")
        dense(layer.ffn.linear_1, f"{name}.output.dense")
        norm(layer.ffn.layer_norm, f"{name}.output")

    model = TransformerEncoderModelSpec(encoder)
    # The encoder is given token ids, so its vocabulary only has to be of the right size.
    model.register_vocabulary([str(token) for token in range(model.get_vocabulary_size())])
    model.config.unk_token = "0"
    model.config.layer_norm_epsilon = config["layer_norm_eps"]
    model.validate()
    model.optimize(quantization="int8")
    model.save(str(folder))
