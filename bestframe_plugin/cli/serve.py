"""`bestframe serve`."""

import logging
import os
import signal
from contextlib import closing
from pathlib import Path
from typing import Any

import click

from bestframe_plugin.cli import console
from bestframe_plugin.cli.options import as_usage_error, declared, jobs_option, seconds_option
from bestframe_plugin.cores import usable_cores
from bestframe_plugin.serve import TOKEN_VARIABLE, Limits
from bestframe_plugin.serve.parameters import OPERATORS

_DEFAULTS = Limits()


@click.command()
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8765, metavar="N", help="With 0, any free port.  [default: 8765]"
)
@click.option(
    "--host",
    default="127.0.0.1",
    metavar="ADDRESS",
    help=f"Listen here. If other machines can reach it, set a token in {TOKEN_VARIABLE}.",
)
@click.option(
    "--server-name", "names", multiple=True, metavar="NAME", help="Also answer to this host name. May repeat."
)
@click.option(
    "--root",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Clients may name files under this folder.",
)
@click.option(
    "--allow-host",
    "hosts",
    multiple=True,
    metavar="HOST[:PORT]",
    help="Clients may name web addresses on this host. May repeat.",
)
@click.option(
    "--max-size",
    default=f"{_DEFAULTS.upload_bytes // 10**9}GB",
    show_default=True,
    metavar="SIZE",
    help="The largest upload to accept.",
)
@seconds_option("--timeout", default=_DEFAULTS.work_seconds, help="Stop the work on a request after this long.")
@click.option(
    "--queue",
    type=click.IntRange(0, 10_000),
    default=_DEFAULTS.queue,
    metavar="N",
    help=f"How many requests may upload or wait while all workers are busy.  [default: {_DEFAULTS.queue}]",
)
@jobs_option("By default one for each core.")
@declared(OPERATORS.values())
@console.debug_option
def serve(
    port: int,
    host: str,
    names: tuple[str, ...],
    root: Path | None,
    hosts: tuple[str, ...],
    max_size: str,
    timeout: float,
    queue: int,
    jobs: int | None,
    given: dict[str, Any],
) -> None:
    """Run an HTTP service with the models loaded, and print its address when it is ready.

    POST a video to /v1/pick, /v1/markers, /v1/sprites, /v1/preview or /v1/sheet, with that command's options in the
    query. /v1/bundle gives a poster, sprites and a preview at once.

    \b
    Examples:
      bestframe serve
      curl -F video=@clip.mp4 -H 'Accept: image/*' -o poster.jpg http://127.0.0.1:8765/v1/pick
    """
    from bestframe_plugin.jobs.bundle import bundle
    from bestframe_plugin.jobs.pools import open_pool
    from bestframe_plugin.outputs.shapes import parse_bytes
    from bestframe_plugin.serve.access import Access, Host
    from bestframe_plugin.serve.routes import Settings
    from bestframe_plugin.serve.server import address_of, listen, make_server

    with as_usage_error():
        limits = Limits(parse_bytes(max_size) or 0, timeout, queue)
        folder = root and Path(os.path.abspath(root))  # noqa: PTH100  (clients may spell it as the operator does)
        job = bundle(**given)  # so that files such as a LUT are read once
        defaults = {keyword: getattr(job, keyword) for keyword in given}
        settings = Settings(defaults, limits, folder, tuple(map(Host.parse, hosts)))
        token = os.environ.pop(TOKEN_VARIABLE, None)  # workers, which decode strangers' files, have no use for it
        access = Access(token and token.strip(), (Host(host.lower(), None), *map(Host.parse, names)))
        listener = listen(host, port, access)
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%dT%H:%M:%S")
    logging.getLogger("bestframe_plugin.serve").setLevel(logging.INFO)
    with listener, closing(open_pool(job.scoring, jobs, cpu_jobs=usable_cores())) as pool:
        server = make_server(settings, access, pool)
        for number in console.STOP_SIGNALS:
            signal.signal(number, server.handle_exit)
        console.answer(address_of(listener))
        server.run([listener])
