"""Which pattern the passes through a window follow.

Each rule takes one window's passes, and returns those that follow its pattern and the pattern's heading.
Rules look at passes only through histograms and whole-number sums, so their order never matters.
Angles are bytes, as in `records`.
"""

import math

import numba
import numpy as np

from flowatlas.arrays import Array, Bools, Ints
from flowatlas.patterns import bearings, classes, records
from flowatlas.patterns.bearings import DEGREE
from flowatlas.patterns.rings import SECTORS

_SAME_WAY = round(22 * DEGREE)  # either side of a heading
_SAME_SIDE = round(30 * DEGREE)  # either side of a bearing
_SAME_ROAD = round(15 * DEGREE)  # either side of a bearing
_BRANCHES_APART = round(30 * DEGREE)
_AXES_APART = round(40 * DEGREE)
_ROAD_WIDTH = 24.0  # in hundredths of a window
_WELL_INSIDE = 35
_MIN_BRANCH_PASSES = 3
_MIN_SECTOR_SHARE = 0.1
_MIN_CURVING_SHARE = 0.3

_EVIDENCE = records.EVIDENCE
# What a pass must do to follow each pattern, up to the circles.
_FLAG = (
    *(records.RUNS_STRAIGHT, records.TURNS_LEFT, records.TURNS_RIGHT, records.ENTERS, records.LEAVES),
    *(records.RUNS_STRAIGHT | records.GOES_THROUGH, records.RUNS_ON, records.ZIGZAGS),
)
# The patterns that every pass is examined for, richest first. Others count only where they are proposed.
_PLAIN = tuple(sorted(range(classes.ZIGZAG), key=lambda pattern: -classes.RICHNESS[pattern]))

type Finding = tuple[Bools, float]
type Ends = tuple[Array, Array]  # the bearings and headings at one end of each pass


@numba.njit(cache=True)
def judge(
    passes: Array, offsets: Ints, proposed: Array, min_share: float, min_branch_share: float, doubt: float
) -> tuple[Array, Bools]:
    """The evidence in each window, and whether each pass follows the pattern `proposed` there.

    Window `i` owns `passes[offsets[i]:offsets[i + 1]]`.
    """
    evidence = np.zeros(len(proposed), _EVIDENCE)
    follows = np.zeros(len(passes), np.bool_)
    for i, pattern in enumerate(proposed):
        own, result = passes[offsets[i] : offsets[i + 1]], evidence[i]
        seen = len(own) - int(_having(own, records.BLIND).sum())
        branch = max(
            math.ceil(min_branch_share * seen - 1e-9), min(_MIN_BRANCH_PASSES, math.ceil(seen / 3)), 1
        )
        followers, heading = _follow(own, pattern, branch, False)
        _add(follows[offsets[i] : offsets[i + 1]], followers)
        nearly_branch = branch - doubt * math.sqrt(min_branch_share * (1 - min_branch_share) * seen)
        count = followers.sum()
        found = pattern if count >= _enough(pattern, seen, min_share, 0.0) else classes.OTHER
        result["found"] = _richest(own, found, seen, min_share, 0.0, branch, False)
        # What another sample of this size could show.
        nearly = pattern >= classes.ZIGZAG and count >= _enough(pattern, seen, min_share, doubt)
        known, lenient = pattern if nearly else result["found"], max(math.ceil(nearly_branch), 1)
        result["rival"] = _richest(own, known, seen, min_share, doubt, lenient, True)
        result["window"], result["passes"], result["blind"] = i, seen, len(own) - seen
        result["vehicles"], result["followers"] = _having(own, records.NEW_VEHICLE).sum(), followers.sum()
        result["heading"] = heading * (math.pi / 128)
    return evidence, follows


@numba.njit(cache=True)
def _enough(pattern: int, passes: int, min_share: float, doubt: float) -> float:
    """The followers that a pattern needs, less `doubt` standard errors.

    On a two-way road half of the passes go each way, so half is no sign of a pattern that goes one way.
    """
    share = min_share if pattern in (classes.CROSS, classes.REVERSE) else min_share + (1 - min_share) / 5
    needed = max(math.ceil(share * passes - 1e-9), 1)
    return max(needed - doubt * math.sqrt(share * (1 - share) * passes), 0.75 * needed)


@numba.njit(cache=True)
def _richest(
    passes: Array, known: int, seen: int, min_share: float, doubt: float, branch: int, on_road: bool
) -> int:
    """The richest pattern that enough passes follow, given that `known` is one, or OTHER."""
    if known < classes.ZIGZAG:
        for pattern in _PLAIN:
            if pattern == known:
                break
            enough = _enough(pattern, seen, min_share, doubt)
            if (
                _most(passes, pattern) >= enough
                and _follow(passes, pattern, branch, on_road)[0].sum() >= enough
            ):
                return pattern
    return known


@numba.njit(cache=True)
def _most(passes: Array, pattern: int) -> int:
    """A quick upper bound on the followers of a plain pattern."""
    if pattern in (classes.CONVERGE, classes.DIVERGE):
        trunk = passes["exit_bearing"] if pattern == classes.CONVERGE else passes["entry_bearing"]
        return int(
            bearings.within(bearings.histogram(trunk, _having(passes, _FLAG[pattern]), 256), _SAME_ROAD).max()
        )
    return int(_having(passes, _FLAG[pattern]).sum())


@numba.njit(cache=True)
def _follow(passes: Array, pattern: int, branch: int, on_road: bool) -> Finding:
    """Apply one pattern's rule.

    `branch` is the fewest passes that make a branch, an axis or a second way. With `on_road` they must also
    keep to one road, which a few strays do not.
    """
    if pattern in (classes.CLOCKWISE, classes.COUNTER_CLOCKWISE):
        return _circle(passes), math.nan
    if pattern >= classes.BUILT_IN:
        matching = _having(passes, records.MATCHES_DRAWING)
        return matching, _one_way(passes["entry_heading"], matching, _SAME_SIDE)[1]
    chosen = _having(passes, _FLAG[pattern])
    entries, exits = (
        (passes["entry_bearing"], passes["entry_heading"]),
        (passes["exit_bearing"], passes["exit_heading"]),
    )
    if pattern == classes.STRAIGHT:
        return _one_way(passes["heading"], chosen, _SAME_WAY)
    if pattern in (classes.LEFT, classes.RIGHT):
        followers, _ = _one_way(entries[0], chosen, _SAME_SIDE)
        return followers, bearings.mean(entries[1], followers)
    if pattern == classes.CONVERGE:
        return _fork(exits, entries, chosen, branch)
    if pattern == classes.DIVERGE:
        return _fork(entries, exits, chosen, branch)
    if pattern == classes.CROSS:
        return _cross(passes, chosen, branch, on_road)
    return _along_axis(passes, chosen, branch if pattern == classes.REVERSE else 0, on_road)


@numba.njit(cache=True)
def _one_way(angles: Array, chosen: Bools, reach: int) -> Finding:
    """The largest group of the chosen passes with about one angle, and that angle."""
    followers = bearings.near(
        angles, chosen, bearings.peak(bearings.histogram(angles, chosen, 256), reach), reach, 256
    )
    return followers, bearings.mean(angles, followers)


@numba.njit(cache=True)
def _along_axis(passes: Array, chosen: Bools, lesser_way: int, on_road: bool) -> Finding:
    """The most chosen passes along one axis, if `lesser_way` go each way, and the busier way."""
    headings = passes["heading"]
    axis = bearings.peak(bearings.histogram(headings, chosen, 128), _SAME_WAY)
    followers = bearings.near(headings, chosen, axis, _SAME_WAY, 128)
    busier, heading = _one_way(headings, followers, 2 * _SAME_WAY)
    road, width = _mean_offset(passes, busier, axis), _ROAD_WIDTH if on_road else math.inf
    lesser = _beside(passes, followers, axis, road, width) - _beside(passes, busier, axis, road, width)
    return _only_if(lesser >= lesser_way, followers), heading


@numba.njit(cache=True)
def _fork(trunk: Ends, arms: Ends, chosen: Bools, branch: int) -> Finding:
    """Passes with one end on a common trunk, and the other on one of two or more distinct arms.

    At the trunk they must run together, and on the arms point apart: two roads side by side do neither.
    """
    on_trunk, _ = _one_way(trunk[0], chosen, _SAME_ROAD)
    followers = np.zeros(len(chosen), np.bool_)
    count, first = 0, (0.0, 0.0, 0.0)
    for bearing in bearings.modes(
        bearings.histogram(arms[0], on_trunk, 256), _SAME_ROAD, _BRANCHES_APART, branch
    ):
        own = bearings.near(arms[0], on_trunk, bearing, _BRANCHES_APART * 2 // 3, 256)
        place, heading, away = (
            bearings.mean(trunk[0], own),
            bearings.mean(trunk[1], own),
            bearings.mean(arms[1], own),
        )
        if count == 0:
            first = place, heading, away
        together = (
            bearings.degrees_apart(place, first[0]) <= 11 and bearings.degrees_apart(heading, first[1]) <= 25
        )
        if count == 0 or (together and bearings.degrees_apart(away, first[2]) >= 12):
            _add(followers, own)
            count += 1
    heading = bearings.mean(trunk[1], followers)
    return _only_if(count >= 2, followers), heading


@numba.njit(cache=True)
def _cross(passes: Array, straight: Bools, branch: int, on_road: bool) -> Finding:
    """Passes straight through, along the two busiest axes, if those meet well inside the window."""
    headings = passes["heading"]
    axes = bearings.modes(bearings.histogram(headings, straight, 128), _SAME_ROAD, _AXES_APART, branch)
    if len(axes) < 2:
        return _only_if(False, straight), math.nan
    first = bearings.near(headings, straight, axes[0], _SAME_WAY, 128)
    second = bearings.near(headings, straight, axes[1], _SAME_WAY, 128)
    a, b = axes[0] * (math.pi / 128), axes[1] * (math.pi / 128)
    left_a, left_b = _mean_offset(passes, first, axes[0]), _mean_offset(passes, second, axes[1])
    x = (left_a * math.cos(b) - left_b * math.cos(a)) / math.sin(b - a)
    y = (left_a * math.sin(b) - left_b * math.sin(a)) / math.sin(b - a)
    meet = max(abs(x), abs(y)) <= _WELL_INSIDE
    if on_road:
        meet &= _beside(passes, second, axes[1], left_b, _ROAD_WIDTH / 2) >= max(
            branch, _MIN_BRANCH_PASSES + 1
        )
    heading = _one_way(headings, first, 2 * _SAME_WAY)[1]
    _add(first, second)
    return _only_if(meet, first), heading


@numba.njit(cache=True)
def _circle(passes: Array) -> Bools:
    """Passes along the window's ring, if enough of them curve, and together they cover all of it."""
    followers, covering = np.empty(len(passes), np.bool_), np.zeros(SECTORS, np.int64)
    for i in range(len(passes)):
        followers[i] = passes[i]["sectors"] > 0
        for sector in range(SECTORS):
            covering[sector] += passes[i]["sectors"] >> sector & 1
    count = int(followers.sum())
    curving = int(_having(passes, records.CURVES).sum()) >= _MIN_CURVING_SHARE * count
    return _only_if(
        curving and int(covering.min()) >= max(_MIN_SECTOR_SHARE * count, min(2, count)), followers
    )


# Numba compiles array expressions slowly, so the steps below are plain loops.


@numba.njit(cache=True)
def _having(passes: Array, flags: int) -> Bools:
    chosen = np.empty(len(passes), np.bool_)
    for i in range(len(passes)):
        chosen[i] = passes[i]["flags"] & flags == flags
    return chosen


@numba.njit(cache=True)
def _only_if(condition: bool, chosen: Bools) -> Bools:
    return chosen if condition else np.zeros(len(chosen), np.bool_)


@numba.njit(cache=True)
def _add(chosen: Bools, more: Bools) -> None:
    for i in range(len(chosen)):
        chosen[i] |= more[i]


@numba.njit(cache=True)
def _offset(one: np.void, axis: int) -> int:
    """How far to the left of the centre a pass runs, looking along `axis`."""
    return one["offset"] if (one["heading"] - axis + 64) & 255 <= 128 else -one["offset"]


@numba.njit(cache=True)
def _mean_offset(passes: Array, chosen: Bools, axis: int) -> float:
    total = 0
    for i in range(len(passes)):
        total += chosen[i] * _offset(passes[i], axis)
    return total / max(int(chosen.sum()), 1)


@numba.njit(cache=True)
def _beside(passes: Array, chosen: Bools, axis: int, offset: float, reach: float) -> int:
    """How many of the chosen passes run within `reach` of an offset."""
    count = 0
    for i in range(len(passes)):
        count += chosen[i] & (abs(_offset(passes[i], axis) - offset) <= reach)
    return count


@numba.njit(cache=True)
def by_window(windows: Array, count: int) -> tuple[Ints, Ints]:
    """The order that groups passes by their window's number, and each window's offset in it."""
    offsets = np.zeros(count + 2, np.int64)
    for window in windows:
        offsets[window + 2] += 1
    offsets = np.cumsum(offsets)
    order = np.empty(len(windows), np.int64)
    for i, window in enumerate(windows):
        order[offsets[window + 1]] = i
        offsets[window + 1] += 1
    return order, offsets[:-1]
