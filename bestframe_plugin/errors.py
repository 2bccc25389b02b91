"""The errors that bestframe raises. Each message is one line that says what failed and what to try."""

import logging
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from bestframe_plugin.addresses import without_secrets

_log = logging.getLogger(__name__)


class BestFrameError(Exception):
    """The root of every error that bestframe raises on purpose."""


class DecodeError(BestFrameError):
    """This input cannot be read. Other inputs may be fine."""


class HostRefused(DecodeError):
    def __init__(
        self, message: str = "The address leads to a host that is not listed in the service's --allow-host."
    ) -> None:
        super().__init__(message)


class OutputError(BestFrameError):
    """A result could not be saved. Nothing partial was left behind."""


class OccupiedError(OutputError):
    """An output's name is held by a file that must be kept."""

    def __init__(self, path: Any, why: str, *, is_users: bool = False) -> None:
        """`path` is a file's or an object's. One that `is_users` may stand in for the output."""
        self.path = path
        self.why = why
        self.is_users = is_users
        super().__init__(f"{path} exists and {self.why}. Pass --force to replace it, or choose another name with -o.")


class SetupError(BestFrameError):
    """A model or device is missing, so no input can be scored until that is mended."""


class RatingsError(BestFrameError):
    """A ratings file cannot be used. The message names the line at fault."""


class OptionError(BestFrameError, ValueError):
    """A time, range, count or other option is malformed, or does not fit this video."""


class NoMatchError(OptionError):
    """No frame of this video shows what was asked for."""


@contextmanager
def os_errors_as(kind: Callable[[str], Exception], what_failed: str, advice: str = "") -> Iterator[None]:
    """Adds the system's reason. The OSError stays as the cause, by which the watcher knows to try again."""
    try:
        yield
    except OSError as error:
        raise kind(f"{what_failed}: {error.strerror}. {advice}".rstrip()) from error


def one_line(text: str) -> str:
    """With line breaks and terminal controls, which a file name may hold, spelled out."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def explain(error: BaseException) -> str:
    """One line for any failure, without secrets. Its traceback goes to the debugging log."""
    if _log.isEnabledFor(logging.DEBUG):
        _log.debug("%s", traceback_of(error))
    if isinstance(error, BestFrameError):
        return without_secrets(str(error))
    if isinstance(error, MemoryError):
        return "Out of memory."
    return without_secrets(f"Unexpected {type(error).__name__}: {error}. Run again with --debug to see where.")


def traceback_of(error: BaseException) -> str:
    return without_secrets("".join(traceback.format_exception(error)).rstrip())
