"""The built-in movement patterns. A model lists these first, then any of the user's own."""

PATTERNS = (
    "straight",
    "left",
    "right",
    "converge",
    "diverge",
    "cross",
    "reverse",
    "zigzag",
    "clockwise",
    "counter_clockwise",
)
STRAIGHT, LEFT, RIGHT, CONVERGE, DIVERGE, CROSS, REVERSE, ZIGZAG, CLOCKWISE, COUNTER_CLOCKWISE = range(10)
BUILT_IN = len(PATTERNS)
OTHER = -1  # the paper's K11: background and noise

# What each pattern becomes in a mirror.
MIRRORED = (STRAIGHT, RIGHT, LEFT, CONVERGE, DIVERGE, CROSS, REVERSE, ZIGZAG, COUNTER_CLOCKWISE, CLOCKWISE)

# A pattern may be a part of a richer one: the arm of a fork is straight, and a zigzag is made of turns.
# The last entry is for the user's own classes.
RICHNESS = (0, 2, 2, 3, 3, 4, 1, 5, 6, 6, 7)
