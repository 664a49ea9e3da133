"""The records that pass from one step of detection to the next.

Inside a window, places are measured from its centre, with its side as the unit. An angle is a byte: 256ths
of a turn, anticlockwise from the grid's east.
"""

import numpy as np

# A window in which the network sees a pattern. `column` and `row` are its south-west cell on the lattice.
WINDOW = np.dtype(
    [
        ("period", "i4"),
        ("column", "i4"),
        ("row", "i4"),
        ("pattern", "i4"),
        ("probability", "f8"),
        ("typicality", "f8"),  # ranks windows: how sure the network is, and how central the traffic
        ("ring_x", "f8"),
        ("ring_y", "f8"),
        ("ring_radius", "f8"),  # 0 unless the pattern is a circle
    ]
)

# One trip's way through a window.
PASS = np.dtype(
    [
        ("window", "i4"),
        ("flags", "u2"),
        ("sectors", "u2"),  # a bit for each sector of the window's ring that it drives along
        ("entry_bearing", "u1"),  # from the window's centre
        ("exit_bearing", "u1"),
        ("entry_heading", "u1"),
        ("exit_heading", "u1"),
        ("heading", "u1"),  # from entry to exit
        ("offset", "i1"),  # of that line from the centre, to the left, in hundredths
    ]
)
BLIND = 1  # its fixes are too far apart to show what it did; it has no other flag
NEW_VEHICLE = 2  # the first pass of its vehicle through this window
ENTERS = 4  # it comes in from outside, rather than starting in the middle
LEAVES = 8
RUNS_STRAIGHT = 16
RUNS_ON = 32  # straight, or gently bent
TURNS_LEFT = 64
TURNS_RIGHT = 128
ZIGZAGS = 256
CURVES = 512  # it bends round the window's ring, rather than just touching it
MATCHES_DRAWING = 1024
GOES_THROUGH = 2048  # it neither starts nor ends in the middle

# What the passes through one window say about the pattern proposed there.
EVIDENCE = np.dtype(
    [
        ("window", "i4"),
        ("passes", "i4"),
        ("blind", "i4"),
        ("vehicles", "i4"),
        ("followers", "i4"),
        ("found", "i4"),  # the richest pattern that most passes follow, or OTHER
        ("rival", "i4"),  # the richest pattern that they may follow, allowing for chance, or OTHER
        ("heading", "f8"),  # in radians, anticlockwise from east; NaN for circles
    ]
)
