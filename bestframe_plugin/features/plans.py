"""What is wanted of each frame in one pass of the decoder."""

from collections.abc import Iterable, Mapping, Sequence

from bestframe_plugin.arrays import Ints
from bestframe_plugin.features.extractor import Extractor, with_requirements

Plan = Mapping[int, Sequence[Extractor]]


def plan_for(frames: Ints, extractors: Iterable[Extractor]) -> dict[int, Sequence[Extractor]]:
    return dict.fromkeys(frames.tolist(), tuple(with_requirements(extractors)))


def extractors_in(plan: Plan) -> list[Extractor]:
    return with_requirements(dict.fromkeys(each for wanted in set(map(tuple, plan.values())) for each in wanted))


def with_earlier_frames(plan: dict[int, Sequence[Extractor]]) -> Plan:
    """With the frames that extractors look back to, and then the first frame of each run."""

    def add(number: int, extractors: Iterable[Extractor]) -> None:
        plan[number] = with_requirements([*plan.get(number, ()), *extractors])

    for number, wanted in list(plan.items()):
        for extractor in (own for own in wanted if 0 < own.lookback <= number):
            add(number - extractor.lookback, extractor.requires)
    for number, wanted in list(plan.items()):
        for extractor in (own for own in wanted if number % own.stride):
            add(number - number % extractor.stride, [extractor])
    return plan
