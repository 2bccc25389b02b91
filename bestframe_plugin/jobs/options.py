"""How an option is declared. One declaration serves the command line, Python, the service and the watcher's config.

Nothing here or in the declarations loads numpy or a decoder, so that `--help` is quick.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from numbers import Integral
from typing import Any, ClassVar, Generic, Literal, NamedTuple, TypeVar, dataclass_transform

from bestframe_plugin.addresses import has_scheme
from bestframe_plugin.errors import OptionError

_Given = TypeVar("_Given")
_Held = TypeVar("_Held")
_Other = TypeVar("_Other", bound="Options")

_FLAG_TEXTS = dict.fromkeys(("", "1", "true", "yes"), True) | dict.fromkeys(("0", "false", "no"), False)


class Kind(NamedTuple):
    """What an option takes. `check` gives the value that the job holds, and must accept that value again."""

    check: Callable[[Any], Any]
    metavar: str = ""
    parse: Callable[[str], Any] = str  # from text to what a Python program would pass
    json_type: Literal["string", "integer", "number", "boolean"] = "string"
    choices: tuple[str, ...] = ()
    repeats: bool = False
    is_file: Callable[[str], bool] = lambda text: False  # a config file's paths count from its own folder


class Option(NamedTuple):
    default: Any
    help: str
    kind: Kind
    name: str = ""  # without its dashes, on the command line, in a query and in a config file
    short: str = ""
    opposite: str = ""  # the name of the flag that turns it off, where the default is neither on nor off
    by_operator: bool = False  # the service takes it at its start, and never from a client
    keyword: str = ""  # in Python

    def from_texts(self, texts: Sequence[str]) -> Any:
        """The value of its keyword. The flag of an option that is on by default, such as `no-faces`, turns it off."""
        if self.default is True:
            return not self._named(self.kind.parse, texts[-1])
        values = tuple(self._named(self.kind.parse, text) for text in texts)
        return values if self.kind.repeats else values[-1]

    def checked(self, value: Any) -> Any:
        """None stands for the default."""
        value = self.default if value is None else value
        return None if value is None else self._named(self.kind.check, value)

    def _named(self, read: Callable[[Any], Any], value: Any) -> Any:
        try:
            return read(value)
        except OptionError as error:
            raise OptionError(f"--{self.name}: {error}") from error.__cause__


def option(default: Any, help: str, kind: Kind, **more: Any) -> Any:
    """A field that users can set. `more` are the other fields of `Option`."""
    return field(default=default, metadata={"option": Option(default, help, kind, **more)})


class Read(Generic[_Given, _Held]):
    """For type checkers: the type of an option that is given in one form and held in another."""

    def __get__(self, options: object, owner: object) -> _Held:
        raise NotImplementedError

    def __set__(self, options: object, value: _Given) -> None:
        raise NotImplementedError


@dataclass_transform(kw_only_default=True)
class Options:
    """A subclass is a frozen dataclass whose options are checked when it is made. That raises OptionError."""

    OPTIONS: ClassVar[Mapping[str, Option]] = {}  # by keyword, with the class's own first

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, kw_only=True)(cls)
        fields = vars(cls)["__dataclass_fields__"]
        keywords = (keyword for base in cls.__mro__ for keyword in vars(base) if keyword in fields)
        options = {}
        for keyword in dict.fromkeys(keywords):
            if declared := fields[keyword].metadata.get("option"):
                options[keyword] = declared._replace(keyword=keyword, name=declared.name or keyword.replace("_", "-"))
        cls.OPTIONS = options

    def __post_init__(self) -> None:
        """Checks each option by itself. A subclass goes on to check how they go together."""
        for keyword, declared in self.OPTIONS.items():
            self._set(keyword, declared.checked(getattr(self, keyword)))

    def as_a(self, other: type[_Other], **changes: Any) -> _Other:
        """With the values of the fields that the two classes share."""
        shared = vars(self).keys() & vars(other)["__dataclass_fields__"].keys()
        return other(**{keyword: getattr(self, keyword) for keyword in shared} | changes)

    def refuse_with(self, keyword: str, *others: str) -> None:
        """Raises OptionError if this option is set together with any of the others."""
        names = [self._as_typed(other) for other in others if self.is_set(other)]
        if names and self.is_set(keyword):
            raise OptionError(f"--{self.OPTIONS[keyword].name} does not go with {' or '.join(names)}.")

    def is_set(self, keyword: str) -> bool:
        declared = self.OPTIONS[keyword]
        return bool(getattr(self, keyword) != declared.checked(None))

    def _as_typed(self, keyword: str) -> str:
        declared = self.OPTIONS[keyword]
        return f"--{declared.name} {getattr(self, keyword)}" if declared.kind.choices else f"--{declared.name}"

    def _set(self, keyword: str, value: Any) -> None:
        object.__setattr__(self, keyword, value)


def whole(least: int, most: int, metavar: str = "N") -> Kind:
    def check(number: Any) -> int:
        if isinstance(number, bool) or not isinstance(number, Integral):
            raise OptionError(f"{number!r} is not a whole number.")
        if not least <= int(number) <= most:
            raise OptionError(f"{number} is out of range. Ask for {least} to {most}.")
        return int(number)

    return Kind(check, metavar, number_or_text, "integer")


def choice(*choices: str, aliases: Mapping[str, str] | None = None) -> Kind:
    """In any case. Aliases are accepted too, and are listed only if they are among the choices."""
    meanings = {name: name for name in choices} | dict(aliases or {})

    def check(given: Any) -> str:
        if str(given).lower() not in meanings:
            raise OptionError(f"{given!r} is not known. Choose from {', '.join(choices)}.")
        return meanings[str(given).lower()]

    return Kind(check, "|".join(choices), choices=choices)


def file(load: Callable[[Any], Any], metavar: str = "FILE", is_file: Callable[[str], bool] = bool) -> Kind:
    """An option that may name a file on this machine. Declare it `by_operator`."""

    def check(given: Any) -> Any:
        return load(local(given) if isinstance(given, str) else given)

    return Kind(check, metavar, is_file=is_file)


def local(text: str) -> str:
    if has_scheme(text):  # as a path, it would make a folder whose name holds the password
        raise OptionError("This must lead to a file or folder, not to an address.")
    return text


def number_or_text(text: str) -> int | str:
    return int(text) if re.fullmatch(r"\s*[-+]?[0-9]{1,18}\s*", text) else text


def length_seconds(time: Any, least: float = 0, most: float = 1e9) -> Fraction:
    """A length of time above zero."""
    from bestframe_plugin.times import parse_time

    seconds = parse_time(time)
    if isinstance(seconds, str) or not seconds:
        raise OptionError(f"{time!r} is not a length of time, such as 10 or 1m30s.")
    if not least <= float(seconds) <= most:
        wanted = f"at least {least}" if float(seconds) < least else f"at most {most}"
        raise OptionError(f"{time} is out of range. Ask for {wanted} s.")
    return seconds


def _time_text(time: Any) -> str:
    """A job holds a time as text, which is how it is compared between runs."""
    from bestframe_plugin.times import parse_time

    seconds = parse_time(time)
    return time if isinstance(time, str) else f"{float(seconds):.9f}"


def _length_text(time: Any) -> str:
    length_seconds(time)
    return _time_text(time)


def _parse_flag(text: str) -> bool:
    if text.lower() not in _FLAG_TEXTS:
        raise OptionError(f"{text!r} is not true or false.")
    return _FLAG_TEXTS[text.lower()]


FLAG = Kind(bool, parse=_parse_flag, json_type="boolean")
TIME = Kind(_time_text, "TIME")
TIMES = Kind(lambda times: tuple(map(_time_text, [times] if isinstance(times, str) else times)), "TIME", repeats=True)
LENGTH = Kind(_length_text, "TIME")
PERIOD = Kind(lambda time: length_seconds(LENGTH.check(time), least=0.1), "TIME")
