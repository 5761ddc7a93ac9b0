"""The lesion finder's settings."""

from typing import Annotated

from curdnet_cli.model.settings import UNSET_IF_EMPTY, SettingsGroup, setting


class FinderSettings(SettingsGroup):
    enabled: bool = setting(True, "Train the lesion finder.", alias="finder")
    weights: Annotated[str | None, UNSET_IF_EMPTY] = setting(
        None, "A file from `train-finder`. Not set: the shipped one.", alias="finder_weights"
    )
    backbone: str = setting(
        "vit_small_patch14_dinov2.lvd142m",
        "A timm vision transformer, or its folder.",
        alias="finder_backbone",
    )
    pretrained: bool = setting(True, "Start from pretrained weights.", alias="finder_pretrained")
    blocks: int = setting(6, "How many of its blocks are kept.", 1, 40, "finder_blocks")
    rows: int = setting(12, "Rows of patches that a scan is resized to.", 4, 64, "finder_rows")
    columns: int = setting(16, "Columns of patches.", 4, 64, "finder_columns")
    width: int = setting(96, "Channels of the head.", 8, 1024, "finder_width")
    views: int = setting(5000, "The most augmented frames to train on.", 16, alias="finder_views")
    epochs: int = setting(4, "Passes of the head over those frames.", 1, 1000, "finder_epochs")

    @property
    def shape(self) -> tuple[int, ...]:
        return self.blocks, self.rows, self.columns, self.width


TINY_FINDER = FinderSettings(
    backbone="test_vit",
    pretrained=False,
    blocks=1,
    rows=8,
    columns=8,
    width=24,
    views=600,
    epochs=12,
)
"""For simulated scans. It downloads nothing and trains in seconds."""
