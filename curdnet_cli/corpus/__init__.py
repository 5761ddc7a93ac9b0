"""Cases: their checks, splits and sampling, and simulated ones."""
