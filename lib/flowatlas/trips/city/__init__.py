"""A simulated city: its streets, its traffic, and the GPS fixes that the traffic leaves."""
