"""All that the command prints. Answers go to stdout, and everything else to stderr."""

import logging
import os
import signal
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

import click

from bestframe_plugin.addresses import public_name, without_secrets
from bestframe_plugin.errors import OutputError, one_line

if TYPE_CHECKING:
    from bestframe_plugin.results import Progress

STOP_SIGNALS = [signal.SIGINT, signal.SIGTERM]
if sys.platform == "win32":
    STOP_SIGNALS.append(signal.SIGBREAK)  # Ctrl-Break, and all that one program can send to another alone

_QUIET_SECONDS = 0.3  # work that ends sooner shows no bar
_shown: list[Any] = []


def _turn_on_debugging(context: click.Context, parameter: click.Parameter, wanted: bool) -> None:
    if wanted:
        logging.basicConfig(format="%(message)s")
        logging.getLogger("bestframe_plugin").setLevel(logging.DEBUG)


debug_option = click.option(
    "--debug", is_flag=True, expose_value=False, callback=_turn_on_debugging, help="Show the traceback of an error."
)


def answer(text: str) -> None:
    """Print a line. A path comes out as the bytes that name the file, even where they are not text."""
    answer_bytes(os.fsencode(text) + b"\n")


def answer_json(report: dict[str, Any]) -> None:
    from bestframe_plugin.outputs.reports import json_line

    answer(json_line(report))


def answer_bytes(data: bytes, status_if_closed: int = 1) -> None:
    try:
        with open(sys.stdout.fileno(), "wb", closefd=False) as stdout:  # leaves nothing to fail again at exit
            stdout.write(data)
    except BrokenPipeError:
        sys.exit(status_if_closed)
    except OSError as error:
        raise OutputError(f"Cannot write to standard output: {error.strerror}.") from error


def say(message: str, about: str | None = None) -> None:
    parts = filter(None, ["bestframe", public_name(about or ""), without_secrets(message)])
    print(one_line(": ".join(parts)), file=sys.stderr)


def warn(warnings: Iterable[str], about: str | None = None) -> None:
    for warning in warnings:
        say(f"warning: {warning}", about)


def tell_removed(paths: Iterable[object]) -> None:
    for path in paths:
        say(f"removed {path}")


@contextmanager
def progress(title: str = "") -> Iterator["Progress"]:
    """A callback that draws a bar on a terminal, and clears it afterwards."""
    quiet_until = time.monotonic() + _QUIET_SECONDS if sys.stderr.isatty() else float("inf")
    with ExitStack() as stack:
        draw: Progress | None = None

        def report(stage: str, done: int, total: int) -> None:
            nonlocal draw
            # Work of unknown length reports only once, so it cannot wait to be seen.
            if draw is None and time.monotonic() + (0 if total else _QUIET_SECONDS) >= quiet_until:
                draw = stack.enter_context(_bar(one_line(title)))
            if draw:
                draw(stage, done, total)

        yield report


@contextmanager
def bar_hidden() -> Iterator[None]:
    """For printing answers to the terminal that a bar is on."""
    hidden = _shown[: sys.stdout.isatty()]
    for bars in hidden:
        bars.stop()
    yield
    for bars in hidden:
        bars.start()


@contextmanager
def _bar(title: str) -> Iterator["Progress"]:
    from rich import progress as rich
    from rich.console import Console

    columns = (
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.TaskProgressColumn(),
        rich.TimeRemainingColumn(),
    )
    with (
        rich.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bars,
        ExitStack() as stack,
    ):
        _shown.append(bars)
        stack.callback(_shown.clear)
        current: dict[tuple[str, int], rich.TaskID] = {}

        def draw(stage: str, done: int, total: int) -> None:
            if (stage, total) not in current:
                for task in current.values():
                    bars.remove_task(task)
                current.clear()
                current[stage, total] = bars.add_task(f"{title}  {stage}".strip(), total=total or None)
            bars.update(current[stage, total], completed=done)

        yield draw
