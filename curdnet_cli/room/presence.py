"""Who has which exam open. Each browser tab says so every few seconds."""

import threading
import time

# Browsers wake a tab that is out of sight about once a minute.
GONE_AFTER_SECONDS = 75
_MAX_TABS = 1000


class Presence:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._tabs: dict[str, tuple[str, str, float]] = {}

    def report(self, tab: str, case_id: str | None, name: str) -> None:
        with self._lock:
            self._tabs.pop(tab, None)
            if case_id:
                self._tabs[tab] = case_id, name, time.monotonic()
            if len(self._tabs) > _MAX_TABS:
                del self._tabs[next(iter(self._tabs))]

    def by_case(self, but_tab: str | None = None) -> dict[str, list[str]]:
        """The names of those who have each case open. A name is empty if it is not known."""
        names: dict[str, list[str]] = {}
        with self._lock:
            for tab, (case_id, name, seen) in self._tabs.items():
                is_here = tab != but_tab and time.monotonic() - seen < GONE_AFTER_SECONDS
                if is_here and name not in names.setdefault(case_id, []):
                    names[case_id].append(name)
        return names
