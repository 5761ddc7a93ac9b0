"""Decodes DICOM frames in RLE, lossless JPEG, JPEG-LS and JPEG 2000, in helper processes.

On damaged data, the C++ codecs abort the process that they run in, and they allocate whatever a
frame's own header asks for. In a helper, that costs one error message and not a training run or
a server. Helpers are reused, and end when their parent does. This file is also their script.
"""

import atexit
import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from typing import IO, Any

import numpy as np

_MAX_HELPERS = 4
_MAX_SECONDS = 120
_MAX_MEMORY = 2 * 1024**3

_idle: list["subprocess.Popen[bytes]"] = []
_places = threading.Semaphore(_MAX_HELPERS)


def decompress(frame: bytes, syntax: str, options: dict[str, Any]) -> tuple[np.ndarray, str]:
    """One frame's samples and their photometric interpretation. ValueError if it is damaged."""
    with _places:
        helper = _take_helper()
        assert helper.stdin and helper.stdout
        watchdog = threading.Timer(_MAX_SECONDS, helper.kill)
        watchdog.start()
        try:
            _send(helper.stdin, {"syntax": syntax, "options": options}, frame)
            reply, data = _receive(helper.stdout)
        except BaseException as error:  # an interrupt too leaves the helper in mid-reply
            _stop(helper)
            if isinstance(error, (EOFError, OSError)):
                raise ValueError("the decoder gave up on its compressed pixels") from error
            raise
        finally:
            watchdog.cancel()
        _idle.append(helper)
    if "error" in reply:
        raise ValueError(reply["error"])
    return np.frombuffer(data, reply["dtype"]).reshape(reply["shape"]), reply["photometric"]


def _take_helper() -> "subprocess.Popen[bytes]":
    with suppress(IndexError):
        while (helper := _idle.pop()).poll() is not None:
            _stop(helper)
        return helper
    return subprocess.Popen(
        [sys.executable, "-P", __file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # each thread reserves memory
    )


def _stop(helper: "subprocess.Popen[bytes]") -> None:
    helper.kill()
    with suppress(OSError):
        helper.communicate()


@atexit.register
def _stop_idle() -> None:
    while _idle:
        _stop(_idle.pop())


def _forget_helpers() -> None:
    """A forked child, such as a data loader's worker, must not share its parent's pipes."""
    global _places
    _idle.clear()
    _places = threading.Semaphore(_MAX_HELPERS)


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_forget_helpers)


def _send(pipe: IO[bytes], about: dict[str, Any], data: bytes = b"") -> None:
    pipe.write(json.dumps(about | {"bytes": len(data)}).encode() + b"\n")
    pipe.write(data)
    pipe.flush()


def _receive(pipe: IO[bytes]) -> tuple[dict[str, Any], bytes]:
    if line := pipe.readline():
        about = json.loads(line)
        if len(data := pipe.read(about["bytes"])) == about["bytes"]:
            return about, data
    raise EOFError


def _serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a codec prints must not mix with the replies
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core file would hold the scan
        with suppress(ValueError, OSError):  # a tighter limit is in force, or the system has none
            resource.setrlimit(resource.RLIMIT_AS, (_MAX_MEMORY, _MAX_MEMORY))

    from pydicom import uid
    from pydicom.encaps import encapsulate
    from pydicom.pixels import get_decoder

    # Named, so that the pixels do not depend on which other plugins are installed.
    plugins = (
        {uid.JPEGLossless: "gdcm", uid.JPEGLosslessSV1: "gdcm", uid.RLELossless: "pydicom"}
        | dict.fromkeys(uid.JPEGLSTransferSyntaxes, "gdcm")
        | dict.fromkeys(uid.JPEG2000TransferSyntaxes, "pylibjpeg")
    )
    while True:
        request, frame = _receive(sys.stdin.buffer)
        try:
            samples, found = get_decoder(request["syntax"]).as_array(
                encapsulate([frame]),
                index=0,
                decoding_plugin=plugins[request["syntax"]],
                **request["options"],
            )
        except Exception as error:
            _send(replies, {"error": str(error).splitlines()[-1] if str(error) else repr(error)})
        else:
            photometric = found["photometric_interpretation"]
            about = {"dtype": samples.dtype.str, "shape": samples.shape, "photometric": photometric}
            _send(replies, about, samples.tobytes())


if __name__ == "__main__":
    _serve()
