"""How true the default map is on real streets: Porto and Chicago.

junctions.csv holds busy junctions whose pattern is plain in a plot of the trips, model-labelled from such
plots alone. The rules were adjusted after seeing the misses in its `tuning` set, and never on `held_out`.
"""

import argparse
import warnings
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd

import flowatlas
from panels import CITIES, City, sheet


def detect(source, **options):
    with warnings.catch_warnings(action="ignore"):
        return flowatlas.detect(source, period="all", **options)


def junctions(regions):
    """The labelled junctions, with the pattern that covers each at 250 m."""
    labels = pd.read_csv(Path(__file__).with_name("junctions.csv"))
    points = gpd.GeoDataFrame(labels, geometry=gpd.points_from_xy(labels.lon, labels.lat), crs=4326)
    found = points.sjoin(
        regions.loc[regions.scale_m == 250, ["pattern", "geometry"]], "left", rsuffix="found"
    )
    return found[["set", "city", "lon", "lat", "pattern_left", "pattern_found"]]


def halves(city, seed):
    """For each core of one half's regions that lies in a region of the other half: whether they agree."""
    trips = city.trips
    fixes = pd.DataFrame(
        {"time": pd.to_datetime(trips.time_us, unit="us", utc=True), "lon": trips.lon, "lat": trips.lat}
    )
    fixes["trip_id"], fixes["vehicle_id"] = city.owner, trips.vehicle_id.take(city.owner).to_pandas()
    side = (np.random.default_rng(seed).permutation(len(trips)) % 2)[city.owner]
    found = [detect(fixes[side == half]) for half in (0, 1)]
    pairs = []
    for one, other in (found, found[::-1]):
        cores = one.set_geometry(gpd.points_from_xy(one.core_lon, one.core_lat, crs=4326))
        pairs.append(cores.sjoin(other, on_attribute="scale_m"))
    return pd.concat(pairs)


def even_sample(regions, count, seed):
    """Random regions, taken in turn from each class, and within it from each scale and city."""
    shuffled = regions.sample(frac=1, random_state=seed)
    shuffled["turn"] = shuffled.groupby(["pattern", "scale_m", "city"]).cumcount()
    shuffled = shuffled.sort_values("turn", kind="stable")
    shuffled["turn"] = shuffled.groupby("pattern").cumcount()
    return shuffled.sort_values("turn", kind="stable").head(count).sort_values(["pattern", "scale_m"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="../shared/data")
    parser.add_argument("--output", type=Path, default="out/review")
    parser.add_argument("--seed", type=int, default=2028)
    flags = parser.parse_args()
    cities = {name: City(flags.data, name) for name in CITIES}
    regions = pd.concat(
        [detect(city.path, crs=city.crs).assign(city=name) for name, city in cities.items()],
        ignore_index=True,
    )
    print(regions.pivot_table("trips", ["city", "scale_m"], "pattern", "count", fill_value=0).to_string())

    found = junctions(regions)
    right = found.pattern_left == found.pattern_found
    print(
        f"\nJunctions with their class:\n{right.groupby(found['set']).agg(['sum', 'count'])}\n{found[~right]}"
    )
    pairs = pd.concat(halves(cities["porto"], flags.seed + i) for i in range(3))
    agree = pairs.pattern_left == pairs.pattern_right
    print(f"\nHalves of Porto agree at {agree.mean():.1%} of {len(agree)} places")

    flags.output.mkdir(parents=True, exist_ok=True)
    panels = [
        (
            cities[row.city],
            cities[row.city].place(row.core_lon, row.core_lat)[0],
            row.scale_m,
            f"{number}. {row.pattern}, {row.scale_m:g} m, n={row.trips}, {row.share:.0%}",
        )
        for number, row in enumerate(even_sample(regions, 60, flags.seed).itertuples(), 1)
    ]
    for page in range(5):
        sheet(flags.output / f"regions-{page + 1}.png", panels[12 * page : 12 * page + 12], columns=4)
    print(f"\n60 regions to look at: {flags.output}")


if __name__ == "__main__":
    main()
