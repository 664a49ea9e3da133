"""Maps of movement patterns from raw GPS."""

from flowatlas.errors import UserError

# Lazy, because the command and every executor import this package too.
lazy from flowatlas.api import classify, detect, detect_tables, flow_image, followers
lazy from flowatlas.patterns.flow_image import as_rgb
lazy from flowatlas.roads.api import match
lazy from flowatlas.roads.reading import read_network

__all__ = [
    "UserError",
    "as_rgb",
    "classify",
    "detect",
    "detect_tables",
    "flow_image",
    "followers",
    "match",
    "read_network",
]
