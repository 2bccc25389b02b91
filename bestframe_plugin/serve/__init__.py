"""The HTTP service. Workers import `work` alone, and with it no web library."""

from typing import NamedTuple

from bestframe_plugin.errors import BestFrameError

TOKEN_VARIABLE = "BESTFRAME_TOKEN"

CODES = {
    "bad_parameter": (400, "A parameter is unknown or wrong."),
    "bad_upload": (400, "The form is wrong, or a video is both sent and named."),
    "unauthorized": (401, "The token is missing or wrong."),
    "forbidden": (403, "The origin, host name, path or address is not allowed."),
    "no_such_route": (404, "There is no such route."),
    "no_such_file": (404, "There is no file at `path`."),
    "wrong_method": (405, "The route takes another method."),
    "not_acceptable": (406, "The answer cannot have an accepted type."),
    "upload_stalled": (408, "The upload has stalled."),
    "upload_too_large": (413, "The upload is too large."),
    "upload_compressed": (415, "The upload is compressed."),
    "unreadable_video": (422, "The video cannot be read."),
    "does_not_fit": (422, "An option does not fit this video."),
    "no_match": (422, "No frame shows the person or the query."),
    "worker_crashed": (500, "The worker crashed or hung."),
    "internal_error": (500, "Something unexpected happened. The log has more."),
    "not_installed": (501, "The service lacks a package or model for this."),
    "queue_full": (503, "The queue is full."),
    "disk_full": (503, "The temporary folder is full."),
    "unavailable": (503, "The service is stopping, or its workers cannot start."),
    "timeout": (504, "The work took too long."),
}
"""Each refusal's code, which clients may rely on, with its status and its meaning."""


class Limits(NamedTuple):
    """Here, so that `--help` loads no server to show them."""

    upload_bytes: int = 20 * 10**9
    work_seconds: float = 600
    queue: int = 32  # requests that are taken in besides one for each worker


class Refusal(BestFrameError):
    """A request's failure, in words that its client may see."""

    def __init__(self, code: str, reason: str) -> None:
        super().__init__(code, reason)
        self.code = code
        self.status = CODES[code][0]
        self.reason = reason

    def __str__(self) -> str:
        return self.reason


def no_room() -> Refusal:
    return Refusal("disk_full", "The service's temporary folder is full. Try again later.")
