"""Time and peak memory of ranking a split against itself: python benchmarks/ranking.py"""

import json
import time
import tracemalloc

import numpy as np

from curdnet_cli.run.embeddings import Embeddings
from curdnet_cli.scoring.ranking import rank


def measure(cases: int) -> dict:
    points = np.random.default_rng(0).standard_normal((2, cases, 256), np.float32)
    points /= np.linalg.norm(points, axis=2, keepdims=True)
    ids = [str(case) for case in range(cases)]
    tracemalloc.start()
    start = time.process_time()
    rank(Embeddings(ids, *points), ids, "i2t", 5)
    seconds, (_, peak) = time.process_time() - start, tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return {"cases": cases, "cpu_seconds": round(seconds, 1), "peak_mb": round(peak / 1e6)}


if __name__ == "__main__":
    print(json.dumps([measure(cases) for cases in (1474, 10000)]))
