"""Saves one step's gradients. A test runs it as one process and as two."""

import sys
from pathlib import Path

import torch
from safetensors.torch import save_file

from curdnet_cli.progress import SILENT
from curdnet_cli.run.dataset import read_dataset
from curdnet_cli.run.directory import Run
from curdnet_cli.training.checkpoint import Checkpoints
from curdnet_cli.training.loop import Trainer, new_accelerator
from curdnet_cli.training.settings import DEMO, Settings
from curdnet_cli.training.setup import set_up

run, target = Run(Path(sys.argv[1])), sys.argv[2]
# Dropout masks and batch statistics belong to a process, so neither can be the same in two.
settings = Settings().changed(DEMO | {"finder": False, "dropout": 0.0, "train_batch_norm": False})
accelerator, hardware = new_accelerator(settings.changed({"precision": "fp32"}), "cpu")
setup = set_up(read_dataset(run), settings, hardware, SILENT)
Trainer(setup, accelerator, Checkpoints(run.checkpoints), SILENT).backward(step=3)
if accelerator.is_main_process:
    named = setup.bundle.network.named_parameters()
    gradients = {name: weights.grad.contiguous() for name, weights in named}
    save_file(gradients | {"processes": torch.tensor(accelerator.num_processes)}, target)
accelerator.end_training()
