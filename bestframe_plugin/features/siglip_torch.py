"""SigLIP 2's picture half in torch, for a GPU."""

from collections.abc import Callable
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from bestframe_plugin.arrays import Floats, Pixels
from bestframe_plugin.features.siglip_shape import EPSILON, HEADS, LAYERS, MIDDLE_LAYERS, MLP_WIDTH, PATCH, SIDE, WIDTH


class PictureHalf(nn.Module):
    """Its parts have the published weights' names."""

    def __init__(self) -> None:
        super().__init__()
        patches, places = nn.Conv2d(3, WIDTH, PATCH, PATCH), nn.Embedding((SIDE // PATCH) ** 2, WIDTH)
        self.embeddings = nn.ModuleDict({"patch_embedding": patches, "position_embedding": places})
        self.layers = nn.ModuleList(_Layer() for _ in range(LAYERS))
        self.post_layernorm, self.head = nn.LayerNorm(WIDTH, EPSILON), _AttentionPool()
        self.eval()

    @classmethod
    def pretrained(cls, weights: Callable[[str], Floats]) -> Self:
        with torch.device("meta"):
            half = cls()
        published = {name: f"vision_model.{name}".replace(".layers", ".encoder.layers") for name in half.state_dict()}
        half.load_state_dict({name: torch.from_numpy(weights(key)) for name, key in published.items()}, assign=True)
        return half.requires_grad_(False)

    def forward(self, squares: Tensor) -> Tensor:
        pixels = (squares.permute(0, 3, 1, 2) / 127.5 - 1).to(self.head.probe.dtype)
        patches = self.embeddings["patch_embedding"](pixels).flatten(2).transpose(1, 2)
        states = [patches + self.get_parameter("embeddings.position_embedding.weight")]
        for layer in self.layers:
            states.append(layer(states[-1]))
        top = self.post_layernorm(states[-1])
        parts = self.head(top), top, *(states[number] for number in MIDDLE_LAYERS)
        return torch.cat([tokens.float().mean(1) for tokens in parts], 1)

    def describe(self, squares: Pixels) -> Floats:
        """At full precision on the CPU, which the quantised form is held to."""
        described: Floats = self(torch.from_numpy(squares)).numpy()
        return described


class _Mlp(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fc1, self.fc2 = nn.Linear(WIDTH, MLP_WIDTH), nn.Linear(MLP_WIDTH, WIDTH)

    def forward(self, tokens: Tensor) -> Tensor:
        result: Tensor = self.fc2(functional.gelu(self.fc1(tokens), approximate="tanh"))
        return result


class _Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layer_norm1, self.layer_norm2 = nn.LayerNorm(WIDTH, EPSILON), nn.LayerNorm(WIDTH, EPSILON)
        self.self_attn = nn.ModuleDict({f"{part}_proj": nn.Linear(WIDTH, WIDTH) for part in ("q", "k", "v", "out")})
        self.mlp = _Mlp()

    def forward(self, tokens: Tensor) -> Tensor:
        normed = self.layer_norm1(tokens)
        parts = (self.self_attn[f"{part}_proj"](normed).unflatten(2, (HEADS, -1)).transpose(1, 2) for part in "qkv")
        mixed = functional.scaled_dot_product_attention(*parts).transpose(1, 2).flatten(2)
        tokens = tokens + self.self_attn["out_proj"](mixed)
        result: Tensor = tokens + self.mlp(self.layer_norm2(tokens))
        return result


class _AttentionPool(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.probe = nn.Parameter(torch.zeros(1, 1, WIDTH))
        self.attention = nn.MultiheadAttention(WIDTH, HEADS, batch_first=True)
        self.layernorm, self.mlp = nn.LayerNorm(WIDTH, EPSILON), _Mlp()

    def forward(self, tokens: Tensor) -> Tensor:
        pooled, _ = self.attention(self.probe.expand(len(tokens), -1, -1), tokens, tokens, need_weights=False)
        result: Tensor = pooled + self.mlp(self.layernorm(pooled))
        return result
