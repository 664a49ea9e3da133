"""Maps of movement patterns from raw GPS."""
