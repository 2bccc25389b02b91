"""Running MediaPipe's face models on LiteRT."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from bestframe_plugin.results import Array

_stderr_lock = threading.Lock()


class LiteModel:
    """One model file. Each thread that calls it gets an interpreter of its own."""

    def __init__(self, path: Path) -> None:
        self._content = path.read_bytes()
        self._local = threading.local()
        with _stderr_lock, _quiet_stderr():
            self._interpreter()

    def __call__(self, image: Array) -> list[Array]:
        """The model's outputs, flattened, for one (H, W, 3) float32 image."""
        interpreter, source, outputs = self._interpreter()
        interpreter.set_tensor(source, image[np.newaxis])
        interpreter.invoke()
        return [interpreter.get_tensor(output).ravel() for output in outputs]

    def _interpreter(self) -> tuple[Interpreter, int, list[int]]:
        if not hasattr(self._local, "loaded"):
            interpreter = Interpreter(model_content=self._content, num_threads=1)
            interpreter.allocate_tensors()
            outputs = [detail["index"] for detail in interpreter.get_output_details()]
            self._local.loaded = interpreter, interpreter.get_input_details()[0]["index"], outputs
        loaded: tuple[Interpreter, int, list[int]] = self._local.loaded
        return loaded


@contextmanager
def _quiet_stderr() -> Iterator[None]:
    """LiteRT 2 announces its first interpreter from C++, and its Python API has no switch for that."""
    with Path(os.devnull).open("wb") as nowhere:
        original = os.dup(2)
        try:
            os.dup2(nowhere.fileno(), 2)
            yield
        finally:
            os.dup2(original, 2)
            os.close(original)
