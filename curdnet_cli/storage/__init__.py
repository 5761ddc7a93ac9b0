"""Atomic files, digests and the cache."""
