"""Expanding `*`, `?` and `~` in arguments, which Windows shells leave to the program."""

import glob
import os
import re
from collections.abc import Iterable, Iterator

from bestframe_plugin.addresses import has_scheme


def expanded(arguments: Iterable[str]) -> Iterator[str]:
    """Unlike in click's own expansion, brackets, `$` and `%` are only text: file names may hold them."""
    for argument in arguments:
        if re.match(r"~($|[/\\])", argument):
            argument = os.path.expanduser(argument)  # noqa: PTH111  (a Path would drop a folder's last slash)
        is_pattern = bool({"*", "?"} & set(argument)) and not has_scheme(argument)
        matches = glob.glob(argument.replace("[", "[[]"), recursive=True) if is_pattern else []  # noqa: PTH207
        yield from sorted(matches) or [argument]
