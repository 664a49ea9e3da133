"""Road networks, map matching and junction sequences."""
