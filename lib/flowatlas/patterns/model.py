"""A trained TRNet as plain data, and its file. Loading one runs no code from it, and needs no torch."""

import dataclasses
import functools
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from pyarrow import fs

from flowatlas import files, tables
from flowatlas.arrays import Array
from flowatlas.errors import UserError, require

FILE_NAME = "trnet.safetensors"
_SHIPPED = Path(__file__).with_name("models")
_DESCRIPTION = "description"  # JSON, stored as a tensor of bytes so that a model is one file

type Drawings = dict[str, list[list[list[float]]]]  # lines of (x, y), by class


@dataclass(frozen=True)
class Architecture:
    """The shape of both classifiers. The defaults are the paper's."""

    size: int  # D, the cells along a window's side
    filters: tuple[int, ...] = (32, 64)
    hidden: tuple[int, ...] = ()
    power: float = 1.0  # normalised counts are raised to it; below 1 it brings out quiet branches


@dataclass(frozen=True, eq=False)
class Model:
    """Weights, class names, the drawings behind the user's own classes, and a record of the training."""

    architecture: Architecture
    classes: tuple[str, ...]
    drawings: Drawings
    weights: dict[str, Array]
    record: dict[str, Any]

    def to_bytes(self) -> bytes:
        """The content of the model's file."""
        description = {
            "format_version": tables.FORMAT_VERSION,
            "architecture": dataclasses.asdict(self.architecture),
            "classes": self.classes,
            "drawings": self.drawings,
            "record": self.record,
        }
        text = np.frombuffer(json.dumps(description).encode(), np.uint8)
        return safetensors.numpy.save(self.weights | {_DESCRIPTION: text})

    @functools.cached_property
    def digest(self) -> str:
        """Tells one model from another, in reports and caches."""
        return hashlib.sha256(self.to_bytes()).hexdigest()[:16]


def load_model(name: str | Path) -> Model:
    """A built-in model by name, or the one in a folder or file."""
    shipped = {file.stem: file for file in sorted(_SHIPPED.glob("*.safetensors"))}
    path = files.absolute(shipped.get(str(name), name))
    if files.info(path).type == fs.FileType.Directory:
        path = f"{path}/{FILE_NAME}"
    require(
        files.exists(path),
        f"No model at {name}. Give a folder written by train-trnet, or one of {', '.join(shipped)}.",
    )
    try:
        weights = safetensors.numpy.load(files.read_bytes(path))
        description = json.loads(weights.pop(_DESCRIPTION).tobytes())
    except safetensors.SafetensorError, KeyError, ValueError:
        raise UserError(f"{path} is not a TRNet model, or is damaged.") from None
    tables.check_version(description, path)
    shape: dict[str, Any] = {
        key: tuple(v) if isinstance(v, list) else v for key, v in description["architecture"].items()
    }
    return Model(
        Architecture(**shape),
        tuple(description["classes"]),
        description["drawings"],
        weights,
        description["record"],
    )
