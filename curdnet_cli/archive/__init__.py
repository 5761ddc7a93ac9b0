"""Saved and signed cases, and their search and export."""
