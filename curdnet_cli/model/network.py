"""CURDNet: one backbone under a ReportMatcher and a ReportGenerator."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from curdnet_cli.model.backbone import Backbone
from curdnet_cli.model.generator import ReportGenerator
from curdnet_cli.model.matcher import ReportMatcher
from curdnet_cli.model.settings import ModelSettings
from curdnet_cli.model.vocabulary import Vocabulary

GRID = (2, 3)
"""The tokens that an image is pooled to, when images are kept apart."""


@dataclass(frozen=True)
class Outputs:
    """What the network tells apart. Lists only grow when a model is adapted to new data."""

    organs: list[str]
    findings: list[str]
    """Each as `organ/finding`."""
    terms: list[str]
    """Words and word pairs that the backbone learns to predict."""
    text_width: int
    """The width of the text encoder's output, or 0 with none."""


@dataclass(frozen=True)
class ImageFeatures:
    """What the network makes of a batch of cases' images."""

    case: Tensor  # (cases, features)
    frames: Tensor  # (frames, channels)
    alone: Tensor  # (frames, features), each as `case` would be with no other frame
    frame_organs: Tensor  # (frames, organs), logits
    tokens: Tensor  # (cases, tokens, width)
    present: Tensor  # (cases, tokens), False for padding


class CURDNet(nn.Module):
    def __init__(
        self, settings: ModelSettings, backbone: Backbone, vocabulary: Vocabulary, outputs: Outputs
    ) -> None:
        super().__init__()
        self.settings, self.vocabulary, self.outputs = settings, vocabulary, outputs
        self.backbone = backbone
        channels, width = backbone.channels, settings.generator.width
        pooled = self.feature_width = channels * (2 if settings.backbone.max_pool else 1)

        self.to_token = nn.Linear(channels, width)
        if settings.generator.separate_images:
            self.places = nn.Parameter(0.1 * torch.randn(GRID[0] * GRID[1], width))
            self.whole_image = nn.Linear(pooled, width)
        self.starts = nn.Embedding(
            len(outputs.organs) if settings.generator.organ_token else 1, width
        )
        self.generator = ReportGenerator(settings.generator, len(vocabulary))
        self.organ_head = nn.Linear(pooled, len(outputs.organs))
        self.findings_head = nn.Linear(pooled, len(outputs.findings)) if outputs.findings else None
        self.terms_head = nn.Linear(pooled, len(outputs.terms)) if outputs.terms else None
        # Last, so that with the same seed all else starts the same with and without a matcher.
        self.matcher = None
        if settings.matcher.enabled:
            self.matcher = ReportMatcher(
                settings.matcher, pooled, outputs.text_width, len(vocabulary)
            )

    def forward(self, frozen: Tensor, counts: Sequence[int]) -> ImageFeatures:
        """`frozen` holds the frames of all cases in a row, and `counts` how many each has."""
        parts = [frozen] if self.training else frozen.split(64)  # a long exam in bounded memory
        maps = torch.cat([self.backbone(part) for part in parts])  # (frames, channels, h, w)
        mean = maps.mean(dim=(2, 3))
        peak = (
            F.adaptive_max_pool2d(maps, 1).flatten(1) if self.settings.backbone.max_pool else None
        )
        frame = _describe(mean, peak)
        case = _describe(
            _over_frames(mean, counts, "mean"),
            None if peak is None else _over_frames(peak, counts, "amax"),
        )

        if self.settings.generator.separate_images:
            cells = _pool_to_grid(maps).flatten(2).transpose(1, 2)  # (frames, cells, channels)
            tokens = self.to_token(F.layer_norm(cells, cells.shape[-1:])) + self.places
            # With no order among images, this is what ties one image's tokens together.
            tokens = tokens + self.whole_image(frame)[:, None]
            tokens = pad_sequence(list(tokens.split(list(counts))), batch_first=True).flatten(1, 2)
            lengths = torch.tensor(counts, device=maps.device) * cells.shape[1]
            present = torch.arange(tokens.shape[1], device=maps.device) < lengths[:, None]
        else:
            tokens = self.to_token(_over_frames(maps, counts, "mean").flatten(2).transpose(1, 2))
            present = tokens.new_ones(tokens.shape[:2], dtype=torch.bool)

        # The organ is read off the features without shaping them, as the paper has no such loss.
        organs = self.organ_head(frame.detach()).float()
        if self.settings.backbone.max_pool:
            case = F.dropout(case, self.settings.generator.dropout, self.training)
        return ImageFeatures(case, mean, frame, organs, tokens.float(), present)

    def start_tokens(self, organs: Tensor) -> Tensor:
        """The decoder's first input for each case: (cases, 1, width)."""
        return self.starts(organs if self.settings.generator.organ_token else organs * 0)[:, None]


def _describe(mean: Tensor, peak: Tensor | None) -> Tensor:
    """A small lesion hardly moves an image's mean, but it does set a maximum."""
    if peak is None:
        return mean
    return torch.cat([F.layer_norm(part, part.shape[-1:]) for part in (mean, peak)], dim=-1)


def _over_frames(values: Tensor, counts: Sequence[int], reduce: str) -> Tensor:
    return torch.stack([getattr(part, reduce)(dim=0) for part in values.split(list(counts))])


def _pool_to_grid(maps: Tensor) -> Tensor:
    if maps.device.type == "mps":  # its adaptive pooling needs sizes that divide
        return F.adaptive_avg_pool2d(maps.cpu(), GRID).to(maps.device)
    return F.adaptive_avg_pool2d(maps, GRID)
