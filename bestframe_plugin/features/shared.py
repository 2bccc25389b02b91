"""One copy of the networks on a GPU, used by many worker processes. They decode and find faces; it does the rest."""

from collections.abc import Callable
from multiprocessing.managers import BaseManager
from typing import Any, ClassVar

from bestframe_plugin.arrays import Floats, Pixels
from bestframe_plugin.errors import SetupError, explain
from bestframe_plugin.features.backends import NOT_RATED, Backend


class BackendServer:
    """In the manager's process, which alone holds the device. Other processes have proxies of it."""

    def load(self, loader: Callable[[], Backend]) -> None:
        self._backend = loader()

    def call(self, name: str, *arguments: Any) -> Any:
        found = getattr(self._backend.siglip() if name.startswith("describe") else self._backend, name)
        return found(*arguments) if callable(found) else found


class BackendManager(BaseManager):
    BackendServer: Callable[[], BackendServer]


BackendManager.register("BackendServer", BackendServer)


class SharedBackend:
    """In a worker, which is given its `server` when it starts."""

    server: ClassVar[BackendServer]
    device = "shared"

    def __init__(self) -> None:
        self.name: str = self._ask("name")
        self.batch_size: int = self._ask("batch_size")

    def rate_faces(self, crops: Pixels) -> tuple[Floats, Floats]:
        rated: tuple[Floats, Floats] = self._ask("rate_faces", crops) if len(crops) else NOT_RATED
        return rated

    def embed(self, images: Pixels, heatmaps: Floats, faces: Floats) -> Floats:
        embeddings: Floats = self._ask("embed", images, heatmaps, faces)
        return embeddings

    def see_scene(self, images: Pixels) -> list[Floats]:
        seen: list[Floats] = self._ask("see_scene", images)
        return seen

    def siglip(self) -> "SharedBackend":
        return self

    def describe(self, squares: Pixels) -> Floats:
        described: Floats = self._ask("describe", squares)
        return described

    def describe_text(self, text: str) -> Floats:
        described: Floats = self._ask("describe_text", text)
        return described

    def _ask(self, name: str, *arguments: Any) -> Any:
        try:
            return self.server.call(name, *arguments)
        except Exception as error:  # which is no fault of the video
            raise SetupError(explain(error)) from error
