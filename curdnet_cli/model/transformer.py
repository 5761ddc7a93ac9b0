"""A vision transformer as a chain of layers from one feature map to the next."""

import torch.nn.functional as F
from timm.models import checkpoint_seq, is_model_in_modules
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn

from curdnet_cli.model.settings import BackboneSettings


def is_plain_transformer(architecture: str) -> bool:
    """ViT, DeiT, DINO, DINOv2, CLIP and SigLIP are. Swin, BEiT and EVA place patches otherwise."""
    return is_model_in_modules(architecture, ("vision_transformer", "deit"))


def cut_transformer(
    model: VisionTransformer, settings: BackboneSettings
) -> tuple[nn.Sequential, nn.Sequential, int]:
    """The frozen layers, the trained layers, and how many channels come out."""
    blocks, norm = list(model.blocks)[: settings.blocks], model.norm
    frozen = max(len(blocks) - settings.trained_blocks, 0) if settings.frozen_stride else None
    model.blocks = nn.Sequential(*blocks[:frozen])
    for name in ("norm", "fc_norm", "attn_pool"):
        setattr(model, name, nn.Identity())
    first = _FirstBlocks(model)
    if frozen is None:
        return nn.Sequential(), nn.Sequential(first, _LastBlocks([], norm)), model.embed_dim
    return nn.Sequential(first), nn.Sequential(_LastBlocks(blocks[frozen:], norm)), model.embed_dim


def recompute_blocks(layers: nn.Module) -> None:
    for module in layers.modules():
        if isinstance(module, VisionTransformer | _LastBlocks):
            module.grad_checkpointing = True


class _FirstBlocks(nn.Module):
    """From images to a map of their patches. The class and register tokens go no further."""

    def __init__(self, model: VisionTransformer) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor) -> Tensor:
        patch = self.model.patch_embed.feat_ratio()
        rows, columns = (max(round(side / patch), 1) for side in images.shape[2:])
        if images.shape[2:] != (size := (rows * patch, columns * patch)):
            images = F.interpolate(images, size, mode="bilinear")
        patches = self.model.forward_features(images)[:, self.model.num_prefix_tokens :]
        return patches.unflatten(1, (rows, columns)).permute(0, 3, 1, 2)


class _LastBlocks(nn.Module):
    """Each patch already carries its position, so these blocks take any crop of the map."""

    def __init__(self, blocks: list[nn.Module], norm: nn.Module) -> None:
        super().__init__()
        self.blocks, self.norm = nn.Sequential(*blocks), norm
        self.grad_checkpointing = False

    def forward(self, maps: Tensor) -> Tensor:
        patches = maps.flatten(2).transpose(1, 2)  # (frames, patches, channels)
        patches = (
            checkpoint_seq(self.blocks, patches)
            if self.grad_checkpointing
            else self.blocks(patches)
        )
        return self.norm(patches).transpose(1, 2).unflatten(2, maps.shape[2:])
