import pytest

from tests.served_room import Server, api, browser, dataset, drafter, open_api, scans  # noqa: F401


@pytest.fixture
def server(drafter, dataset, tmp_path):  # noqa: F811
    server = Server(tmp_path / "archive", drafter, dataset)
    yield server
    server.stop()
