"""The cache that runs share. All that is in it can be computed again."""

import os
import shutil
from pathlib import Path

from platformdirs import user_cache_path

from curdnet_cli.errors import CurdnetError

# CURDNET_CACHE may name a folder that holds other things too, so only these are ever cleared.
KINDS = ("features", "clauses", "verdicts", "meteor", "tsne", "jieba")


def cache_root() -> Path:
    return Path(os.environ.get("CURDNET_CACHE") or user_cache_path("curdnet"))


def cache_folder(kind: str) -> Path:
    """One kind's folder, readable by its owner only, since entries derive from patients."""
    assert kind in KINDS
    cache_root().mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = cache_root() / kind
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def cache_contents(kind: str | None = None) -> dict[str, dict[str, int]]:
    if kind is not None and kind not in KINDS:
        raise CurdnetError(f"The cache has no kind '{kind}'. It has {', '.join(KINDS)}.")
    contents = {}
    for name in [kind] if kind else KINDS:
        sizes = [path.stat().st_size for path in (cache_root() / name).rglob("*") if path.is_file()]
        contents[name] = {"files": len(sizes), "bytes": sum(sizes)}
    return contents


def clear_cache(kinds: list[str]) -> None:
    for kind in kinds:
        if (cache_root() / kind).exists():
            shutil.rmtree(cache_root() / kind)
