"""Features kept in memory from one opening of a video to the next, where the cache does not keep them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from bestframe_plugin.features.cache import Row
from bestframe_plugin.features.extractor import Extractor, cache_key
from bestframe_plugin.features.store import FeatureStore


class RememberingStore(FeatureStore):
    @contextmanager
    def remembering(self, rows: list[Row], extractors: Iterable[Extractor]) -> Iterator[None]:
        """Starts from these rows, and leaves in them all that these extractors have measured."""
        self._cache.put(rows)
        try:
            yield
        finally:
            if not self._cache.is_persistent:
                frames, keys = range(len(self.seconds)), map(cache_key, extractors)
                rows[:] = [(key, number, data) for key in keys for number, data in self._cache.get(key, frames)]
