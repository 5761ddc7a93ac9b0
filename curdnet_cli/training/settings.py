"""Every setting of a training, and the presets."""

import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from curdnet_cli.corpus.echodice import DEFAULT_BATCH_SIZE, DEFAULT_SEED, Strategy
from curdnet_cli.errors import CurdnetError
from curdnet_cli.finder.settings import TINY_FINDER, FinderSettings
from curdnet_cli.model.settings import (
    FROM_LIST,
    UNSET_IF_EMPTY,
    Count,
    ModelSettings,
    SettingsGroup,
    setting,
)
from curdnet_cli.wording.phrasebook import MIN_PATIENTS

OWN = "own"
"""What a setting holds in place of the name of a researcher's own code."""
_MAX_CONFIG_BYTES = 1 << 20
FileName = Annotated[str | None, UNSET_IF_EMPTY]


class BatchSettings(SettingsGroup):
    sampler: Literal[Strategy, "own"] = setting("echodice", "How batches are drawn.")
    size: int = setting(DEFAULT_BATCH_SIZE, "Over all processes.", 1, 4096, alias="batch_size")
    k: Count = setting(None, "Organs in a batch. Not set: the most that divide the batch size.", 1)
    train_size: Count = setting(None, "Resize to this square for training.", 1, 1024)
    train_crop: float = setting(0.875, "Train on random crops of this share of each side.", 0.1, 1)
    train_frames: int = setting(4, "A step sees at most this many of a case's frames.", 1)


class EpochSettings(SettingsGroup):
    most: int = setting(4, "The most epochs to train for.", 1, alias="epochs")
    patience: int = setting(3, "Stop after this many epochs with no better val score.", 1)
    epoch_steps: Count = setting(None, "Steps in an epoch. Not set: one pass over the cases.", 1)
    min_epoch_steps: int = setting(40, "With no epoch_steps, a small data set gets this many.")
    checkpoint_seconds: float = setting(300.0, "Between checkpoints, besides one each epoch.")
    val_cases: int = setting(1000, "The most val cases to score after each epoch.", 1)
    select_on_findings: bool = setting(True, "Keep the best epoch by findings and BLEU-4 alike.")


class OptimizerSettings(SettingsGroup):
    name: Literal["adamw", "amsgrad"] = setting("adamw", "AdamW, or Adam.", alias="optimizer")
    schedule: Literal["linear", "step"] = setting("linear", "Fall to 0, or drop tenfold at 60%.")
    learning_rate: float = setting(1e-3, "For all but the pretrained encoders.")
    encoder_learning_rate: float = setting(2e-3, "For the backbone and a trained text encoder.")
    block_learning_rate: float = setting(1e-4, "In its place, for a vision transformer's blocks.")
    weight_decay: float = setting(0.05, "Weight decay.")
    clip_value: Annotated[float | None, UNSET_IF_EMPTY] = setting(None, "Clip gradient values.", 0)
    train_batch_norm: bool = setting(True, "Update the trained layers' batch statistics.")
    recompute: bool = setting(False, "Save memory by computing the encoders' activations twice.")


class TargetSettings(SettingsGroup):
    lexicon: FileName = setting(None, "A findings lexicon of your own.")
    min_patients: int = setting(MIN_PATIENTS, "A token needs this many patients who share it.", 1)
    phrases: int = setting(1000, "Phrases to learn as single tokens. 0: one token a word.")
    terms: int = setting(768, "Words and word pairs for the backbone to predict. 0: none.")


class LossSettings(SettingsGroup):
    matcher_loss: float = setting(0.5, "Weight of the contrastive loss.")
    terms_loss: float = setting(10.0, "Weight of the loss on words and word pairs.")
    findings_loss: float = setting(2.0, "Weight of the loss on findings.")
    same_report_matches: bool = setting(True, "Identical reports are positives for each other.")
    extra_reports: int = setting(256, "Training reports added to each batch's candidates.")
    extra_loss: Annotated[Literal["own"] | None, UNSET_IF_EMPTY] = setting(
        None, "A loss of your own, as FILE.py:NAME."
    )
    extra_loss_weight: float = setting(1.0, "Its weight.")


class Settings(ModelSettings):
    """All that a training needs."""

    organs: Annotated[tuple[str, ...] | None, FROM_LIST, UNSET_IF_EMPTY] = setting(
        None, "The organs to learn. Not set: all."
    )
    seed: int = setting(DEFAULT_SEED, "Seeds weights, batches and augmentation.", high=2**32 - 1)
    init: FileName = setting(None, "A model bundle to start from.")
    batches: BatchSettings = BatchSettings()
    epochs: EpochSettings = EpochSettings()
    optimizer: OptimizerSettings = OptimizerSettings()
    targets: TargetSettings = TargetSettings()
    losses: LossSettings = LossSettings()
    finder: FinderSettings = FinderSettings()

    @classmethod
    def stored(cls, values: Mapping[str, Any]) -> Self:
        """Format 1 had no finder, and made a token of every word."""
        # Recomputing changes no result, so an earlier `paper` training is taken to have it.
        recompute = values.get("train_text_encoder", False)
        return super().stored(
            {"finder": False, "min_patients": 1, "recompute": recompute, **values}
        )


# What the paper's model is and learns from, whatever its size. The ablation's rows have it too.
PAPER_METHOD: dict[str, Any] = {
    "separate_images": False,
    "max_pool": False,
    "organ_token": False,
    "phrases": 0,
    "terms": 0,
    "findings_loss": 0.0,
    "same_report_matches": False,
    "extra_reports": 0,
    "select_on_findings": False,
    "decode": "greedy",
    "finder": False,
}

PRESETS: dict[str, dict[str, Any]] = {
    "fast": {},
    "best": {
        "image_height": 224,
        "frozen_stride": 4,
        "dropout": 0.15,
        "samples": 16,
        "neighbours": 192,
        "neighbour_temperature": 1.5,
        "case_weight": 0.4,
        "recall_weight": 1.4,
        "sampler": "echodice-mild",
        "train_crop": 0.8,
        "epochs": 9,
        "patience": 5,
        "weight_decay": 0.1,
    },
    "paper": {
        **PAPER_METHOD,
        "recompute": True,
        "backbone": "resnet101",
        "frozen_stride": None,
        "last_stride": 32,
        "image_height": 224,
        "image_width": 224,
        "train_size": 256,
        "crop_to_scan": False,
        "width": 512,
        "heads": 8,
        "max_tokens": 150,
        "joint_width": 1024,
        "text_encoder": "bert-base-chinese",
        "train_text_encoder": True,
        "epochs": 100,
        "patience": 15,
        "min_epoch_steps": 0,
        "optimizer": "amsgrad",
        "schedule": "step",
        "encoder_learning_rate": 5e-5,
        "block_learning_rate": 5e-5,
        "weight_decay": 5e-5,
        "clip_value": 0.1,
    },
}

# Small enough to learn simulated scans from random weights in a minute.
DEMO: dict[str, Any] = {
    **TINY_FINDER.flat(),
    "backbone": "test_resnet",
    "pretrained": False,
    "frozen_stride": None,
    "last_stride": 32,
    "image_height": 96,
    "image_width": 96,
    "text_encoder": "none",
    "width": 64,
    "feedforward": 128,
    "heads": 2,
    "epochs": 6,
    "learning_rate": 3e-3,
    "encoder_learning_rate": 5e-3,
}


def preset(name: str) -> Settings:
    if name not in PRESETS:
        raise CurdnetError(f"There is no preset '{name}'. Choose from {', '.join(PRESETS)}.")
    return Settings().changed(PRESETS[name])


def closest_preset(settings: Settings) -> tuple[str, dict[str, Any]]:
    """The preset that takes the fewest changes to become these settings, and those changes."""
    presets = {name: preset(name).flat() for name in PRESETS}
    changes = {
        name: {key: value for key, value in settings.flat().items() if value != own[key]}
        for name, own in presets.items()
    }
    return min(changes.items(), key=lambda item: len(item[1]))


def read_config(path: Path) -> dict[str, Any]:
    """A TOML file, or JSON if its name says so."""
    if not path.is_file():
        raise CurdnetError(f"The settings file {path} does not exist.")
    if path.stat().st_size > _MAX_CONFIG_BYTES:
        raise CurdnetError(f"{path} is over 1 MB, which is too large for a settings file.")
    parse = json.loads if path.suffix.lower() == ".json" else tomllib.loads
    try:
        values = parse(path.read_text("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise CurdnetError(
            f"{path} cannot be read: {error}. Write UTF-8 TOML, with lines such as `epochs = 3`, "
            "or JSON in a file named .json."
        ) from error
    if not isinstance(values, Mapping):
        raise CurdnetError(f"{path} must map the names of settings to values.")
    values = _flattened(values, Settings())
    for name, reference in code_references(values).items():
        place, _, attribute = reference.rpartition(":")
        # A module beside the settings file is found there, whatever the working directory.
        for candidate in (place, f"{place.replace('.', '/')}.py"):
            if candidate.endswith(".py") and (path.parent / candidate).is_file():
                values[name] = f"{path.parent / candidate}:{attribute}"
    return values


def _flattened(values: Mapping[str, Any], group: SettingsGroup) -> dict[str, Any]:
    """By flat name. In a group's section, a setting may go by its name within the group."""
    flat: dict[str, Any] = {}
    fields = type(group).model_fields
    for key, value in values.items():
        name = key.strip().lower().replace("-", "_")
        inner = dict(group).get(name)
        if isinstance(value, Mapping) and isinstance(inner, SettingsGroup):
            found = _flattened(value, inner)
            inner.changed(dict.fromkeys(found.keys() - inner.flat().keys()))  # names a stray one
        else:
            found = {(name in fields and fields[name].alias) or name: value}
        if twice := found.keys() & flat.keys():
            raise CurdnetError(f"The settings file sets {min(twice)} twice. Keep one.")
        flat |= found
    return flat


def code_references(overrides: Mapping[str, Any]) -> dict[str, str]:
    """The settings that name the user's own code, as `FILE.py:NAME` or `package.module:NAME`."""
    named = {name: overrides.get(name) for name in ("sampler", "extra_loss")}
    for name, value in named.items():
        hint = isinstance(value, str) and ":" not in value and (name != "sampler" or "." in value)
        if hint and value not in ("", OWN):
            raise CurdnetError(f'Name your own code as {name} = "FILE.py:NAME", not "{value}".')
    return {name: value for name, value in named.items() if isinstance(value, str) and ":" in value}
