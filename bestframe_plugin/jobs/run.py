"""Running a job on one video. The command line, Python, the service, the watcher and the hosts all come here."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path

from bestframe_plugin.buckets.paths import path_of
from bestframe_plugin.jobs import purposes
from bestframe_plugin.jobs.declarations import Job, MarkerJob, timeline_format
from bestframe_plugin.jobs.settings import Scoring
from bestframe_plugin.jobs.video import Done, Input, Work, open_video
from bestframe_plugin.outputs import reports
from bestframe_plugin.outputs.sinks import Sink
from bestframe_plugin.results import Progress, no_progress
from bestframe_plugin.video.io.inputs import Source

# The module whose `make(job, work)` does each job. It is imported when it is needed, so that `pick` starts quickly.
_MODULES = {
    "pick": "posters",
    "markers": "markers",
    "sheet": "sheet",
    "preview": "preview",
    "sprites": "sprites",
    "embed": "cover",
}


def run(job: Job, video: Input, sink: Sink, on_progress: Progress = no_progress) -> Done:
    """Raises BestFrameError. A job that fails removes nothing."""
    name = str(video)
    is_named = not isinstance(video, Source)  # whose name may be only what a client called its upload
    job.check_inputs([name] if is_named else [])
    if isinstance(job, MarkerJob) and is_named and timeline_format(name):
        from bestframe_plugin.jobs.timeline import mark_timeline

        return mark_timeline(job, Path(name), sink, on_progress)
    if isinstance(job, Scoring) and job.who is not None:
        from bestframe_plugin.jobs.people import settled

        job = settled([video], job, on_progress)
    with open_video(video, job, on_progress) as scorer:
        claim = sink.claim(scorer.store.origin)
        work = Work(name, scorer, claim, sink, kept=[], cast=job.scoring.cast)
        done, *others = (_make(part, work) for part in job.parts)
        made = {path for part in (done, *others) for path in part.files}
        for stale in set(map(path_of, sink.earlier)) - made:  # a name may change with the pick
            for part in job.parts:
                claim.for_job(purposes.of_job(part)).discard(stale)
        siblings = claim.siblings() if sink.keeps_others else []
        removed = claim.remove_discarded()
    return replace(
        done,
        report=done.report | reports.removals(removed) if "removed" in done.report else done.report,
        also={part.COMMAND: other for part, other in zip(job.also, others, strict=True)},
        kept=work.kept,
        removed=removed,
        siblings=siblings,
        digests=claim.digest_of,
        cut_short=scorer.store.video.index.cut_short,
    )


def _make(job: Job, work: Work) -> Done:
    module = import_module(f"{__package__}.{_MODULES[job.COMMAND]}")
    with work.keeping_others():
        done: Done = module.make(job, replace(work, claim=work.claim.for_job(purposes.of_job(job))))
        return done
    return Done({})
