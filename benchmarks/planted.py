"""Scenes with a known pattern, planted far apart, for judging detection at the 250 m scale.

Nothing here is shared with the training scenes. Roads are laid by a turtle, a metre at a time, and cars drive
them by the clock. Run this file for recall and precision at the scenes' centres.
"""

import argparse
import warnings
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd

import flowatlas

CRS = 32631
CLASSES = [
    *("straight", "left", "right", "converge", "diverge", "cross", "reverse", "zigzag"),
    *("clockwise", "counter_clockwise"),
]
SPACING_M = 3000
RUN_ON_M = 400
START_S = 1_772_442_000  # a morning in March 2026


def lay(x, y, bearing, *pieces):
    """A road from a point and a compass bearing. Each piece is a length, and its turn to the right."""
    turns = np.concatenate(
        [np.full(max(int(length), 1), turn / max(int(length), 1)) for length, turn in pieces]
    )
    bearings = np.radians(bearing + np.cumsum(turns))
    return np.column_stack([x + np.cumsum(np.sin(bearings)), y + np.cumsum(np.cos(bearings))])


def corner(turn, radius):
    """Northward to the origin, then right by `turn` degrees."""
    lead = radius * np.tan(np.radians(abs(turn)) / 2)
    return lay(0, -RUN_ON_M - lead, 0, (RUN_ON_M, 0), (radius * np.radians(abs(turn)), turn), (RUN_ON_M, 0))


def spin(points, degrees):
    """Turn points clockwise about the origin."""
    c, s = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return points @ np.array([[c, -s], [s, c]])


def both_ways(road, rng):
    return [road + (gap := np.array([rng.uniform(2, 9), 0])), road[::-1] - gap]


def roads(kind, rng):
    """The roads of a scene, and the share of the cars on each."""
    uneven = rng.uniform(0.3, 0.7)
    match kind:
        case "straight":
            return [corner(rng.uniform(-8, 8), 300)], [1]
        case "right":
            return [corner(rng.uniform(65, 115), rng.uniform(8, 60))], [1]
        case "diverge":
            opening, lean = rng.uniform(45, 110), rng.uniform(0, 1)
            turns = [-opening * lean, opening * (1 - lean)]
            if rng.random() < 0.25:
                return [corner(turn, 20) for turn in (-rng.uniform(45, 90), 0, rng.uniform(45, 90))], [
                    1,
                    1,
                    1,
                ]
            return [corner(turn, rng.uniform(10, 60)) for turn in turns], [uneven, 1 - uneven]
        case "reverse":
            return both_ways(corner(rng.uniform(-8, 8), 300), rng), [uneven, 1 - uneven]
        case "cross":
            found, shares = [], []
            for angle, share in ((0, uneven), (rng.uniform(60, 120), 1 - uneven)):
                lanes = both_ways(corner(0, 1), rng)[: rng.integers(1, 3)]
                found += [spin(lane, angle) for lane in lanes]
                shares += [share / len(lanes)] * len(lanes)
            return found, shares
        case "zigzag":
            leg, slant, legs = rng.uniform(55, 105), rng.uniform(35, 60), rng.integers(5, 10)
            pieces = [
                piece for i in range(legs) for piece in ((leg - 10, 0), (10, 2 * slant * (-1) ** (i + 1)))
            ]
            last = slant * (-1) ** (legs + 1)
            road = lay(0, 0, 0, (RUN_ON_M, 0), (10, slant), *pieces[:-1], (10, -last), (RUN_ON_M, 0))
            return [road - road[RUN_ON_M:-RUN_ON_M].mean(axis=0)], [1]
        case "counter_clockwise":
            radius, count = rng.uniform(40, 105), rng.integers(3, 7)
            arms = np.arange(count) * 360 / count + rng.uniform(-12, 12, count)
            found = []
            for enter in arms:
                for leave in arms[arms != enter]:
                    arc = (enter - leave) % 360
                    way = (RUN_ON_M, 0), (1, 90), (radius * np.radians(arc), -arc), (1, 90), (RUN_ON_M, 0)
                    found.append(spin(lay(0, -radius - RUN_ON_M, 0, *way), enter))
            return found, rng.uniform(0.5, 1.5, len(found))
        case "u_turn":
            width = rng.uniform(20, 90)
            return [
                lay(width / 2, -RUN_ON_M + 40, 0, (RUN_ON_M, 0), (np.pi * width / 2, -180), (RUN_ON_M, 0))
            ], [1]
        case "converge":
            found, shares = roads("diverge", rng)
            return [road[::-1] for road in found], shares
        case "left" | "clockwise":
            found, shares = roads({"left": "right", "clockwise": "counter_clockwise"}[kind], rng)
            return [road * [-1, 1] for road in found], shares
    raise ValueError(kind)


def aimless(rng):
    """A stroll from somewhere near the origin."""
    pieces = zip(rng.uniform(15, 70, 14), rng.normal(0, rng.uniform(30, 80), 14), strict=True)
    return lay(*rng.uniform(-160, 160, 2), rng.uniform(0, 360), *pieces)


def shortcut(rng):
    """A straight drive past the origin, in any direction."""
    return spin(corner(0, 1) + np.array([rng.uniform(-120, 120), 0]), rng.uniform(0, 360))


def scene(kind, rng, interval_s=None):
    """The trips of one scene, each as rows of x, y and seconds."""
    count, noise_m = rng.integers(30, 121), rng.uniform(2, 7)
    interval_s = rng.integers(1, 6) if interval_s is None else interval_s
    strays = count if kind == "aimless" else round(count * rng.uniform(0.03, 0.15))
    stray = aimless if kind == "aimless" or rng.random() < 0.5 else shortcut
    ways = [stray(rng) for _ in range(strays)]
    if kind != "aimless":
        found, shares = roads(kind, rng)
        ways += [
            found[i] for i in rng.choice(len(found), count - strays, p=np.divide(shares, np.sum(shares)))
        ]
    angle, pace, trips = rng.uniform(0, 360), rng.uniform(6, 12), []
    for way in ways:
        metres = np.cumsum(pace * rng.uniform(0.8, 1.2) * interval_s * rng.uniform(0.85, 1.15, len(way)))
        metres = (metres - rng.uniform(0, metres[0])).astype(int)
        fixes = way[metres[metres < len(way)]] + rng.normal(0, 3, 2)
        fixes = spin(fixes + rng.normal(0, noise_m, fixes.shape), angle)
        trips.append(np.column_stack([fixes, rng.integers(3000) + interval_s * np.arange(len(fixes))]))
    return trips


def plant(scenes, centres):
    """Scenes at their centres, as one frame of fixes in metres."""
    trips = [
        trip + np.append(centre, START_S) for own, centre in zip(scenes, centres, strict=True) for trip in own
    ]
    x, y, time = np.concatenate(trips).T
    ids = np.repeat(np.arange(len(trips)), [len(trip) for trip in trips])
    return pd.DataFrame({"trip_id": ids, "vehicle_id": ids, "time": time.astype(int), "x": x, "y": y})


def places(count, rng):
    """Centres far apart, at any offset from the lattice."""
    grid = np.column_stack(np.divmod(np.arange(count), 32))
    return np.array([450_000, 5_400_000]) + grid * SPACING_M + rng.uniform(0, 250, (count, 2))


def answers(scenes, centres, **options):
    """The patterns found over each scene's centre, and the number of regions anywhere in each scene."""
    with warnings.catch_warnings(action="ignore"):
        found = flowatlas.detect(
            plant(scenes, centres), crs=CRS, scales=[250], period="all", **options
        ).to_crs(CRS)
    points = gpd.GeoSeries.from_xy(*centres.T, crs=CRS)
    at_centre = [found.pattern.iloc[found.sindex.query(point, "intersects")].tolist() for point in points]
    return at_centre, [len(found.sindex.query(point.buffer(SPACING_M / 3), "intersects")) for point in points]


def score(per_class, seed, interval_s=None, **options):
    """Recall and precision by class and overall, and the regions in aimless scenes."""
    rng = np.random.default_rng(seed)
    kinds = [*CLASSES, "aimless"] * per_class
    at_centre, anywhere = answers(
        [scene(kind, rng, interval_s) for kind in kinds], places(len(kinds), rng), **options
    )
    planted = pd.DataFrame(
        {"kind": kinds, "hit": [k in own for k, own in zip(kinds, at_centre, strict=True)]}
    )
    claims = pd.DataFrame(
        [(name, name == k) for k, own in zip(kinds, at_centre, strict=True) for name in own],
        columns=["kind", "hit"],
    )
    planted = planted[planted.kind != "aimless"]
    table = pd.DataFrame(
        {"recall": planted.groupby("kind").hit.mean(), "precision": claims.groupby("kind").hit.mean()}
    )
    table.loc["overall"] = planted.hit.mean(), claims.hit.mean()
    return table, sum(count for kind, count in zip(kinds, anywhere, strict=True) if kind == "aimless")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--per-class", type=int, default=100)
    parser.add_argument("--seed", type=int, default=2027)
    flags = parser.parse_args()
    for interval_s in (None, 15):
        for config in (None, Path(__file__).parents[1] / "conf/paper.toml"):
            table, false = score(flags.per_class, flags.seed, interval_s, config=config)
            print(f"\n{'conf/paper.toml' if config else 'defaults'}, fixes {interval_s or '1 to 5'} s apart")
            print(f"{(100 * table).round(1)}\nregions in aimless scenes: {false}")


if __name__ == "__main__":
    main()
