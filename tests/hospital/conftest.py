from tests.served_room import api, browser, dataset, drafter, open_api, scans  # noqa: F401
