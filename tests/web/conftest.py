import socket
import threading
from contextlib import ExitStack, closing

import pytest
import uvicorn

from curdnet_cli.archive.store import Archive
from curdnet_cli.room.reading_room import ReadingRoom
from curdnet_cli.web.application import create_app
from curdnet_cli.web.guards import Access
from tests.served_room import api, dataset, drafter, open_api, scans  # noqa: F401


class Server:
    """The real application on a loopback port. In a thread, it need not load torch again."""

    token = "a-token-for-these-tests"

    def __init__(self, folder, *model):
        self.folder, self.model, self.port = folder, model, 0
        self.start()

    def start(self):
        self.stack = ExitStack()
        listener = self.stack.enter_context(socket.create_server(("127.0.0.1", self.port)))
        self.port = listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}/"
        self.archive = self.stack.enter_context(closing(Archive(self.folder)))
        self.room = self.stack.enter_context(closing(ReadingRoom(*self.model, self.archive)))
        app = create_app(self.room, Access(names=("scans.example.org",), token=self.token))
        self.server = uvicorn.Server(uvicorn.Config(app, log_level="warning", lifespan="off"))
        self.thread = threading.Thread(target=self.server.run, args=([listener],))
        self.thread.start()

    def stop(self):
        self.server.should_exit = True
        self.thread.join()
        self.stack.close()


@pytest.fixture
def server(drafter, dataset, tmp_path):  # noqa: F811
    server = Server(tmp_path / "archive", drafter, dataset)
    yield server
    server.stop()
