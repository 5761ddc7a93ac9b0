"""The paths, records and staleness of a run directory."""
