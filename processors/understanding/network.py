"""A sentence encoder or a reranker, loaded. Any number of threads may run it at once."""

import numpy as np
from numpy.typing import NDArray

from processors.understanding.models import Model, model_folder
from processors.understanding.tokenizer import Tokenizer


class Network:
    def __init__(self, model: Model) -> None:
        # Commands that read no text are spared the import.
        from backbone.onnx_models.sessions import onnx_session, release_memory

        folder = model_folder(model)
        self.tokenizer = Tokenizer(folder / "tokenizer.json")
        self._session = onnx_session(folder / "model.onnx", 1)
        release_memory()

    def run(
        self, tokens: list[list[int]], types: list[list[int]] | None = None
    ) -> NDArray[np.float32]:
        """A row for each text. All have one length, and a lone sentence has no `types`."""
        ids = np.array(tokens, np.int64)
        kinds = np.array(types, np.int64) if types else np.zeros_like(ids)
        output: NDArray[np.float32] = self._session.run(None, {"tokens": ids, "types": kinds})[0]
        return output
