from pathlib import Path

import numpy as np
import pytest
import shapely
import torch
from sklearn.cluster import DBSCAN

import flowatlas
import planted
from flowatlas.patterns import merging, records, scripted
from flowatlas.patterns.flow_image import Grid, flow_image
from flowatlas.patterns.model import load_model
from flowatlas.patterns.settings import DetectSettings
from flowatlas.patterns.tracks import Tracks
from flowatlas.settings import load_settings
from flowatlas.trips.intake import read_trips
from flowatlas.trips.projection import Projection

PAPER = Path(__file__).parents[2] / "conf/paper.toml"


def iou(boxes):
    shared = shapely.area(shapely.intersection(boxes[:, None], boxes))
    return shared / (2 * shapely.area(boxes[0]) - shared)


def random_windows(seed, stride):
    rng = np.random.default_rng(seed)
    places = np.argwhere(rng.random((2, 14, 14)) < rng.uniform(0.1, 0.5))
    windows = np.zeros(len(places), records.WINDOW)
    windows["pattern"], windows["probability"] = places[:, 0], rng.random(len(places))
    windows["row"], windows["column"] = (places[:, 1:].T - 7) * stride
    boxes = shapely.box(windows["column"], windows["row"], windows["column"] + 10, windows["row"] + 10)
    return windows, iou(boxes) * (windows["pattern"][:, None] == windows["pattern"])


@pytest.mark.parametrize("seed", range(12))
def test_clusters_match_scikit_learn(seed):
    stride, epsilon, min_points = 1 + seed % 3, (0.35, 0.6, 0.8, 0.6)[seed % 4], 1 + seed % 5
    windows, overlap = random_windows(seed, stride)
    settings = DetectSettings(stride_ratio=stride / 10, epsilon=epsilon, min_points=min_points)
    expected = DBSCAN(epsilon, min_samples=min_points, metric="precomputed").fit_predict(1 - overlap)
    assert merging.merge(windows, 10, settings).tolist() == expected.tolist()


@pytest.mark.parametrize("seed", range(6))
def test_nms_matches_the_papers_steps(seed):
    windows, overlap = random_windows(seed, 2)
    left, expected = set(range(len(windows))), []
    while left:
        expected.append(max(left, key=lambda i: windows["probability"][i]))
        left = {i for i in left if overlap[expected[-1], i] <= 0.1 * seed}
    regions = merging.merge(windows, 10, DetectSettings(merge="nms", nms_iou=0.1 * seed))
    assert np.flatnonzero(regions != merging.NOISE).tolist() == sorted(expected)


def plain_detection(fixes, name, scale_m, stride):
    """Section 4.4 as printed: one dense image, one window at a time, DBSCAN over all pairs, and a union."""
    settings = load_settings(None, {"read.crs": planted.CRS})
    trips, _ = read_trips(fixes, settings.read, settings.clean)
    x, y = Projection(f"EPSG:{planted.CRS}").to_metres(trips.lon, trips.lat)
    cell_m, model = scale_m / 10, load_model(name)
    west, south = ((axis.min() // (cell_m * stride) - 10) * cell_m * stride for axis in (x, y))
    grid = Grid(
        west, south, cell_m, int((x.max() - west) / cell_m) + 11, int((y.max() - south) / cell_m) + 11
    )
    image = torch.tensor(flow_image(Tracks(x, y, trips.time_us, trips.offsets, trips.real_end), grid)).float()
    net, boxes = scripted.eager(model), {}
    for row in range(0, grid.rows - 9, stride):
        for column in range(0, grid.columns - 9, stride):
            window = image[None, :, row : row + 10, column : column + 10]
            if window.any():
                binary, regular = (answer[0] for answer in net(window))
                if not (binary.argmax() == 1 and binary.max() > regular.max()) and regular.max() >= 0.89995:
                    left, bottom = west + column * cell_m, south + row * cell_m
                    box = shapely.box(left, bottom, left + scale_m, bottom + scale_m)
                    boxes.setdefault(model.classes[regular.argmax()], []).append(box)
    for pattern, own in boxes.items():
        labels = DBSCAN(0.6, min_samples=4, metric="precomputed").fit_predict(1 - iou(np.array(own)))
        yield from ((pattern, shapely.union_all(np.array(own)[labels == k])) for k in range(labels.max() + 1))


@pytest.mark.filterwarnings("ignore:Fixes are typically")
@pytest.mark.parametrize(
    ("name", "scale_m", "stride"), [("paper-10", 250, 2), ("streets", 500, 2), ("streets", 250, 3)]
)
def test_the_papers_method_matches_a_plain_version(name, scale_m, stride):
    rng = np.random.default_rng(5)
    scenes = [planted.scene(kind, rng) for kind in planted.CLASSES[:6]]
    fixes = planted.plant(scenes, np.array([450_000, 5_400_000]) + rng.uniform(0, 2000, (6, 2)))
    settings = {"detect.model": name, "detect.tile_cells": 16, "detect.stride_ratio": stride / 10}
    found = flowatlas.detect(
        fixes, crs=planted.CRS, scales=[scale_m], period="all", config=PAPER, settings=settings
    )

    def described(regions):
        return sorted(
            (pattern, shapely.set_precision(shape, 1).normalize().simplify(0).normalize().wkt)
            for pattern, shape in regions
        )

    expected = described(plain_detection(fixes, name, scale_m, stride))
    assert len(expected) >= 3
    assert described(zip(found.pattern, found.to_crs(planted.CRS).geometry, strict=True)) == expected
