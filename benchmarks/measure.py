"""Timing for the benchmarks: commands, calls, and the baseline epoch."""

import json
import os
import platform
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

CURDNET = [sys.executable, "-m", "curdnet_cli"]
TRAINING_IMAGES = 10_304


@dataclass(frozen=True)
class Timed:
    seconds: float
    peak_gb: float
    output: str

    @property
    def json(self) -> Any:
        return json.loads(self.output)


def timed(command: list[Any], env: Mapping[str, str] | None = None) -> Timed:
    """Wall time and peak resident memory of one process."""
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            map(str, command), stdout=output, env={**os.environ, **(env or {})}
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise SystemExit(f"Failed: {' '.join(map(str, command))}")
        output.seek(0)
        return Timed(seconds, peak_gb(usage), output.read().decode())


def peak_gb(usage: resource.struct_rusage) -> float:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def curdnet(run: Path, *arguments: Any, cache: Path | None = None) -> Timed:
    env = {"CURDNET_CACHE": str(cache)} if cache else None
    return timed([*CURDNET, *arguments, "--run", run, "--json"], env)


def median_seconds(call: Callable[[], object], repeats: int) -> float:
    """After one call that warms up."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def baseline_epoch_seconds() -> float:
    """In a process of its own, whose memory then counts against nothing else."""
    return timed([sys.executable, "-m", "benchmarks.measure"]).json


def machine() -> str:
    info = Path("/proc/cpuinfo")
    names = (
        [line for line in info.read_text().splitlines() if "model name" in line]
        if info.exists()
        else []
    )
    return f"{names[0].partition(': ')[2] if names else platform.machine()}, {os.cpu_count()} cores"


def _baseline_epoch() -> float:
    """A plain fp32 ResNet101 forward and backward over the training images, from a few steps."""
    import timm
    import torch

    model, images = timm.create_model("resnet101"), torch.randn(16, 3, 224, 224)
    step = median_seconds(lambda: model(images).sum().backward(), 3)
    return step * TRAINING_IMAGES / len(images)


if __name__ == "__main__":
    print(_baseline_epoch())
