"""Logic that is written once, for one picture, and that a GPU runs for many pictures together.

It is a generator, which asks for its work on pixels with `call`. `run` simply makes each call. `run_together` advances
many generators in step, and gives all their calls of one function to that function's batched form.
"""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from typing import Any, TypeVar, TypeVarTuple

_Result = TypeVar("_Result")
_Arguments = TypeVarTuple("_Arguments")

Steps = Generator[tuple[Callable[..., Any], tuple[Any, ...]], Any, _Result]

Batched = Mapping[Callable[..., Any], Callable[..., Sequence[Any]]]
"""For each function, its form that takes a sequence in place of each argument, and gives a sequence of results."""


def call(function: Callable[[*_Arguments], _Result], *arguments: *_Arguments) -> Steps[_Result]:
    result: _Result = yield function, arguments
    return result


def run(steps: Steps[_Result]) -> _Result:
    answer = None
    while True:
        try:
            function, arguments = steps.send(answer)
        except StopIteration as end:
            result: _Result = end.value
            return result
        answer = function(*arguments)


def run_each(many: Iterable[Steps[_Result]]) -> list[_Result]:
    return [run(steps) for steps in many]


def run_together(many: Iterable[Steps[_Result]], batched: Batched) -> list[_Result]:
    """Of the functions that are asked for, the first in `batched` goes first, so that those behind catch up."""
    generators, results = list(many), dict[int, _Result]()
    answers: Iterable[tuple[int, Any]] = [(place, None) for place in range(len(generators))]
    asked: dict[Callable[..., Any], dict[int, tuple[Any, ...]]] = defaultdict(dict)
    while True:
        for place, answer in answers:
            try:
                function, arguments = generators[place].send(answer)
            except StopIteration as end:
                results[place] = end.value
            else:
                asked[function][place] = arguments
        if not asked:
            return [results[place] for place in range(len(generators))]
        calls = asked.pop(function := min(asked, key=list(batched).index))
        answers = zip(calls, batched[function](*zip(*calls.values(), strict=True)), strict=True)
