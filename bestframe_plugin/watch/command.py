"""The words of the user's --exec command, and the rule that keeps a file's name from running as code.

No list can name every program that reads its arguments as code, so the rule lists what is safe. A name that is inert in
any language goes to any program. Any other name goes only where it is known to be taken as data. What the lists below
lack therefore costs a refusal, and never runs a name.
"""

import os
import re
import shlex
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from bestframe_plugin.errors import OptionError

_FIELD = re.compile(r"(?<!\$)\{(\w+)\}")
_FIELDS = ("video", "poster", "markers")
_PLAIN_WORD = re.compile(r"[\w./\\=+-]*")  # around a placeholder that is a path, or an option's value
_ONE_VALUE = re.compile(r"[\w./\\=+:@,-]*")  # the same, or part of an address or a form's field
# Outside ASCII, PowerShell's quotation marks are all that means anything. A number in brackets is only ever a number.
_INERT_NAME = re.compile(r"(?:[\w ./:,+=@#~'\[\]-]|\(\d+\)|[^\x00-\x9f\u2018-\u201e\u2028\u2029])*")
_TAKE_DATA = frozenset(
    (
        *("cp", "mv", "ln", "rm", "install", "touch", "chmod", "chown", "chgrp", "cat", "ls", "stat", "test", "true"),
        *("echo", "printf", "logger", "notify-send", "curl", "wget", "rsync", "rclone", "aws", "gsutil", "s3cmd", "mc"),
        *("ffmpeg", "ffprobe", "exiftool", "jpegoptim", "jpegtran", "optipng", "oxipng", "pngquant", "cwebp"),
        *("magick", "convert", "mogrify"),
    )
)
_INTERPRETER = re.compile(r"(?:sh|bash|dash|zsh|ksh|python[\d.]*)|(?P<files_only>perl|ruby|node|php)")
_HARMLESS_OPTIONS = re.compile(r"-[ceumxBEIPs]+|--")  # of the shells and Python; none takes a value
_JOINS_ARGUMENTS = re.compile(r"(ssh|cmd|powershell|pwsh)(\.exe)?|.*\.(bat|cmd)")  # only so as to say so at once
_REMEDY = 'Call a script, or use the variables, as in: sh -c \'publish "$BESTFRAME_VIDEO" "$BESTFRAME_POSTER"\''


class Command:
    def __init__(self, text: str, has_markers: bool) -> None:
        """Raises OptionError."""
        try:
            self._words = shlex.split(text.replace("\\", "\\\\") if os.name == "nt" else text)
        except ValueError as error:
            raise OptionError(f"--exec cannot be read: {error}.") from error
        self.has_markers = has_markers
        self.fields = {name for word in self._words for name in _FIELD.findall(word)}
        if unknown := self.fields - set(_FIELDS[: 2 + has_markers]):
            raise OptionError(
                f"--exec has {{{min(unknown)}}}. Use {{video}}, {{poster}}, or with --markers {{markers}}."
            )
        if not self._words or _FIELD.search(self._words[0]) or not (found := shutil.which(self._words[0])):
            raise OptionError(f"--exec names no program that can be found: {text!r}.")
        if {"|", "&&", "||", ">", ">>", ";"} & set(self._words):
            raise OptionError("--exec runs without a shell. Put pipes and redirections in a script.")
        self.program, name = self._words[0], Path(found).name.lower()
        is_known = name.removesuffix(".exe") in _TAKE_DATA
        around = [_FIELD.sub("", word) for word in self._words if _FIELD.search(word)]
        is_text = not is_known and not all(map(_ONE_VALUE.fullmatch, around))
        interpreter = _INTERPRETER.fullmatch(name.removesuffix(".exe"))
        code = self._code_word(interpreter) if interpreter else None
        if around and (is_text or _JOINS_ARGUMENTS.fullmatch(name) or (code and _FIELD.search(code))):
            raise OptionError(f"--exec would let an uploaded file's name run as code. {_REMEDY}")
        takes_data = is_known or bool(code) or _is_users_script(Path(found))
        self._takes_any_name = takes_data and all(map(_PLAIN_WORD.fullmatch, around))

    def words(self, paths: Mapping[str, str]) -> list[str]:
        """The paths are absolute, so none can pass for an option. Raises OptionError for one that might run as code."""
        if not self._takes_any_name:
            for field in sorted(self.fields):
                if not _INERT_NAME.fullmatch(paths[field].replace(os.sep, "/")):
                    raise OptionError(f"{self.program} might read the {field}'s name as code. {_REMEDY}")
        return [_FIELD.sub(lambda field: paths[field[1]], word) for word in self._words]

    def _code_word(self, interpreter: re.Match[str]) -> str | None:
        """The script, or the text of -c or -m, after which all is data. None where that cannot be told."""
        options = ""
        for word in self._words[1:]:
            if interpreter["files_only"] or not _HARMLESS_OPTIONS.fullmatch(word):
                is_code = Path(word).is_file() if not {"c", "m"} & set(options) else not word.startswith(("-", "+"))
                return word if is_code or _FIELD.search(word) else None
            options += word
        return None


def _is_users_script(program: Path) -> bool:
    with suppress(OSError), program.open("rb") as file:
        return file.read(2) == b"#!" and program.parent not in (Path("/bin"), Path("/usr/bin"))
    return False
