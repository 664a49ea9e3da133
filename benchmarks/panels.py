"""Small plots of the trips around some places, for judging patterns by eye."""

import matplotlib as mpl
import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from flowatlas.settings import load_settings
from flowatlas.trips.intake import read_trips
from flowatlas.trips.projection import Projection

CITIES = {"porto": ("porto/train_head.csv.gz", None), "chicago": ("chicago/fixes.csv.gz", "EPSG:32616")}
_MOST_TRIPS = 150


class City:
    """The cleaned trips of one public data set, as complex points in metres."""

    def __init__(self, data, name):
        self.path, self.crs = f"{data}/{CITIES[name][0]}", CITIES[name][1]
        settings = load_settings(None, {"read.crs": self.crs})
        self.trips, summary = read_trips(self.path, settings.read, settings.clean)
        self.projection = Projection.utm_at(*summary.centre)
        self.points = self.place(self.trips.lon, self.trips.lat)
        self.owner = np.repeat(np.arange(len(self.trips)), self.trips.lengths)

    def place(self, lon, lat):
        x, y = self.projection.to_metres(np.array(lon, float, ndmin=1), np.array(lat, float, ndmin=1))
        return x + 1j * y

    def draw(self, axes, centre, side):
        """A random sample of the trips with a fix in a square. Colour and arrows show the direction."""
        reach = np.maximum(abs((self.points - centre).real), abs((self.points - centre).imag)) / side
        inside = np.unique(self.owner[reach < 0.5])
        shown = np.isin(self.owner, np.random.default_rng(0).permutation(inside)[:_MOST_TRIPS])
        first = np.flatnonzero(
            shown[:-1] & (self.owner[:-1] == self.owner[1:]) & (np.minimum(reach[:-1], reach[1:]) < 1)
        )
        start, end = self.points[first] - centre, self.points[first + 1] - centre
        colours = mpl.colormaps["hsv"](np.angle(end - start) / (2 * np.pi) % 1) * [0.85, 0.85, 0.85, 1]
        lines = np.stack([start, end], axis=1).view(float).reshape(-1, 2, 2)
        axes.add_collection(
            LineCollection(lines, colors=colours, linewidths=0.7, alpha=min(0.9, 0.2 + 8 / len(inside)))
        )
        moving = np.flatnonzero((reach[first] < 0.55) & (abs(end - start) > side / 100))
        some = np.random.default_rng(0).permutation(moving)[:22]
        way = np.sign(end - start)[some]
        axes.quiver(
            start[some].real,
            start[some].imag,
            way.real,
            way.imag,
            scale=14,
            width=0.007,
            headwidth=4,
            zorder=3,
        )
        axes.add_patch(
            mpl.patches.Rectangle((-side / 2, -side / 2), side, side, fill=False, color="0.4", linewidth=0.8)
        )
        axes.set(
            xlim=(-0.62 * side, 0.62 * side), ylim=(-0.62 * side, 0.62 * side), xticks=[], yticks=[], aspect=1
        )


def sheet(path, panels, columns=5):
    """Save a grid of panels, each given as a city, a centre, a side in metres and a title."""
    rows = -(-len(panels) // columns)
    figure = Figure((3.6 * columns, 3.75 * rows), layout="constrained")
    for number, (city, centre, side, title) in enumerate(panels, 1):
        axes = figure.add_subplot(rows, columns, number)
        city.draw(axes, centre, side)
        axes.set_title(title, fontsize=11)
    figure.savefig(path, dpi=95)
