"""TRNet's classifiers (section 4.3 of the paper), on single windows and on whole tiles."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from flowatlas.patterns.model import Architecture


class Classifier(nn.Module):
    """Two rounds of convolution and pooling, then a dense head (Figure 7).

    The convolutions have no bias and no padding, so their features scale with the input and do not depend
    on where a window starts. That lets `on_tile` convolve a tile once, and normalise each window afterwards.
    """

    def __init__(self, architecture: Architecture, outputs: int) -> None:
        super().__init__()
        self.power = architecture.power
        self.span = ((architecture.size - 2) // 2 - 2) // 2  # of the last feature map
        self.batch = max(256 // self.span**2, 16)
        first, second = architecture.filters
        self.first = nn.Conv2d(9, first, 3, bias=False)
        self.second = nn.Conv2d(first, second, 3, bias=False)
        widths = [second * self.span**2, *architecture.hidden]
        hidden = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
        self.head = nn.Sequential(*hidden, nn.Linear(widths[-1], outputs))

    def forward(self, windows: Tensor) -> Tensor:
        """The logits of flow images (windows, 9, D, D), each normalised by its largest count."""
        scaled = (windows / windows.amax(dim=(1, 2, 3), keepdim=True).clamp(min=1.0)) ** self.power
        features = functional.max_pool2d(self.first(scaled), 2).relu()
        features = functional.max_pool2d(self.second(features), 2).relu()
        return self.head(features.permute(0, 2, 3, 1).flatten(1))

    def on_tile(self, tile: Tensor, rows: Tensor, columns: Tensor, largest: Tensor) -> Tensor:
        """What `forward` gives for the windows of a tile (1, 9, H, W) that start at `rows` and `columns`.

        The tile's counts are already raised to `power`.
        """
        first = self.first(tile)
        features = tile.new_empty(len(rows), self.span, self.span, self.second.out_channels)
        steps = 2 * torch.arange(self.span)
        # The first pooling pairs cells differently for even and odd starts, so each needs its own pass.
        for phase in range(4):
            chosen = torch.nonzero(rows % 2 * 2 + columns % 2 == phase).flatten()
            if len(chosen) > 0:
                pooled = functional.max_pool2d(first[:, :, phase // 2 :, phase % 2 :], 2).relu()
                dense = functional.max_pool2d(self.second(pooled), 2, stride=1)[0].permute(1, 2, 0)
                down = (rows[chosen] // 2)[:, None, None] + steps[:, None]
                across = (columns[chosen] // 2)[:, None, None] + steps
                features[chosen] = dense[down, across]
        scaled = features.flatten(1).relu() / largest[:, None].float().pow(self.power)
        # In batches of one size, because a matrix product rounds differently for each shape.
        padded = functional.pad(scaled, [0, 0, 0, -len(rows) % self.batch])
        return torch.cat([self.head(batch) for batch in padded.split(self.batch)])[: len(rows)]


class TRNet(nn.Module):
    """The binary classifier, whose second output is "other", and the regular one."""

    def __init__(self, architecture: Architecture, classes: int) -> None:
        super().__init__()
        self.binary = Classifier(architecture, 2)
        self.regular = Classifier(architecture, classes)

    def forward(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        """The probabilities from both classifiers."""
        return self.binary(windows).softmax(1), self.regular(windows).softmax(1)

    def on_tile(self, tile: Tensor, rows: Tensor, columns: Tensor, largest: Tensor) -> tuple[Tensor, Tensor]:
        """What `forward` gives for some windows of a tile."""
        tile = tile**self.binary.power
        binary = self.binary.on_tile(tile, rows, columns, largest)
        return binary.double().softmax(1), self.regular.on_tile(
            tile, rows, columns, largest
        ).double().softmax(1)
