"""Running a network on the CPU, in ONNX Runtime."""

import os
import threading
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bestframe_plugin.arrays import Floats, Pixels
from bestframe_plugin.errors import SetupError


class OnnxNetwork:
    """Safe to call from several threads. A call runs on its caller's thread alone, so frames go side by side.

    The file is loaded by the first call, while decoding goes on. A cached video never loads it.
    """

    def __init__(self, graph: Path | bytes, weights: Path | None = None, *, singly: bool = False) -> None:
        """`weights` is a safetensors file with the graph's external data. `singly` promises batches of one."""
        self._graph, self._weights, self._lock = graph, weights, threading.Lock()
        self._singly = singly
        self._session: Any = None

    def __call__(self, *inputs: Floats | Pixels) -> list[Floats]:
        """Inputs and outputs are in the graph's order, each with the batch as its first axis."""
        self.load()
        names = [declared.name for declared in self._session.get_inputs()]
        return list(self._session.run(None, dict(zip(names, inputs, strict=True))))

    def load(self) -> None:
        """Now, and not at the first call. Raises SetupError."""
        with self._lock:
            self._session = self._session or self._open()

    def _open(self) -> Any:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # its official builds otherwise report to Microsoft
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        options.enable_cpu_mem_arena = False  # each network's would keep its largest use for good
        if self._singly:  # its shapes are then worked out once
            options.add_free_dimension_override_by_name("batch", 1)
        create = partial(
            onnxruntime.InferenceSession,
            sess_options=options,
            providers=["CPUExecutionProvider"],
            enable_fallback=False,
        )
        if isinstance(self._graph, bytes):
            return create(self._graph)
        try:  # as bytes, since it cannot open a path that is not valid text
            if self._weights:
                weights = np.fromfile(self._weights, np.uint8)
                options.add_external_initializers_from_files_in_memory([self._weights.name], [weights], [len(weights)])
            session = create(self._graph.read_bytes())
            session._model_bytes = None  # kept only for a change of provider
            return session
        except MemoryError:
            raise
        except Exception as error:  # its errors share no other class
            raise SetupError(f"{self._graph} is damaged or cannot be read. Install or train it again.") from error
