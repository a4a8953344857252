"""The sentence encoders and rerankers: downloaded once, checked, and converted to ONNX."""

import hashlib
import json
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from backbone.downloads.cache import once
from backbone.runtime.errors import CallstreamError
from backbone.runtime.paths import cache_dir


@dataclass(frozen=True, slots=True)
class Model:
    repository: str
    revision: str
    weights_sha256: str

    @property
    def name(self) -> str:
        """Of all that is cached for it. Another conversion gives slightly other vectors."""
        return f"{self.repository.partition('/')[2]}-{self.revision[:8]}-onnx"


ENGLISH = Model(
    "sentence-transformers/all-MiniLM-L12-v2",
    "a50ef00143b4d5391434df20ae11632588ac25be",
    "d2d541e5f101695ae495eacd867a8d025ecfe8f9674fb23aa6cf93cdb60a5542",
)
MULTILINGUAL = Model(
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b",
)
LARGE = Model(
    "sentence-transformers/paraphrase-multilingual-mpnet-base-v2",
    "4328cf26390c98c5e3c738b4460a05b95f4911f5",
    "b5722100700c48b74c9c199c5f39ff9493c94d1497f719e791d4bc3861d7714a",
)
"""Slower, and far better at Russian and at indirect words."""
MODELS = {"english": ENGLISH, "multilingual": MULTILINGUAL}
RERANKERS = {
    ENGLISH: Model(
        "cross-encoder/qnli-electra-base",
        "c7dea87c98b2269a935686c31336e97e837cbbeb",
        "40ad4b33060068ccbcf22706e43a50df4d4f3e669b676a1caab51de0a15c0085",
    ),
    MULTILINGUAL: Model(
        "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1",
        "1427fd652930e4ba29e8149678df786c240d8825",
        "5daeca2481a76b5976a2bdc32f0a78532b6716da4f8cd3ff59460ef8d2f359b4",
    ),
}
"""The cross-encoder that goes with each sentence encoder."""


def model_folder(model: Model) -> Path:
    return once(cache_dir() / "encoders" / model.name, lambda folder: _build(model, folder))


def _build(model: Model, folder: Path) -> None:
    from processors.understanding.bert import convert_bert

    print(f"Fetching {model.repository} (once)", file=sys.stderr, flush=True)
    weights = _download(model, "model.safetensors")
    with weights.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != model.weights_sha256:
            raise CallstreamError(f"{weights} has the wrong checksum. Delete it and try again.")
    config = json.loads(_download(model, "config.json").read_bytes())
    convert_bert(weights, config, folder / "model.onnx")
    shutil.copyfile(_download(model, "tokenizer.json"), folder / "tokenizer.json")


def _download(model: Model, name: str) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(model.repository, name, revision=model.revision))
    except Exception as error:  # The hub lets its HTTP library's own errors through.
        raise CallstreamError(f"Can't download {name} of {model.repository}: {error}") from error
