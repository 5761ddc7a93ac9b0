"""Runs the real command in a new process that is forked from one with its libraries imported.

Those imports take longer than most commands do.
"""

import importlib
import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        *("torch", "torch._dynamo", "timm", "accelerate", "pandas", "cv2", "pydicom", "pydantic"),
        *("scipy.stats", "sklearn.manifold", "sklearn.linear_model", "sklearn.cluster"),
        *("matplotlib.figure", "openpyxl", "typer", "rich.table", "httpx", "jinja2", "sacrebleu"),
    ]
)
KNOWN_VARIABLES = {"HF_HUB_OFFLINE", "HF_HUB_CACHE", "HF_HOME", "CURDNET_CACHE"}
"""Those that a forked process obeys. Libraries read others when they are imported."""


@contextmanager
def started(arguments, cwd=None, env=None):
    """The process, and the files that hold its standard output and error."""
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, name) for name in ("stdout", "stderr")]
        environment = os.environ | (env or {})
        process = _CONTEXT.Process(
            target=_main, args=([*map(str, arguments)], environment, cwd or Path.cwd(), outputs)
        )
        process.start()
        try:
            yield process, outputs
        finally:
            process.kill()
            process.join()


def run(arguments, cwd=None, env=None):
    with started(arguments, cwd, env) as (process, outputs):
        process.join()
        printed = (path.read_text("utf-8") for path in outputs)
        return subprocess.CompletedProcess(arguments, process.exitcode, *printed)


def _main(arguments, environment, cwd, outputs):
    os.environ.clear()
    os.environ.update(environment)
    importlib.reload(importlib.import_module("huggingface_hub.constants"))
    os.chdir(cwd)
    for descriptor, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    sys.argv = ["curdnet", *arguments]
    runpy.run_module("curdnet_cli", run_name="__main__")
