"""Settings of the simulated city."""

import datetime as dt
from dataclasses import dataclass

from flowatlas.errors import require

MOST_TRIPS = 1_000_000


@dataclass(frozen=True)
class Simulation:
    """How much traffic to simulate. The seed alone decides the streets; the seed and the date, a day."""

    trips: int = 4000  # on each day
    days: int = 1
    start: dt.date = dt.date(2026, 3, 2)
    seed: int = 0
    interval_s: int = 3
    noise_m: float = 4.0  # the standard deviation along each axis

    def __post_init__(self) -> None:
        require(1 <= self.trips <= MOST_TRIPS, f"--trips must be from 1 to {MOST_TRIPS:,} a day.")
        require(1 <= self.days <= 3660, "--days must be from 1 to 3,660.")
        require(1980 <= self.start.year <= 2100, "--start must lie in the years 1980 to 2100.")
        require(self.seed >= 0, "--seed cannot be negative.")
        require(1 <= self.interval_s <= 600, "--interval must be from 1 to 600 seconds.")
        require(0 <= self.noise_m <= 1000, "--noise must be from 0 to 1,000 metres.")

    @property
    def dates(self) -> list[dt.date]:
        """The local days to simulate."""
        return [self.start + dt.timedelta(day) for day in range(self.days)]
