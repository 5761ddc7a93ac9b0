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
        device = device or default_device()
        try:
            probe = torch.zeros(1, device=device)
            probe.item()
        except (RuntimeError, AssertionError, ImportError) as error:
            cause = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
            raise CurdnetError(
                f"The device '{device}' cannot be used: {cause}. Choose cpu or, on a machine that "
                "has it, cuda, cuda:1 or mps."
            ) from error
        chosen = probe.device
        if precision == "auto":
            precision = "bf16" if _has_fast_bf16(chosen) else "fp32"
        return cls(chosen, precision)

    def autocast(self, enabled: bool = True) -> torch.autocast:
        enabled = enabled and self.precision == "bf16"
        return torch.autocast(self.device.type, torch.bfloat16, enabled=enabled)


def default_device() -> str:
    """Apple's MPS must be asked for, since torch has known wrong results on it."""
    return "cuda" if torch.cuda.is_available() else "cpu"


def _has_fast_bf16(device: torch.device) -> bool:
    """Emulated bf16 is slower than fp32, so it counts only where the hardware has it."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    flags = Path("/proc/cpuinfo")
    return device.type == "cpu" and flags.exists() and "avx512_bf16" in flags.read_text()


def keep_freed_memory(up_to: int = 32 << 20) -> None:
    """Have glibc reuse freed blocks. By default each activation is mapped and faulted in anew.

    The default size is the most that glibc documents. A small one is slower, but leaves no gaps.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, up_to)
        libc.mallopt(trim_threshold, 16 * up_to)
