"""A report that a draft may be, with the n-gram keys by which it is compared with others."""

import zlib
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import torch

from curdnet_cli.model.vocabulary import Words

ORDERS = 2  # longer n-grams cost more, and chose no better drafts on val
_MIX = np.uint64(0x9E3779B97F4A7C15)


def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """numpy's own BLAS threads would spin on torch's cores, which doubles a draft's time."""
    return (torch.from_numpy(left) @ torch.from_numpy(right)).numpy()


@dataclass(frozen=True)
class Candidate:
    words: Words
    findings: frozenset[str]

    @cached_property
    def hashes(self) -> np.ndarray:
        return np.array([_hash(word) for word in self.words], dtype=np.uint64)

    @cached_property
    def pairs(self) -> np.ndarray:
        """A key for each pair of neighbouring words, in their order."""
        return self.hashes[:-1] * _MIX + self.hashes[1:]

    @cached_property
    def ngrams(self) -> list[np.ndarray]:
        """A key for each n-gram of each order. A repeat has a key of its own, as BLEU clips it."""
        orders, keys = [], self.hashes
        for order in range(1, ORDERS + 1):
            ranked = np.sort(keys)
            repeats = np.arange(len(ranked)) - np.searchsorted(ranked, ranked)
            orders.append(ranked + repeats.astype(np.uint64))
            keys = keys[:-1] * _MIX + self.hashes[order:]
        return orders


@lru_cache(maxsize=1 << 16)
def _hash(word: str) -> int:
    return zlib.crc32(word.strip().lower().encode()) << 16 | 1
