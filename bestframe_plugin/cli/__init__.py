"""The `bestframe` command. A subcommand's module is imported only when it is named, and the library when it runs."""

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
from bestframe_plugin.cores import limit_library_threads
from bestframe_plugin.errors import explain
from bestframe_plugin.heap import limit_memory_arenas

# Each command's module, and its line in the help.
GROUPS = {
    "Everyday commands": {
        "pick": ("videos", "Save the best frame of each video as a picture."),
        "best": ("shoots", "Save the best pictures from many videos together."),
        "markers": ("videos", "Mark the best frames for your video editor."),
        "review": ("review", "Look through the picks in your browser, and keep or reject them."),
        "people": ("shoots", "Find who appears in your videos, and number them for --person."),
    },
    "Other things to make from a video": {
        "sheet": ("videos", "A contact sheet of the best frames."),
        "preview": ("videos", "A short loop of the best moments."),
        "sprites": ("videos", "The small pictures that a player shows over its seek bar."),
        "embed": ("videos", "A copy of the video with its best frame as cover art."),
        "score": ("score", "A score for every frame, or for a burst of photos."),
    },
    "Automation": {
        "watch": ("watch", "Make a poster for every video that arrives in a folder or bucket."),
        "serve": ("serve", "Answer HTTP requests for posters, markers, sprites and more."),
        "filter": ("filter", "Pass on only the best frames of a stream, between two ffmpeg commands."),
    },
    "Your own taste and models": {
        "learn": ("learn", "Learn your taste from your choices in `review`."),
        "train": ("train", "Train a model on your own ratings."),
        "evaluate": ("evaluate", "Measure a model against ratings."),
    },
    "Setup": {
        "install": ("install", "Add bestframe to DaVinci Resolve, OBS Studio or Blender."),
        "models": ("models", "Download the large model ahead of time."),
        "cache": ("cache", "Show or clear the results that are kept of your videos."),
        "doctor": ("doctor", "Check the installation."),
    },
}
_MODULES = {name: module for group in GROUPS.values() for name, (module, _) in group.items()}
_FOR_HOSTS = dict.fromkeys(("resolve-job", "obs-job", "blender-job"), "host_jobs")
_OWN_OPTIONS = ("-h", "--help", "--version", "--debug")
_CONTROL_C_EXIT = 0xC000013A - (1 << 32)  # the status by which Windows shells know an interrupt


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = (_MODULES | _FOR_HOSTS).get(cmd_name)
        return getattr(import_module(f"{__name__}.{module}"), cmd_name.replace("-", "_")) if module else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, group in GROUPS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(8), summary) for name, (_, summary) in group.items()])

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Videos without a command are for `pick`. A bare word that names no file is a mistyped command."""
        words = [word for word in args if word not in _OWN_OPTIONS]
        if words and words[0] not in _MODULES | _FOR_HOSTS:
            first = words[0]
            if first.replace("-", "").isalpha() and not first.startswith("-") and not os.path.lexists(first):
                from difflib import get_close_matches

                guess = "".join(f" Did you mean {close}?" for close in get_close_matches(first, _MODULES, 1))
                raise click.UsageError(f"{first!r} is not a command, a video or a folder.{guess}", ctx)
            if not (first.startswith("-") and _MODULES.keys() & words):
                args = ["pick", *args]
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except click.UsageError as error:  # which quotes the argument that it refuses
            if (message := without_secrets(error.format_message())) == error.format_message():
                raise
            raise click.UsageError(message, error.ctx) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="bestframe-plugin", prog_name="bestframe")
@console.debug_option
def bestframe() -> None:
    """Find the frames of a video that a person would choose: sharp, eyes open, at the peak of the moment.

    \b
    Examples:
      bestframe clip.mp4                 saves clip-poster.jpg, as `bestframe pick` does
      bestframe best holiday/ -n 10      saves the ten best pictures of a folder
      bestframe pick --help              shows a command's options, with more examples
    """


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
        console.say(explain(error))
        sys.exit(1)
