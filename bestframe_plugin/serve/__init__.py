"""The HTTP service. Workers import `work` alone, and with it no web library."""

from typing import NamedTuple

from bestframe_plugin.errors import BestFrameError

TOKEN_VARIABLE = "BESTFRAME_TOKEN"
NO_ROOM = "The service's temporary folder is full. Try again later."


class Limits(NamedTuple):
    """Here, so that `--help` loads no server to show them."""

    upload_bytes: int = 20 * 10**9
    work_seconds: float = 600
    queue: int = 32  # requests that are taken in besides one for each worker


class Refusal(BestFrameError):
    """A request's failure, in words that its client may see."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(status, reason)
        self.status, self.reason = status, reason

    def __str__(self) -> str:
        return self.reason
