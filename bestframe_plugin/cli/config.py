"""A command's options from a TOML file. Those on the command line win."""

import difflib
import shlex
import tomllib
from pathlib import Path
from typing import Any

import click

from bestframe_plugin.addresses import has_scheme
from bestframe_plugin.jobs import bundle

_MOST_BYTES = 10**6
_MOST_DOTS = 100  # on a line. Each nests a key deeper, and tomllib takes memory by the square of that depth


def load_config(context: click.Context, parameter: click.Parameter, path: Path | None) -> None:
    if path is None:
        return
    from bestframe_plugin.files import text_of

    try:
        with path.open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
        if len(content) > _MOST_BYTES:
            raise click.BadParameter(f"{path} is over 1 MB, so it is not a file of options.")
        if (text := text_of(content)) is None:
            raise click.BadParameter(f"{path} is not text. Save it as UTF-8.")
        lines = text.replace("\N{NO-BREAK SPACE}", " ").splitlines()
        if any(line.count(".") > _MOST_DOTS for line in lines):
            raise click.BadParameter(f"{path} has a line with over {_MOST_DOTS} dots, so it is not a file of options.")
        table = tomllib.loads("\n".join(lines))
    except OSError as error:
        raise click.BadParameter(f"{path} cannot be read: {error.strerror}.") from error
    except RecursionError:
        raise click.BadParameter(f"{path} is nested too deeply. An option takes a value, or a list of them.") from None
    except ValueError as error:
        raise click.BadParameter(
            f"{path} is not TOML: {error}. Put text, and Windows paths, in 'single quotes'."
        ) from error
    known = {option.opts[-1].lstrip("-"): option for option in context.command.params if option.expose_value}
    context.default_map = {}
    for key, value in table.items():
        if not (option := known.get(key.lower().replace("_", "-"))):
            guess = "".join(f" Did you mean {close}?" for close in difflib.get_close_matches(key, known, 1))
            hint = " Options stand at the top level, under no [heading]." if isinstance(value, dict) else guess
            raise click.BadParameter(f"{path} has the unknown key {key!r}.{hint}")
        if option.name in context.default_map:
            raise click.BadParameter(f"{path} has {key!r} twice.")
        context.default_map[str(option.name)] = _as_typed(option, key, value, path)


def _as_typed(option: click.Parameter, key: str, value: Any, path: Path) -> Any:
    """As it would come from the command line, so that it is checked the same way."""
    values = value if isinstance(value, list) else [value]
    if getattr(option, "is_flag", False) != isinstance(value, bool) or any(
        isinstance(part, dict | list) for part in values
    ):
        wanted = "true or false" if getattr(option, "is_flag", False) else "text or a number"
        raise click.BadParameter(f"In {path}, {key} must be {wanted}.")
    if isinstance(value, bool):
        return value
    texts = [_from_folder(path.parent, option, str(part)) for part in values]
    if option.multiple:
        return texts
    if not texts or (isinstance(value, list) and option.name != "command"):
        raise click.BadParameter(f"In {path}, {key} takes one value.")
    return shlex.join(texts) if isinstance(value, list) else texts[0]


def _from_folder(folder: Path, option: click.Parameter, text: str) -> str:
    declared = bundle.OPTIONS.get(str(option.name).removeprefix("given_"))
    is_path = isinstance(option.type, click.Path) or (declared and declared.kind.is_file(text))
    return str(folder / Path(text).expanduser()) if is_path and not has_scheme(text) else text
