"""Building SigLIP 2's two halves as ONNX graphs, from the published weights, with 8-bit integer products.

A few channels of a few tokens are far larger than the rest, and one scale for a whole tensor rounds the rest away: the
embedding's cosine to the true one falls to 0.7. So each token gets a scale of its own, after a Hadamard rotation has
spread its outliers over many channels. That needs no calibration pictures.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from onnx import GraphProto, TensorProto, helper, numpy_helper

from bestframe_plugin.arrays import Floats
from bestframe_plugin.features.siglip_shape import (
    EPSILON,
    HEADS,
    LAYERS,
    MIDDLE_LAYERS,
    MLP_WIDTH,
    PATCH,
    SIDE,
    TEXT_TOKENS,
    WIDTH,
)

_CONTRIB = "com.microsoft"  # ONNX Runtime's own operators
# An x86 CPU without VNNI adds pairs of products in 16 bits, where 2 * 255 * 64 fits and more would be clipped.
_LARGEST_WEIGHT = 64
_ROTATION = (reduce(np.kron, [np.array([[1, 1], [1, -1]])] * 6) / 8).astype(np.float32)  # orthonormal, 64 x 64


def picture_graph(weights: Callable[[str], Floats]) -> bytes:
    """From one (1, 224, 224, 3) uint8 picture to its description."""
    graph = _Graph(weights, "vision_model")
    pixels = graph.add("Cast", graph.add("Transpose", "input", perm=[0, 3, 1, 2]), to=TensorProto.FLOAT)
    pixels = graph.add("Sub", graph.add("Div", pixels, np.float32(127.5)), np.float32(1))
    patches = graph.add("Conv", pixels, *graph.parameters("embeddings.patch_embedding"), strides=[PATCH, PATCH])
    layers = graph.encoder(graph.add("Transpose", graph.add("Reshape", patches, [1, WIDTH, -1]), perm=[0, 2, 1]))
    top = graph.norm(layers[-1], "post_layernorm")

    projections = (np.split(graph.weight(f"head.attention.in_proj_{part}"), 3) for part in ("weight", "bias"))
    sources = graph.rotate(graph.weight("head.probe")), *[graph.rotate(top)] * 2
    pooled = graph.attend([graph.linear(*given) for given in zip(sources, *projections, strict=True)], "head.attention")
    pooled = graph.add("Add", pooled, graph.mlp(graph.norm(pooled, "head.layernorm"), "head.mlp"))
    means = [graph.add("ReduceMean", tokens, [1]) for tokens in (top, *(layers[n] for n in MIDDLE_LAYERS))]
    return graph.serialise(TensorProto.UINT8, [1, SIDE, SIDE, 3], graph.add("Concat", pooled, *means, axis=2))


def text_graph(weights: Callable[[str], Floats]) -> bytes:
    """From one text's token embeddings, whose table is larger than all the rest and stays where it is."""
    graph = _Graph(weights, "text_model")
    last = graph.norm(graph.add("Gather", graph.encoder("input")[-1], [-1], axis=1), "final_layer_norm")
    embedding = graph.linear(graph.rotate(last), *graph.parameters("head"))
    return graph.serialise(TensorProto.FLOAT, [1, TEXT_TOKENS, WIDTH], embedding)


class _Rotated(NamedTuple):
    """The names of tokens that lie between -1 and 1, and of what each was divided by."""

    tokens: str
    scales: str


class _Graph:
    def __init__(self, weights: Callable[[str], Floats], half: str) -> None:
        self.weight: Callable[[str], Floats] = lambda name: weights(f"{half}.{name}")
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid(_CONTRIB, 1)]
        self._model = helper.make_model(GraphProto(name=half), opset_imports=opsets, ir_version=9)

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """An input is the name of an earlier result, or a constant."""
        graph = self._model.graph
        name = f"value_{len(graph.node)}"
        names = [value if isinstance(value, str) else f"{name}_{place}" for place, value in enumerate(inputs)]
        for key, value in zip(names, inputs, strict=True):
            if not isinstance(value, str):
                graph.initializer.append(numpy_helper.from_array(np.asarray(value), key))
        graph.node.append(helper.make_node(operator, names, [name], **attributes))
        return name

    def serialise(self, input_type: int, input_shape: list[int], result: str) -> bytes:
        self._model.graph.input.append(helper.make_tensor_value_info("input", input_type, input_shape))
        flat = self.add("Flatten", result)
        self._model.graph.output.append(helper.make_tensor_value_info(flat, TensorProto.FLOAT, [1, None]))
        return bytes(self._model.SerializeToString())

    def parameters(self, name: str) -> tuple[Floats, Floats]:
        return self.weight(f"{name}.weight"), self.weight(f"{name}.bias")

    def encoder(self, embedded: str) -> list[str]:
        """The tokens before the first layer, and after each."""
        states = [self.add("Add", embedded, self.weight("embeddings.position_embedding.weight"))]
        for name in (f"encoder.layers.{number}" for number in range(LAYERS)):
            normed = self.rotate(self.norm(states[-1], f"{name}.layer_norm1"))
            parts = [self.linear(normed, *self.parameters(f"{name}.self_attn.{part}_proj")) for part in "qkv"]
            tokens = self.add("Add", states[-1], self.attend(parts, f"{name}.self_attn"))
            states.append(self.add("Add", tokens, self.mlp(self.norm(tokens, f"{name}.layer_norm2"), f"{name}.mlp")))
        return states

    def norm(self, source: str, name: str) -> str:
        return self.add("LayerNormalization", source, *self.parameters(name), epsilon=EPSILON)

    def attend(self, query_key_value: list[str], name: str) -> str:
        mixed = self.add("MultiHeadAttention", *query_key_value, domain=_CONTRIB, num_heads=HEADS)
        return self.linear(self.rotate(mixed), *self.parameters(f"{name}.out_proj"))

    def mlp(self, source: str, name: str) -> str:
        hidden = self.linear(self.rotate(source), *self.parameters(f"{name}.fc1"))
        hidden = self.add("FastGelu", hidden, domain=_CONTRIB)
        return self.linear(self.rotate(hidden, MLP_WIDTH), *self.parameters(f"{name}.fc2"))

    def rotate(self, source: str | Floats, width: int = WIDTH) -> _Rotated:
        blocks = self.add("MatMul", self.add("Reshape", source, [-1, len(_ROTATION)]), _ROTATION)
        tokens = self.add("Reshape", blocks, [1, -1, width])
        scales = self.add("ReduceMax", self.add("Abs", tokens), [2])
        return _Rotated(self.add("Div", tokens, scales), scales)

    def linear(self, source: _Rotated, weight: Floats, bias: Floats) -> str:
        """The weights are rotated as the tokens were, which leaves their product as it was."""
        weight = (weight.reshape(-1, len(_ROTATION)) @ _ROTATION).reshape(weight.shape)
        steps = np.abs(weight).max(1) / np.float32(_LARGEST_WEIGHT)
        integers = np.rint(weight.T / steps).astype(np.int8)
        product = self.add("DynamicQuantizeMatMul", source.tokens, integers, steps, domain=_CONTRIB)
        return self.add("Add", self.add("Mul", product, source.scales), bias)
