"""The timm backbone that matcher and generator share, cut into a frozen and a trained part."""

import copy
import logging
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import timm
import torch
from torch import Tensor, nn

from curdnet_cli.errors import CurdnetError
from curdnet_cli.model.hardware import Hardware
from curdnet_cli.model.pretrained import local_folder, unavailable
from curdnet_cli.model.settings import BackboneSettings
from curdnet_cli.model.winograd import use_winograd
from curdnet_cli.storage.files import read_json


@dataclass(frozen=True)
class BackboneSpec:
    """Rebuilds a backbone with no network: a name in timm's registry, and its normalisation."""

    architecture: str
    mean: list[float]
    std: list[float]


class Backbone(nn.Module):
    def __init__(self, spec: BackboneSpec, settings: BackboneSettings, **timm_options: Any) -> None:
        super().__init__()
        if not timm.is_model(spec.architecture) or ":" in spec.architecture:
            raise CurdnetError(f"timm {timm.__version__} has no model '{spec.architecture}'.")
        model = timm.create_model(spec.architecture, features_only=True, **timm_options)
        self.spec = spec
        self.lower, self.upper, self.channels = _cut(model, settings)
        self.lower.requires_grad_(False)
        use_winograd(self.upper)
        self.to(memory_format=torch.channels_last)
        self._folded: list[nn.Module] = []  # in a list, so that it is no part of the state

    def train(self, mode: bool = True) -> "Backbone":
        super().train(mode)
        self.lower.eval()
        return self

    @torch.no_grad()
    def frozen_features(self, pixels: Tensor, hardware: Hardware) -> Tensor:
        """What the cache holds for a frame, rounded as it is stored: (frames, h, w, channels)."""
        if not len(self.lower):
            return pixels
        bf16 = hardware.precision == "bf16"
        dtype = torch.bfloat16 if bf16 else torch.float32
        if not self._folded:
            self._folded.append(_fold_batch_norms(copy.deepcopy(self.lower).eval()).to(dtype))
        features = self._folded[0](self._normalise(pixels.to(hardware.device)).to(dtype))
        return features.permute(0, 2, 3, 1).to("cpu", torch.bfloat16 if bf16 else torch.float16)

    def forward(self, frozen: Tensor) -> Tensor:
        if not len(self.lower):
            maps = self._normalise(frozen)
        elif torch.is_autocast_enabled(frozen.device.type):
            maps = frozen.permute(0, 3, 1, 2)
        else:
            maps = frozen.permute(0, 3, 1, 2).float()
        return self.upper(maps).float()  # (frames, channels, h, w)

    def _normalise(self, pixels: Tensor) -> Tensor:
        mean, std = torch.tensor([self.spec.mean, self.spec.std], device=pixels.device) * 255
        return pixels.float().sub_(mean).div_(std).permute(0, 3, 1, 2)


def new_backbone(settings: BackboneSettings, pretrained: bool) -> Backbone:
    """A backbone to train, by timm's name or from a folder in timm's layout."""
    name = settings.backbone
    logging.getLogger("timm").setLevel(logging.ERROR)  # it warns of the classifier that we drop
    try:
        if pretrained and (folder := local_folder(name)):
            config = read_json(folder / "config.json")
            architecture, colours = config["architecture"], config["pretrained_cfg"]
            options = {"pretrained_cfg_overlay": {"file": str(folder / "model.safetensors")}}
        else:
            architecture, options = name, {}
            colours = vars(timm.get_pretrained_cfg(name) or timm.models.PretrainedCfg())
        spec = BackboneSpec(architecture, list(colours["mean"]), list(colours["std"]))
        return Backbone(spec, settings, pretrained=pretrained, **options)
    except CurdnetError:
        raise
    except Exception as error:  # the hub, its HTTP client and timm each raise their own
        raise unavailable("backbone", name, error) from error


class _OneMap(nn.Module):
    def __init__(self, model: nn.Module, stage: int) -> None:
        super().__init__()
        self.model, self.stage = model, stage

    def forward(self, images: Tensor) -> Tensor:
        maps = self.model(images)[self.stage]
        return maps.permute(0, 3, 1, 2) if _is_channels_last(self.model) else maps


def _is_channels_last(model: nn.Module) -> bool:
    return str(getattr(model, "output_fmt", "")).endswith("NHWC")


def _cut(model: Any, settings: BackboneSettings) -> tuple[nn.Sequential, nn.Sequential, int]:
    """The frozen layers, the trained layers, and how many channels come out."""
    strides, frozen = model.feature_info.reduction(), settings.frozen_stride
    last = max((i for i, stride in enumerate(strides) if stride <= settings.last_stride), default=0)
    channels = model.feature_info.channels()[last]
    # timm rebuilds a network as a ModuleDict only where it is a plain chain of stages.
    layers: list[nn.Module] = [_OneMap(model, last)]
    ends = {0: 0, strides[last]: 1}
    if isinstance(model, nn.ModuleDict) and not _is_channels_last(model):
        taps: Any = model.return_layers
        tapped = zip(strides[: last + 1], taps, strict=False)
        ends = {0: 0} | {stride: list(model).index(name) + 1 for stride, name in tapped}
        layers = list(model.values())[: ends[strides[last]]]
    if (cut := ends.get(min(frozen, strides[last]))) is None:
        raise CurdnetError(
            f"{settings.backbone} cannot be cut at stride {frozen}. "
            f"Set frozen_stride to one of {', '.join(map(str, ends))} in --config."
        )
    return nn.Sequential(*layers[:cut]), nn.Sequential(*layers[cut:]), channels


def _fold_batch_norms(network: nn.Module) -> nn.Module:
    """Merge each batch norm into the convolution before it, in ResNets, whose order is known."""
    for parent in list(network.modules()):
        if isinstance(parent, nn.Sequential) or type(parent).__module__ == "timm.models.resnet":
            children = list(parent.named_children())
            for (first, conv), (second, norm) in pairwise(children):
                if type(conv) is nn.Conv2d and type(norm) is nn.BatchNorm2d:
                    setattr(parent, first, nn.utils.fuse_conv_bn_eval(conv, norm))
                    setattr(parent, second, nn.Identity())
    return network.to(memory_format=torch.channels_last)
