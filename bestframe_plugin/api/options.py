"""Giving a public function the options of a job as its keywords.

Type checkers get them from the job's own signature, through one protocol for each shape of function.
"""

import difflib
import inspect
from collections.abc import Callable, Iterable
from functools import wraps
from typing import TYPE_CHECKING, Any, ParamSpec, Protocol, TypeVar

from bestframe_plugin.jobs.declarations import Out
from bestframe_plugin.jobs.settings import PathInput
from bestframe_plugin.results import Progress
from bestframe_plugin.video.io.inputs import VideoInput

Videos = PathInput | Iterable[PathInput]

_P = ParamSpec("_P")
_R = TypeVar("_R", covariant=True)


def _with_options(job: Any) -> Callable[[Callable[..., Any]], Any]:
    """The function's `**options` are those of this job, and show in its signature."""

    def decorate(function: Callable[..., Any]) -> Any:
        signature = inspect.signature(function)
        *parameters, _ = signature.parameters.values()
        for keyword, option in job.OPTIONS.items():
            if keyword not in (*signature.parameters, "out"):
                parameters.append(inspect.Parameter(keyword, inspect.Parameter.KEYWORD_ONLY, default=option.default))
        known = [parameter.name for parameter in parameters]

        @wraps(function)
        def checked(*arguments: Any, **keywords: Any) -> Any:
            for unknown in keywords.keys() - known:
                guess = "".join(f" Did you mean {close!r}?" for close in difflib.get_close_matches(unknown, known, 1))
                raise TypeError(f"{function.__name__}() got an unexpected keyword argument {unknown!r}.{guess}")
            return function(*arguments, **keywords)

        checked.__dict__["__signature__"] = signature.replace(parameters=parameters)
        return checked

    return decorate


if TYPE_CHECKING:
    # fmt: off
    class _Finds(Protocol[_P, _R]):
        def __call__(
            self, video: VideoInput | Videos = ..., count: int = ..., frames: Iterable[int] | None = ...,
            videos: Videos = ..., on_progress: Progress = ..., *args: _P.args, **options: _P.kwargs,
        ) -> _R: ...

    class _Saves(Protocol[_P, _R]):
        def __call__(
            self, video: VideoInput | Videos = ..., out: Out = ..., force: bool = ...,
            videos: Videos = ..., on_progress: Progress = ..., *args: _P.args, **options: _P.kwargs,
        ) -> _R: ...
    # fmt: on

    def finds(job: Callable[_P, object]) -> Callable[[Callable[..., _R]], _Finds[_P, _R]]: ...

    def saves(job: Callable[_P, object]) -> Callable[[Callable[..., _R]], _Saves[_P, _R]]: ...

else:
    finds = saves = _with_options
