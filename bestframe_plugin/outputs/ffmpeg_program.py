"""Running the user's ffmpeg."""

import shutil
import subprocess
from collections.abc import Sequence

from bestframe_plugin.errors import OutputError, SetupError

_QUOTED_LINES = 3


def require_ffmpeg() -> str:
    if not (program := shutil.which("ffmpeg")):
        raise SetupError(
            "This needs the ffmpeg program. Install it with `apt install ffmpeg`, `brew install ffmpeg` "
            "or `winget install ffmpeg`."
        )
    return program


def run_ffmpeg(arguments: Sequence[str]) -> None:
    """Raises OutputError with ffmpeg's last lines. However this ends, ffmpeg has ended too."""
    command = [require_ffmpeg(), "-v", "error", "-nostdin", "-y", *arguments]
    child = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    errors = child.stderr.decode(errors="replace")
    if child.returncode or "No space left" in errors:  # 5.1 exits with 0 if only the trailer could not be written
        raise OutputError(f"ffmpeg failed: {' '.join(errors.strip().splitlines()[-_QUOTED_LINES:])}")
