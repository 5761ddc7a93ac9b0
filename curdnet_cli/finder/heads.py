"""The small networks on top of the backbone: one maps where lesions are, and one outlines them."""

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

CELLS = 2  # the map of lesions has this many cells along each side of a patch
OUTLINE_CELLS = 4


class LesionHead(nn.Module):
    """It is not told the organ, so a wrong guess at the organ cannot hide a lesion."""

    mean: Tensor
    spread: Tensor

    def __init__(self, channels: int, rows: int, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("spread", torch.ones(channels))
        self.project = nn.Linear(channels, width)
        self.depth = nn.Parameter(torch.zeros(rows, 1, width))
        self.near, self.wide, self.wider = (nn.Conv2d(width, width, 3, padding=1) for _ in range(3))
        self.whole = nn.Linear(2 * width, width)
        self.mix, self.out = nn.Conv2d(width, width, 1), nn.Conv2d(width, CELLS**2, 1)
        nn.init.constant_(self.out.bias, -3)  # type: ignore[arg-type]
        self.to(memory_format=torch.channels_last)

    def standardise_like(self, sample: Tensor) -> None:
        """Take the mean and spread of each channel from (frames, rows, columns, channels)."""
        self.mean.copy_(sample.mean(dim=(0, 1, 2)))
        self.spread.copy_(sample.std(dim=(0, 1, 2)).clamp(min=1e-4))

    def standardise(self, features: Tensor) -> Tensor:
        return (features.to(self.mean.device) - self.mean) / self.spread

    def forward(self, features: Tensor) -> Tensor:
        """Standardised (frames, rows, columns, channels) to logits of (frames, rows, columns).

        The logits have `CELLS` times as many rows and columns.
        """
        x = _gelu(self.project(features) + self.depth.to(features.dtype))
        x = F.dropout2d(x.permute(0, 3, 1, 2), 0.1, self.training)  # (frames, width, rows, columns)
        x = x + _gelu(self.near(x))
        context = _gelu(self.wide(F.avg_pool2d(x, 2)))
        context = context + _gelu(self.wider(context))
        summary = torch.cat([context.mean(dim=(2, 3)), context.amax(dim=(2, 3))], dim=1)
        context = context + self.whole(summary)[..., None, None]
        x = _gelu(self.mix(x + F.interpolate(context, x.shape[2:], mode="bilinear")))
        return F.pixel_shuffle(self.out(x), CELLS)[:, 0]


class OutlineHead(nn.Module):
    """Outlines the lesion at a given point, whether it is faint or plain."""

    def __init__(self, channels: int, width: int = 64) -> None:
        super().__init__()
        self.project, self.at_point = nn.Linear(channels, width), nn.Linear(width, width)
        self.place = nn.Linear(5, width)
        self.near, self.wide, self.last = (
            nn.Conv2d(width, width, 3, padding=step, dilation=step) for step in (1, 2, 1)
        )
        self.up = nn.Conv2d(width, 7 * OUTLINE_CELLS**2, 1)
        self.fine, self.out = nn.Conv2d(8, 16, 3, padding=1), nn.Conv2d(16, 1, 3, padding=1)
        nn.init.constant_(self.out.bias, -2)  # type: ignore[arg-type]
        self.to(memory_format=torch.channels_last)

    def forward(self, features: Tensor, pixels: Tensor, points: Tensor) -> Tensor:
        """Logits with the shape of `pixels`, which has `OUTLINE_CELLS` along each side of a patch.

        `features` are standardised (lesions, rows, columns, channels). `points` are (lesions, 2):
        x and y, as fractions of the scan's sides.
        """
        x = self.project(features)
        rows, columns = ((torch.arange(n, device=x.device) + 0.5) / n for n in x.shape[1:3])
        offsets = (
            torch.stack(torch.meshgrid(columns, rows, indexing="xy"), 2) - points[:, None, None]
        )
        nearness = torch.exp(-200 * offsets.square().sum(dim=3, keepdim=True))
        there = (x * nearness).sum(dim=(1, 2), keepdim=True) / nearness.sum(
            dim=(1, 2), keepdim=True
        )
        place = self.place(torch.cat([4 * offsets, 4 * offsets.abs(), 2 * nearness], dim=3))
        x = _gelu(x + self.at_point(there) + place).permute(0, 3, 1, 2)
        for layer in self.near, self.wide, self.last:
            x = x + _gelu(layer(x))
        coarse = F.pixel_shuffle(self.up(x), OUTLINE_CELLS)  # (lesions, 7, height, width)
        both = torch.cat([coarse, standardised(pixels)[:, None].to(coarse.dtype)], dim=1)
        return coarse[:, 0] + self.out(_gelu(self.fine(both)))[:, 0]


def _gelu(x: Tensor) -> Tensor:
    """Far below 0 its slope is a denormal number, with which Intel processors are very slow."""
    return F.gelu(x.clamp(min=-6))


def for_outlining(plane: np.ndarray, grid: tuple[int, int]) -> np.ndarray:
    """A view's plane at the size of an outline's map, for this many rows and columns of patches."""
    size = grid[1] * OUTLINE_CELLS, grid[0] * OUTLINE_CELLS
    return cv2.resize(plane, size, interpolation=cv2.INTER_AREA)


def standardised(pixels: Tensor) -> Tensor:
    """Each of (frames, height, width) by its own mean and spread, which takes out the gain."""
    grey = pixels.float() / 255
    spread, mean = torch.std_mean(grey, dim=(1, 2), keepdim=True)
    return (grey - mean) / (spread + 0.03)
