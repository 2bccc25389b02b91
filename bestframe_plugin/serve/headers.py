"""Reading the headers that have parameters."""

from collections.abc import Sequence
from email.message import Message
from email.utils import collapse_rfc2231_value


def with_parameters(header: str) -> tuple[str, dict[str, str]]:
    """A value such as `form-data; name="a"`: its first word in lower case, and the rest by name."""
    message = Message()
    message["Content-Type"] = header
    try:
        (first, _), *rest = message.get_params() or [("", "")]
        values = {name: value if isinstance(value, str) else collapse_rfc2231_value(value) for name, value in rest}
    except (TypeError, ValueError):  # a malformed `name*=`
        return "", {}
    # Browsers write a quotation mark as %22.
    return first.lower(), {name.lower(): value.replace("%22", '"') for name, value in values.items()}


def best_offer(accept: str, offers: Sequence[str]) -> str | None:
    """The media type that an `Accept` header prefers. Of equals, the one that it names most exactly, then the first."""
    weights = {}
    for item in accept.split(","):
        kind, parameters = with_parameters(item)
        try:
            weights[kind] = float(parameters.get("q", 1))
        except ValueError:
            continue

    def preference(offer: str) -> tuple[float, int]:
        patterns = ("*/*", f"{offer.partition('/')[0]}/*", offer)
        matches = [(weights[pattern], exactness) for exactness, pattern in enumerate(patterns) if pattern in weights]
        return matches[-1] if matches else (0, 0)

    return max((offer for offer in offers if preference(offer)[0] > 0), key=preference, default=None)
