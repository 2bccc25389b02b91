"""The one process that owns a GPU. It works on each video in a thread, so that their frames share batches."""

import itertools
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from bestframe_plugin.errors import SetupError
from bestframe_plugin.features.devices import gpu_is_loaded
from bestframe_plugin.jobs import worker
from bestframe_plugin.jobs.pool import SPAWN, WAIT_SECONDS, interrupts_blocked, prepare_for_workers
from bestframe_plugin.jobs.settings import Scoring


class Lost(Exception):
    """The process ended with this call under way."""


class StartCrashed(SetupError):
    pass


class GpuProcess:
    """Safe to call from several threads. Raises SetupError where the models do not load."""

    def __init__(self, scoring: Scoring) -> None:
        prepare_for_workers()
        self._connection, theirs = SPAWN.Pipe()
        self._process = SPAWN.Process(target=_serve, args=(theirs, scoring), name="GPU", daemon=True)
        self._calls, self._keys = dict[int, Future[Any]](), itertools.count()
        self._lock, self._sending, self.is_alive = threading.Lock(), threading.Lock(), True
        with theirs, interrupts_blocked():
            self._process.start()
        try:
            while not self._connection.poll(WAIT_SECONDS):
                continue
            error, self.has_gpu = self._connection.recv()
            if error:
                raise SetupError(error)
        except BaseException as failure:
            self._process.kill()
            self._process.join()
            if isinstance(failure, EOFError | OSError):
                raise StartCrashed("The GPU's process crashed. Check the driver, or pass --device cpu.") from failure
            raise
        self._receiver = threading.Thread(target=self._receive, daemon=True)
        self._receiver.start()

    def call(self, function: Callable[..., Any], *arguments: object) -> Any:
        """Raises Lost, or what the function raises."""
        with self._lock:
            if not self.is_alive:
                raise Lost
            key = next(self._keys)
            future = self._calls[key] = Future()
        with self._sending, suppress(OSError):  # the receiver hears of its end too
            self._connection.send((key, function, arguments))
        return future.result()

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self._receiver.join()
        with self._sending:
            self._connection.close()

    def _receive(self) -> None:
        try:
            with suppress(EOFError, OSError):
                while True:
                    key, outcome, error = self._connection.recv()
                    future = self._calls.pop(key)
                    future.set_exception(error) if error else future.set_result(outcome)
        finally:
            with self._lock:
                self.is_alive = False
            for future in self._calls.values():
                future.set_exception(Lost())


def _serve(connection: Any, scoring: Scoring) -> None:
    worker.follow_parent()
    connection.send((worker.load_models(scoring).error, gpu_is_loaded()))
    sending = threading.Lock()

    def answer(key: int, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        try:
            outcome = function(*arguments)
            with sending:
                connection.send((key, outcome, None))
        except Exception as error:  # of a class that the parent can surely read
            with sending:
                connection.send((key, None, RuntimeError(repr(error))))

    with suppress(EOFError, OSError):
        while True:
            threading.Thread(target=answer, args=connection.recv(), daemon=True).start()
    os._exit(0)
