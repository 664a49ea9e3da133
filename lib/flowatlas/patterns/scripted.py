"""TRNet as TorchScript, on arrays. Every call to `torch.jit` is in this module."""

import warnings

import numpy as np
import torch

from flowatlas.arrays import Array, Ints
from flowatlas.patterns.model import Model
from flowatlas.patterns.trnet import TRNet

# Below this many values torch convolves by another method, whose rounding differs.
_SMALLEST_INPUT = 20_481
_scripted: dict[str, torch.jit.ScriptModule] = {}


def eager(model: Model) -> TRNet:
    """A model's network in plain torch."""
    net = TRNet(model.architecture, len(model.classes))
    net.load_state_dict({name: torch.tensor(values) for name, values in model.weights.items()})
    return net.to(memory_format=torch.channels_last).eval().requires_grad_(False)


def _script(model: Model) -> torch.jit.ScriptModule:
    if model.digest not in _scripted:
        torch.jit.export(TRNet.on_tile)
        with warnings.catch_warnings(action="ignore"):  # that TorchScript is deprecated
            _scripted[model.digest] = torch.jit.script(eager(model))
    return _scripted[model.digest]


def classify_images(model: Model, images: Array) -> tuple[Array, Array]:
    """The binary and regular probabilities of whole flow images (n, 9, D, D)."""
    binary, regular = _script(model)(torch.tensor(images, dtype=torch.float32))
    return binary.numpy(), regular.numpy()


def classify_tile(
    model: Model, image: Array, rows: Ints, columns: Ints, largest: Array
) -> tuple[Array, Array]:
    """The same for windows of an image with channels last, given each one's first cell and largest count."""
    size = model.architecture.size
    top, left = rows.min(), columns.min()
    used = image[top : rows.max() + size, left : columns.max() + size]
    least = int(np.sqrt(4 * _SMALLEST_INPUT / min(*model.architecture.filters, 36))) + 4
    tile = np.zeros((1, max(len(used), least), max(used.shape[1], least), 9), np.float32)
    tile[0, : len(used), : used.shape[1]] = used
    # Tiles differ in shape, so specialising the graph for each only costs time.
    with torch.jit.optimized_execution(False):  # type: ignore[attr-defined]
        arguments = map(torch.from_numpy, (rows - top, columns - left, largest))
        binary, regular = _script(model).on_tile(torch.from_numpy(tile).permute(0, 3, 1, 2), *arguments)
    return binary.numpy(), regular.numpy()
