"""Which device to compute on, and in what precision."""

import ctypes
import platform
from dataclasses import dataclass
from pathlib import Path

import torch

from curdnet_cli.errors import CurdnetError


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    precision: str

    @classmethod
    def choose(
        cls, device: str | torch.device | None = None, precision: str = "auto"
    ) -> "Hardware":
        if device is None:
            cuda, mps = torch.cuda.is_available(), torch.backends.mps.is_available()
            device = "cuda" if cuda else "mps" if mps else "cpu"
        try:
            chosen = torch.empty(0, device=device).device
        except (RuntimeError, AssertionError) as error:
            raise CurdnetError(f"The device '{device}' cannot be used: {error}") from error
        if precision == "auto":
            precision = "bf16" if _has_fast_bf16(chosen) else "fp32"
        return cls(chosen, precision)

    def autocast(self, enabled: bool = True) -> torch.autocast:
        enabled = enabled and self.precision == "bf16"
        return torch.autocast(self.device.type, torch.bfloat16, enabled=enabled)


def _has_fast_bf16(device: torch.device) -> bool:
    """Emulated bf16 is slower than fp32, so it counts only where the hardware has it."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    flags = Path("/proc/cpuinfo")
    return device.type == "cpu" and flags.exists() and "avx512_bf16" in flags.read_text()


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks. By default each activation is mapped and faulted in anew."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 32 << 20)  # the most that glibc documents
        libc.mallopt(trim_threshold, 512 << 20)
