"""The `bestframe` command. Each subcommand is a file, and imports the library only when it runs."""

import gc
import os
import signal
import sys
from contextlib import suppress
from importlib import import_module
from types import FrameType

import click

from bestframe_plugin.addresses import without_secrets
from bestframe_plugin.cli import console, wildcards
from bestframe_plugin.cli.options import debug_option
from bestframe_plugin.cores import limit_library_threads
from bestframe_plugin.heap import limit_memory_arenas

_COMMANDS = (
    "pick",
    "best",
    "people",
    "score",
    "markers",
    "watch",
    "serve",
    "filter",
    "embed",
    "sheet",
    "preview",
    "sprites",
    "review",
    "learn",
    "install",
    "train",
    "evaluate",
    "cache",
    "models",
    "doctor",
)
_FOR_HOSTS = ("resolve-job", "obs-job", "blender-job")
_CONTROL_C_EXIT = 0xC000013A - (1 << 32)  # the status by which Windows shells know an interrupt


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        command: click.Command | None = None
        if cmd_name in _COMMANDS + _FOR_HOSTS:
            name = cmd_name.replace("-", "_")
            command = getattr(import_module(f"{__name__}.{name}"), name)
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except click.UsageError as error:  # which quotes the argument that it refuses
            if (message := without_secrets(error.format_message())) == error.format_message():
                raise
            raise click.UsageError(message, error.ctx) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="bestframe-plugin", prog_name="bestframe")
@debug_option
def bestframe() -> None:
    """Find the frames of a video that a person would choose: sharp, eyes open, at the peak of the moment."""


class _Stopped(BaseException):
    """Unlike KeyboardInterrupt, it passes through click, which would print two lines of its own."""


def main() -> None:
    limit_library_threads()
    limit_memory_arenas()
    received: list[int] = []

    def stop(number: int, _: FrameType | None) -> None:
        received.append(number)
        if len(received) != 2:  # an impatient second press must not cut the cleaning up short; a third may
            raise _Stopped

    for number in console.STOP_SIGNALS:
        signal.signal(number, stop)
    try:
        bestframe(list(wildcards.expanded(sys.argv[1:])) if sys.platform == "win32" else None, "bestframe")
    except SystemExit:
        gc.freeze()  # or the interpreter walks every object of numpy, OpenCV and the rest on its way out
        raise
    except (_Stopped, Exception) as error:
        if received:  # a library that is being imported may report the stop as an error of its own
            console.say("Interrupted. No partial file was left.")
            with suppress(OSError):
                sys.stdout.flush()
            if sys.platform == "win32":
                os._exit(_CONTROL_C_EXIT)
            signal.signal(received[0], signal.SIG_DFL)
            signal.raise_signal(received[0])  # dying of the signal is what stops a shell's loop too
        console.say(console.explain(error))
        sys.exit(1)
