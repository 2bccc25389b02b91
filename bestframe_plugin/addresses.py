"""An address without its secrets: the only form of it that is ever printed, stored or hashed."""

import re

# One slash is enough, since a command that takes only files has made a path of the address by the time it fails.
_SCHEME = r"[A-Za-z][A-Za-z0-9+]+:/+"
_ADDRESS = re.compile(
    rf"""({_SCHEME})
    (?:[^/?#]*@ | [^/?#:@\[]*:(?!\d*(?:[/?#]|$))[^@]*@)?  # a user, perhaps with a password that holds / ? or #
    ([^?#]*)""",
    re.VERBOSE,
)
_IN_TEXT = re.compile(rf"{_SCHEME}\S*[^\s.,:'\")]")
BUCKET_ADDRESS = re.compile(r"s3://(?P<bucket>[\w.-]+)(?:/(?P<key>.*))?", re.IGNORECASE | re.DOTALL)
# A key may hold ? and #. Only what was plainly pasted from a signed address is taken for a query.
_SIGNED_QUERY = re.compile(r"\?(?=.*(?:signature|credential|secret|token|password)\w*=).*", re.IGNORECASE | re.DOTALL)


def is_address(name: str) -> bool:
    return name.lower().startswith(("http://", "https://"))


def is_in_bucket(name: str) -> bool:
    return bool(BUCKET_ADDRESS.fullmatch(name))


def has_scheme(name: str) -> bool:
    return bool(re.match(f"{_SCHEME}/", name))


def is_place_for_outputs(name: str) -> bool:
    """As a path, any other address would make a folder whose name holds the password."""
    return not has_scheme(name) or (is_in_bucket(name) and public_name(name) == name)


def public_name(name: str) -> str:
    """An address of any scheme without its user, password, query and fragment. Other names are left as they are."""
    if is_in_bucket(name):
        return _SIGNED_QUERY.sub("", name)
    address = _ADDRESS.match(name)
    return address[1] + address[2] if address else name


def without_secrets(text: str) -> str:
    """With each address in it replaced by its public name."""
    return _IN_TEXT.sub(lambda address: public_name(address[0]), text)
