"""SigLIP 2 on our own two runtimes describes pictures and text as the published model does."""

import numpy as np
import pytest

from bestframe_plugin.features import siglip
from bestframe_plugin.features.extractor import network_input

pytestmark = pytest.mark.usefixtures("has_siglip")

PATTERN = np.fromfunction(lambda n, y, x, c: (x * x // 37 + y * (c + 2)) % 256, (1, 224, 224, 3)).astype(np.uint8)
# What transformers 5.27 gives in single precision: every 256th value for PATTERN, and every 48th for the text.
PUBLISHED_PICTURE = [0.126, -0.062, 0.116, -0.547, 1.665, 0.702, 0.123, -0.078, 0.085, 0.111, 0.37, -0.12]
PUBLISHED_TEXT = [-0.09, -0.44, -0.55, -0.75, 0.32, 0.24, 0.02, 0.24, -0.86, 0.19, -0.2, -0.21, 0.41, -0.05, 0.45, 0.7]


def cosine(a, b):
    return (a * b).sum(-1) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1)


def test_torch_gives_the_published_description_and_the_quantised_graph_is_close(has_torch, bunny, talker):
    from bestframe_plugin.features.siglip_torch import PictureHalf

    squares = np.stack([PATTERN[0], network_input(bunny[60]), network_input(talker[9])])
    exact = PictureHalf.pretrained(siglip.published_weights().get_tensor).describe(squares)
    assert exact.shape == (3, 3072)
    assert exact[0, ::256] == pytest.approx(PUBLISHED_PICTURE, abs=2e-3)

    quantised = siglip.load_siglip().describe(squares[1:])
    assert cosine(quantised.reshape(2, 4, -1), exact[1:].reshape(2, 4, -1)).min() > 0.99
    np.testing.assert_array_equal(siglip.load_siglip().describe(squares[2:]), quantised[1:])


def test_text_of_any_case_and_length_is_described_as_published():
    describe = siglip.describe_text
    assert describe("A dog on the beach")[::48] == pytest.approx(PUBLISHED_TEXT, abs=0.06)
    np.testing.assert_array_equal(describe("word " * 100), describe("word " * 100 + "past the end"))


def test_a_damaged_graph_is_built_again_and_an_unwritable_folder_costs_only_time(tmp_path, monkeypatch):
    expected = siglip.load_siglip().describe(PATTERN)
    (graph := tmp_path / f"siglip2-picture-{siglip.GRAPH_VERSION}.onnx").write_text("cut short")
    for folder in (tmp_path, graph / "under a file"):
        monkeypatch.setenv("BESTFRAME_MODELS", str(folder))
        np.testing.assert_array_equal(siglip._quantised("picture")(PATTERN)[0], expected)
    assert (list(tmp_path.iterdir()), 50e6 < graph.stat().st_size < 120e6) == ([graph], True)
