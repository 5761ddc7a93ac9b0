"""Outlined scans: reading them as they are distributed, checking them, and their masks."""
