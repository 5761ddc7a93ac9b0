"""Activation checkpointing: keep few activations, and compute the rest again going backward."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import groupby

from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

_PIECES = 6  # of a long stage, such as ResNet101's third, which has 23 blocks


def recomputed(layers: nn.Sequential, maps: Tensor) -> Tensor:
    """The same result, gradients and batch statistics as `layers(maps)`, in far less memory."""
    for piece in _pieces(layers):
        contexts = partial(lambda piece: (nullcontext(), _statistics_kept(piece)), piece)
        maps = checkpoint(piece, maps, use_reentrant=False, context_fn=contexts)
    return maps


def _pieces(layers: nn.Sequential) -> Iterator[nn.Module]:
    # A stem's loose layers stay together, since one of them may overwrite its input.
    for is_stage, group in groupby(layers, lambda layer: type(layer) is nn.Sequential):
        for stage in group if is_stage else [nn.Sequential(*group)]:
            blocks = list(stage.children())
            divisible = is_stage and all(any(block.children()) for block in blocks)
            size = -(-len(blocks) // _PIECES) if divisible else len(blocks)
            yield from (nn.Sequential(*blocks[i : i + size]) for i in range(0, len(blocks), size))


@contextmanager
def _statistics_kept(piece: nn.Module) -> Iterator[None]:
    """Batch norms would otherwise count the batch twice in their running statistics."""
    norms = [
        (norm, norm.momentum, norm.num_batches_tracked)
        for norm in piece.modules()
        if isinstance(norm, nn.BatchNorm2d)
    ]
    for norm, _, _ in norms:
        norm.momentum, norm.num_batches_tracked = 0.0, None
    try:
        yield
    finally:
        for norm, momentum, count in norms:
            norm.momentum, norm.num_batches_tracked = momentum, count
