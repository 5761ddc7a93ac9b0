"""Runs the real command in a new process that is forked from one with torch already imported.

That import takes longer than most commands do.
"""

import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["torch", "timm", "accelerate", "pandas", "sklearn.manifold"])


def run(arguments, cwd=None):
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, name) for name in ("stdout", "stderr")]
        process = _CONTEXT.Process(
            target=_main, args=(arguments, dict(os.environ), cwd or Path.cwd(), outputs)
        )
        process.start()
        process.join()
        printed = (path.read_text("utf-8") for path in outputs)
        return subprocess.CompletedProcess(arguments, process.exitcode, *printed)


def _main(arguments, environment, cwd, outputs):
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(cwd)
    for descriptor, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    sys.argv = ["curdnet", *arguments]
    runpy.run_module("curdnet_cli", run_name="__main__")
