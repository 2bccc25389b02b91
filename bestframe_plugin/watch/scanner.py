"""Noticing new and changed videos, and deleted outputs. Scans find everything; events only make it sooner."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from bestframe_plugin.errors import SetupError
from bestframe_plugin.features import cache_entries
from bestframe_plugin.jobs.finding import is_footage, is_hidden, walk_videos
from bestframe_plugin.watch.tree import Tree

_BATCH = 500
_DEBOUNCE_MILLISECONDS = 250
_LISTENER_START_SECONDS = 0.1  # or a file could arrive after the first scan has passed and before events are on
_STOP_SECONDS = 2
_MOST_SCAN_SHARE = 0.008  # of one core; a huge tree is scanned less often


class Scanner:
    """Works on its own threads, since a share may take minutes to list. Paths are relative to the tree.

    `on_seen` gets paths that may have changed, and None at the end of each scan. `on_folder` gets each folder of videos
    in which pictures may have arrived.
    """

    def __init__(
        self,
        tree: Tree,
        on_seen: Callable[[list[str] | None], None],
        on_warning: Callable[[str], None],
        on_folder: Callable[[str], None] | None = None,
    ) -> None:
        self._tree, self._on_seen, self._on_warning = tree, on_seen, on_warning
        self._folder = Path(str(tree.folder))  # for events and `on_folder`, which a bucket does not have
        self._on_folder = on_folder
        self._listings: dict[str, int] = {}  # a hash of each folder's names
        self._stopped = threading.Event()
        self._versions: dict[str, str] = {}
        self._forgotten: set[str] = set()
        self._needed: dict[str, str] = {}
        self._problems: set[str] = set()
        self._listener: threading.Thread | None = None

    def start(self, rescan_seconds: float | None, listen: bool) -> None:
        """Without a time, it scans once."""
        threading.Thread(target=self._scan_forever, args=(rescan_seconds, listen), daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        if self._listener:
            self._listener.join(_STOP_SECONDS)

    def forget(self, path: str) -> None:
        """Report this file at the next scan even if it looks as before: it was missing when its turn came."""
        self._forgotten.add(path)

    def expect(self, path: str, needed: Iterable[str]) -> None:
        """Report this video, once, if any of these files goes."""
        self._needed.update(dict.fromkeys(needed, path))
        self._listings.pop(os.path.dirname(path), None)  # noqa: PTH120  (a picture may have come during the work)

    def _scan_forever(self, rescan_seconds: float | None, listen: bool) -> None:
        is_listed = True  # the tree has just done it
        while not self._stopped.is_set():
            if listen and not self._listener:
                self._listener = threading.Thread(target=self._listen, daemon=True)
                self._listener.start()
                self._stopped.wait(_LISTENER_START_SECONDS)
            began = time.thread_time()
            self._scan(is_listed)
            is_listed = False
            cache_entries.remove_stale_when_due()
            if rescan_seconds is None:
                return
            self._stopped.wait(max(rescan_seconds, (time.thread_time() - began) / _MOST_SCAN_SHARE))

    def _scan(self, is_listed: bool) -> None:
        before, self._versions, changed, problems = self._versions, {}, list[str](), set()
        while self._forgotten:
            before.pop(self._forgotten.pop(), None)
        try:
            if not is_listed:
                self._tree.list_buckets()
        except SetupError as error:
            problems.add(str(error))
        for path, version in self._tree.videos():
            if isinstance(version, str):
                self._versions[path] = version
                changed += [path] if before.pop(path, None) != version else []
            else:
                problems.add(f"{path}: {version}")
            if len(changed) >= _BATCH:
                self._on_seen(changed)
                changed = []
        changed += self._missing_among(needed for needed, path in self._needed.copy().items() if path in self._versions)
        for problem in sorted(problems - self._problems):
            self._on_warning(problem)
        self._problems = problems
        self._on_seen(changed)
        if self._on_folder:
            for folder in filter(self._has_other_names, set(map(os.path.dirname, self._versions))):
                self._on_folder(folder)
        self._on_seen(None)

    def _has_other_names(self, folder: str) -> bool:
        """Than at the last scan. A folder's own time would not do, since cards and shares may leave it as it was."""
        before = self._listings.get(folder)
        with suppress(OSError):
            self._listings[folder] = hash(frozenset(os.listdir(self._folder / folder)))  # noqa: PTH208
        return self._listings.get(folder) != before

    def _listen(self) -> None:
        import watchfiles

        logging.getLogger("watchfiles").setLevel(logging.ERROR)
        try:
            for changes in watchfiles.watch(
                self._folder,
                watch_filter=None,
                debounce=_DEBOUNCE_MILLISECONDS,
                stop_event=self._stopped,
                force_polling=False,
                ignore_permission_denied=True,
            ):
                self._on_seen(self._missing_among(path for _, path in changes if path in self._needed))
                for changed in {Path(path) for _, path in changes}:
                    with suppress(OSError):
                        self._report_videos_at(changed, is_new=(watchfiles.Change.added, str(changed)) in changes)
        except Exception as error:  # such as the system's limit on watches, or a name that is not text
            self._on_warning(f"The system cannot report new files ({error}), so they are found only by scanning.")

    def _missing_among(self, needed: Iterable[str]) -> list[str]:
        """The videos that needed them."""
        return [path for file in needed if not self._tree.exists(file) and (path := self._needed.pop(file, None))]

    def _report_videos_at(self, path: Path, is_new: bool) -> None:
        if not path.is_relative_to(self._folder) or os.path.realpath(path) != str(path):
            return
        if any(map(is_hidden, path.relative_to(self._folder).parts)):
            return
        found = [str(path)] if is_footage(str(self._folder), str(path)) and path.is_file() else []
        if is_new and path.is_dir():
            found = [video for video, error in walk_videos(str(self._folder), str(path)) if not error]
        self._on_seen([os.path.relpath(video, self._folder) for video in found])
