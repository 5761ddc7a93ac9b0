"""Embeddings laid out on a plane by t-SNE, which is slow, so layouts are cached by content."""

import hashlib

import numpy as np

from curdnet_cli.storage import files
from curdnet_cli.storage.cache import cache_folder

MAX_CASES = 750
MIN_CASES = 4


def sample_cases(count: int) -> np.ndarray:
    """Which of `count` cases are drawn. More would only overlap."""
    return np.sort(np.random.default_rng(0).permutation(count)[:MAX_CASES])


def project(vectors: np.ndarray) -> np.ndarray:
    """(points, width) -> (points, 2)"""
    vectors = np.ascontiguousarray(vectors, dtype=np.float32)
    # A random start, because PCA's fails when all reports are the same.
    settings = {"perplexity": min(30, (len(vectors) - 1) / 3), "init": "random", "random_state": 0}
    key = files.digest([hashlib.sha256(vectors.data).hexdigest(), vectors.shape, settings])
    cached = cache_folder("tsne") / f"{key}.npy"
    try:
        return np.load(cached)
    except (OSError, ValueError, EOFError):
        from sklearn.manifold import TSNE

        points = TSNE(**settings).fit_transform(vectors)
    with files.replacing(cached) as scratch:
        np.save(scratch, points)
    return points
