"""`bestframe cache`."""

from pathlib import Path

import click

from bestframe_plugin.cli import console
from bestframe_plugin.errors import OutputError, one_line, os_errors_as


@click.group(invoke_without_command=True)
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON for each video.")
@console.debug_option
@click.pass_context
def cache(context: click.Context, as_json: bool) -> None:
    """List the videos whose results are cached, the most recently used first.

    `faces` marks those with data by which a person can be recognised. Entries of videos that have been deleted, moved
    or changed are removed first.

    \b
    Examples:
      bestframe cache
      bestframe cache clear uploads/
    """
    if context.invoked_subcommand:
        return
    from bestframe_plugin.features import cache_entries
    from bestframe_plugin.features.cache import limit_bytes
    from bestframe_plugin.outputs.reports import json_line

    folder = cache_entries.features_folder().absolute()
    cache_entries.remove_stale(cache_entries.all_files(folder))
    files = cache_entries.cached_files()
    for file, status in files:
        entry = cache_entries.Entry.of(file)
        video = str(entry.video or file)
        if as_json:
            console.answer(json_line({"video": video, "bytes": status.st_size, "faces": entry.has_faces}))
        else:
            console.answer(f"{status.st_size / 1e6:7.1f} MB  {'faces' if entry.has_faces else '':5}  {one_line(video)}")
    used = sum(status.st_size for _, status in files)
    console.say(f"{used / 1e6:.1f} of {limit_bytes() / 1e6:.0f} MB used, in {folder}")


@cache.command(short_help="Clear the whole cache, or the entries of some videos.")
@click.argument("videos", nargs=-1, metavar="[VIDEO|FOLDER]...", type=click.Path(readable=False, path_type=Path))
@console.debug_option
def clear(videos: tuple[Path, ...]) -> None:
    """Remove what is cached of these videos, and of those in these folders. They need not exist any more.

    Without any, the whole cache of features is cleared. No video and no output is touched.
    """
    from bestframe_plugin.features import cache_entries

    entries = list(map(cache_entries.Entry.of, cache_entries.all_files(cache_entries.features_folder())))
    chosen = set() if videos else set(entries)
    for named in videos:
        place = named.resolve()
        found = {entry for entry in entries if entry.video and entry.video.is_relative_to(place)}
        if not found:
            console.say("The cache has no entry for it.", str(named))
        chosen |= found
    unknown = {entry for entry in entries if not entry.video}  # which may be of any video
    for entry in chosen | unknown:
        with os_errors_as(OutputError, f"Cannot remove {entry.file}", "Is bestframe still running?"):
            cache_entries.remove(entry.file)
    count = len({entry.video or entry.file for entry in chosen})
    console.say(f"Cleared what was cached of {count} video{'' if count == 1 else 's'}.")
