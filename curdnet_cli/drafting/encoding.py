"""One pass of the network over cases' images, and what drafting and retrieval keep of it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from curdnet_cli.model.frames import Frames
from curdnet_cli.model.hardware import Hardware
from curdnet_cli.model.network import CURDNet, ImageFeatures

_FRAMES_AT_ONCE = 64


@dataclass(frozen=True)
class CaseEncoding:
    keys: tuple[int, ...]
    embedding: np.ndarray | None
    """The place in the joint space, or None with no matcher."""
    tokens: Tensor  # (tokens, width)
    organs: Tensor  # (frames, organs), probabilities
    findings: dict[str, float]
    """The probability of each `organ/finding`, if the case is of that organ."""
    descriptions: Tensor  # (frames, features), for telling unfamiliar images
    frame_findings: dict[int, Tensor]
    """By key, the findings' logits of each frame alone."""


def in_batches(cases: Iterable[Frames]) -> Iterator[list[Frames]]:
    batch: list[Frames] = []
    for case in cases:
        if batch and sum(len(frames.keys) for frames in (*batch, case)) > _FRAMES_AT_ONCE:
            yield batch
            batch = []
        batch.append(case)
    if batch:
        yield batch


def padded_tokens(encodings: Sequence[CaseEncoding]) -> tuple[Tensor, Tensor]:
    """The visual tokens as one batch, and which of them are not padding."""
    present = [
        encoding.tokens.new_ones(len(encoding.tokens), dtype=torch.bool) for encoding in encodings
    ]
    tokens = [encoding.tokens for encoding in encodings]
    return pad_sequence(tokens, batch_first=True), pad_sequence(present, batch_first=True)


@torch.no_grad()
def encode(
    network: CURDNet, cases: Sequence[Frames], hardware: Hardware, exact: bool = True
) -> list[CaseEncoding]:
    """`exact` computes in fp32, in which a case's result hardly depends on its batch."""
    counts = [len(case.keys) for case in cases]
    frozen = torch.cat([case.values for case in cases]).to(hardware.device)
    with hardware.autocast(not exact):
        features = network(frozen, counts)
    return _encodings(network, cases, frozen, features)


def _encodings(
    network: CURDNet, cases: Sequence[Frames], frozen: Tensor, features: ImageFeatures
) -> list[CaseEncoding]:
    counts = [len(case.keys) for case in cases]
    embeddings = (
        network.matcher.embed_images(features.case).cpu().numpy() if network.matcher else None
    )
    head = network.findings_head
    probabilities = head(features.case).sigmoid().tolist() if head else [[]] * len(cases)
    alone = (head(features.alone) if head else features.alone[:, :0]).cpu().split(counts)
    # The frozen layers still describe texture and colour in general; the trained ones, anatomy.
    texture = frozen.mean(dim=(1, 2), dtype=torch.float32)
    levels = texture.abs() if network.backbone.spec.by_blocks else texture  # a transformer's cancel
    texture = texture / levels.mean(dim=1, keepdim=True).abs().clamp(min=1e-6)
    anatomy = torch.nn.functional.layer_norm(features.frames, features.frames.shape[-1:])
    descriptions = torch.cat([texture, anatomy], dim=1).cpu().split(counts)
    organs = features.frame_organs.softmax(dim=1).cpu().split(counts)
    return [
        CaseEncoding(
            case.keys,
            None if embeddings is None else embeddings[i],
            features.tokens[i][features.present[i]],
            organs[i],
            dict(zip(network.outputs.findings, probabilities[i], strict=True)),
            descriptions[i],
            dict(zip(case.keys, alone[i], strict=True)),
        )
        for i, case in enumerate(cases)
    ]
