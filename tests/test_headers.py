"""The service's reading of `Accept`, `Content-Type` and `Content-Disposition`."""

import pytest

from bestframe_plugin.serve.headers import best_offer, with_parameters

OFFERS = ("application/json", "image/jpeg", "image/png")


@pytest.mark.parametrize(
    ("accept", "chosen"),
    [
        ("*/*", "application/json"),
        ("*/*, image/*", "image/jpeg"),
        ("image/*, IMAGE/PNG", "image/png"),
        ("image/*, image/jpeg;q=0", "image/png"),
        ("image/png;q=0.5, */*;q=0.6", "application/json"),
        ("text/html, image/gif, image/jpeg, *; q=.2, */*; q=.2", "image/jpeg"),
        ("image/png;q=high, image/jpeg;q=nan,, ;", None),
        ("text/html", None),
    ],
)
def test_the_most_exact_pattern_gives_an_offer_its_weight(accept, chosen):
    assert best_offer(accept, OFFERS) == chosen


@pytest.mark.parametrize(
    ("parameter", "name"),
    [
        ('filename="a; b=c.mp4"', "a; b=c.mp4"),
        ("FileName=plain.mp4", "plain.mp4"),
        ('filename="caf\u00e9 \u65e5.mp4"', "caf\u00e9 \u65e5.mp4"),
        ("filename*=UTF-8''caf%C3%A9.mp4", "caf\u00e9.mp4"),
        ('filename="a %22b%22.mp4"', 'a "b".mp4'),
        (r'filename="say \"hi\".mp4"', 'say "hi".mp4'),
        ('filename="<a>"', "<a>"),
    ],
)
def test_a_files_name_is_read_as_clients_write_it(parameter, name):
    assert with_parameters(f'Form-Data; name="v"; {parameter}\r') == ("form-data", {"name": "v", "filename": name})


@pytest.mark.parametrize("header", ["", "a; filename*0=a; filename*=b", "a; filename*=\0''a"])
def test_a_malformed_header_has_no_parameters(header):
    assert with_parameters(header)[1] == {}
