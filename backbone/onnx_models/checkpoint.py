"""A model's published weights, read from safetensors one tensor at a time."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open


@dataclass(frozen=True)
class Weights:
    """The tensors under one dotted name. `weights / "fc1"` goes a level down."""

    file: Path
    prefix: str = ""

    def __truediv__(self, part: str) -> "Weights":
        return Weights(self.file, f"{self.prefix}{part}.")

    def __getitem__(self, name: str) -> NDArray[np.float32]:
        with safe_open(self.file, "numpy") as tensors:
            return np.asarray(tensors.get_tensor(self.prefix + name), np.float32)

    @property
    def weight(self) -> NDArray[np.float32]:
        return self["weight"]

    @property
    def bias(self) -> NDArray[np.float32]:
        """Zeros for a layer that has none."""
        with safe_open(self.file, "numpy") as tensors:
            names = tensors.keys()
        has_bias = f"{self.prefix}bias" in names
        return self["bias"] if has_bias else np.zeros(len(self.weight), np.float32)
