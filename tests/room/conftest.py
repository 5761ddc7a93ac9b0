from tests.served_room import api, dataset, drafter, open_api, scans  # noqa: F401
