"""The reading room's routes, guards and page."""
