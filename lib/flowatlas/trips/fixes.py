"""Fixes that are read but not yet cleaned, packed by track.

A *track* is all that one id recorded: a named trip of one vehicle, a vehicle with no trip ids, a row that
holds a whole trip, or a file with no ids.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numba
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowatlas.arrays import Array, Bools, Floats, Ints, offsets_of, run_offsets

# The bits of `Fixes.marks`.
FREE, OCCUPIED, LOCAL, UNDECIDED = 1, 2, 4, 8
OCCUPANCY = FREE | OCCUPIED


@dataclass(frozen=True)
class Fixes:
    """Run `i` owns the fixes `offsets[i]:offsets[i + 1]`. A track may have several runs until `by_track`."""

    tracks: pa.RecordBatch  # of each run: `key` (a hash), `vehicle_id`, `name`, and `named` for a trip's id
    offsets: Ints
    time_us: Ints
    lon: Floats
    lat: Floats
    marks: Array

    def __len__(self) -> int:
        return len(self.time_us)

    @property
    def values(self) -> tuple[Array, Array, Array, Array]:
        """The arrays that have one entry for each fix."""
        return self.time_us, self.lon, self.lat, self.marks

    @staticmethod
    def pack(tracks: pa.RecordBatch, track_of_fix: Array, *values: Array) -> Fixes:
        """Gather loose fixes by track, and leave out those whose track is -1."""
        return Fixes(
            tracks, *_gather(track_of_fix.astype(np.int32, copy=False), len(tracks), *map(_plain, values))
        )

    @staticmethod
    def concat(parts: Sequence[Fixes]) -> Fixes:
        """One or more sets of runs, end to end."""
        if len(parts) == 1:
            return parts[0]
        return Fixes(
            pa.concat_batches([part.tracks for part in parts]),
            offsets_of(np.concatenate([np.diff(part.offsets) for part in parts])),
            *map(np.concatenate, zip(*(part.values for part in parts), strict=True)),
        )

    def take(self, runs: Ints) -> Fixes:
        """A copy of the runs at these positions."""
        starts, offsets = self.offsets[runs], offsets_of(np.diff(self.offsets)[runs])
        return Fixes(self.tracks.take(runs), offsets, *(_copy_runs(v, starts, offsets) for v in self.values))

    def keep(self, kept: Bools) -> Fixes:
        """Only these fixes. Every run stays, even if nothing is left of it."""
        dropped = np.flatnonzero(~kept)
        if len(dropped) == 0:
            return self
        offsets = self.offsets - np.searchsorted(dropped, self.offsets)
        return Fixes(self.tracks, offsets, *(values[kept] for values in self.values))

    def by_track(self) -> Fixes:
        """A copy with one run for each track, in the order of their ids."""
        order = pc.sort_indices(self.tracks, [(name, "ascending") for name in ("vehicle_id", "name", "key")])
        runs = self.take(order.to_numpy().astype(np.int64))
        firsts = run_offsets(runs.tracks["key"].to_numpy())
        return dataclasses.replace(runs, tracks=runs.tracks.take(firsts[:-1]), offsets=runs.offsets[firsts])


def _plain(values: Array) -> Array:
    """A contiguous, read-only view, so that one compiled kernel serves arrays from Arrow and from NumPy."""
    view = np.ascontiguousarray(values).view()
    view.flags.writeable = False
    return view


def hash_text(text: pa.Array) -> Array:
    """A 64-bit hash of each string, the same on every machine. Null hashes as the empty string does."""
    text = text.fill_null("").cast(pa.large_string())
    _, offsets, content = text.buffers()
    bounds = np.frombuffer(offsets, np.int64)[text.offset : text.offset + len(text) + 1]
    return hash_runs(np.frombuffer(content or b"", np.uint8).astype(np.uint64), bounds.copy())


def hash_together(*hashes: Array) -> Array:
    """One hash for each position in several arrays of hashes."""
    words = np.column_stack(np.broadcast_arrays(*hashes))
    return hash_runs(words.ravel(), np.arange(len(words) + 1) * len(hashes))


@numba.njit(cache=True)
def hash_runs(words: Array, offsets: Ints) -> Array:
    """A hash of each run of 64-bit words: the SplitMix64 mixer, applied word by word."""
    hashes = np.empty(len(offsets) - 1, np.uint64)
    for run in range(len(hashes)):
        state = np.uint64(0)
        for i in range(offsets[run], offsets[run + 1]):
            state = (state ^ words[i]) + np.uint64(0x9E3779B97F4A7C15)
            state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
            state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
            state ^= state >> np.uint64(31)
        hashes[run] = state
    return hashes


@numba.njit(cache=True)
def _gather(
    track_of_fix: Array, tracks: int, time_us: Ints, lon: Floats, lat: Floats, marks: Array
) -> tuple[Ints, Ints, Floats, Floats, Array]:
    """A counting sort, which keeps the order within each track."""
    offsets = np.zeros(tracks + 1, np.int64)
    for track in track_of_fix:
        offsets[track + 1] += 1
    offsets[0] = 0
    for track in range(tracks):
        offsets[track + 1] += offsets[track]
    size, ends = offsets[-1], offsets.copy()
    new_time, new_marks = np.empty(size, np.int64), np.empty(size, np.uint8)
    new_lon, new_lat = np.empty(size, np.float64), np.empty(size, np.float64)
    for i, track in enumerate(track_of_fix):
        if track >= 0:
            j = ends[track]
            new_time[j], new_lon[j], new_lat[j], new_marks[j] = time_us[i], lon[i], lat[i], marks[i]
            ends[track] += 1
    return offsets, new_time, new_lon, new_lat, new_marks


@numba.njit(cache=True)
def _copy_runs(values: Array, starts: Ints, offsets: Ints) -> Array:
    copied = np.empty(offsets[-1], values.dtype)
    for run, start in enumerate(starts):
        source, target = values[start:], copied[offsets[run] : offsets[run + 1]]
        for i in range(len(target)):
            target[i] = source[i]
    return copied
