"""TRNet over whole tiles, beside the same network on one window at a time, on one core."""

import time
from functools import partial

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view

import flowatlas
from flowatlas.patterns import scripted
from flowatlas.patterns.model import load_model
from flowatlas.trips.city.api import simulate

TILE = 128


def windows_per_second(classify, count):
    classify()
    start, rounds = time.perf_counter(), 0
    while time.perf_counter() - start < 2:
        classify()
        rounds += 1
    return rounds * count / (time.perf_counter() - start)


def in_batches(net, windows, rows, columns, batch):
    for start in range(0, len(rows), batch):
        net(torch.from_numpy(windows[rows[start : start + batch], columns[start : start + batch]]))


def main():
    torch.set_num_threads(1)
    fixes = simulate(trips=2000).fixes
    for name in ("streets", "paper-10", "paper-25", "paper-50"):
        model = load_model(name)
        size = model.architecture.size
        city = np.moveaxis(flowatlas.flow_image(fixes, cell_m=250 / size), 0, -1)
        top, left = (length // 2 - TILE // 2 for length in city.shape[:2])
        tile = city[top : top + TILE + size - 1, left : left + TILE + size - 1].astype(np.int32)
        rows, columns = (axis.ravel() for axis in np.mgrid[0 : TILE : size // 5, 0 : TILE : size // 5])
        windows = sliding_window_view(tile.astype(np.float32), (size, size), (0, 1))
        largest = windows[rows, columns].max(axis=(1, 2, 3)).clip(1).astype(np.int64)

        whole = windows_per_second(
            partial(scripted.classify_tile, model, tile, rows, columns, largest), len(rows)
        )
        plain = partial(in_batches, scripted.eager(model), windows, rows, columns)
        single, batched = (windows_per_second(partial(plain, batch), len(rows)) for batch in (1, 256))
        print(
            f"{name}: whole tile {whole:,.0f} windows/s, "
            f"window by window {single:,.0f} ({whole / single:.0f}x), "
            f"in batches of 256 {batched:,.0f} ({whole / batched:.1f}x)"
        )


if __name__ == "__main__":
    main()
