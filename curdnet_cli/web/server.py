"""Starting the reading room: load the model once, open the archive, and listen."""

import socket
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import uvicorn

from curdnet_cli.archive.database import sole_use
from curdnet_cli.archive.store import Archive
from curdnet_cli.corpus.cases import Dataset
from curdnet_cli.errors import CurdnetError
from curdnet_cli.progress import Progress
from curdnet_cli.room.reading_room import ReadingRoom
from curdnet_cli.run.dataset import read_dataset
from curdnet_cli.run.directory import DATASET, METRICS, MODEL, SAMPLING, TRAINING, Run
from curdnet_cli.web.application import create_app
from curdnet_cli.web.guards import Access


def serve(
    run: Run,
    bundle: Path,
    folder: Path,
    access: Access,
    port: int,
    progress: Progress,
    on_ready: Callable[[dict[str, str]], None],
) -> None:
    """Serve until the process is told to stop. The run's own model comes with its images."""
    _check_apart(folder, run, bundle)
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(access.host, port))
        archive = stack.enter_context(closing(Archive(folder)))
        # The search indexes live in this process, and would miss another server's saves.
        stack.enter_context(sole_use(archive.folder))

        is_own = bundle.resolve() == run.path(MODEL).resolve()
        dataset = _training_data(run, progress) if is_own else None

        from curdnet_cli.drafting.drafter import Drafter  # slow, so mistakes are reported first

        room = stack.enter_context(closing(ReadingRoom(Drafter.load(bundle), dataset, archive)))
        config = uvicorn.Config(
            create_app(room, access),
            log_level="warning",
            access_log=False,  # addresses hold search words, which can name patients
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=10,
        )
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(access.host, access.host)
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"
        on_ready({"url": url, "archive": str(archive.folder), "model_id": room.drafter.id})
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _training_data(run: Run, progress: Progress) -> Dataset | None:
    try:
        return read_dataset(run)
    except CurdnetError as error:
        progress.warn(f"Training cases will show no images. {error}")
        return None


def _check_apart(folder: Path, run: Run, bundle: Path) -> None:
    stages = (run.path(stage) for stage in (DATASET, SAMPLING, MODEL, TRAINING, METRICS))
    for replaced in (bundle, run.checkpoints, *stages):
        if folder.resolve().is_relative_to(replaced.resolve()):
            raise CurdnetError(
                f"An archive inside {replaced} would be lost when that folder is made again. "
                "Choose an --archive outside it."
            )


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise CurdnetError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. "
            "Choose another --port or --host."
        ) from error
    # Connections inherit this. Without it, Nagle's algorithm holds each answer for 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
