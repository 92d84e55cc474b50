"""DINOv2-small (Oquab et al. 2023), frozen: a plain vision transformer on 14-pixel patches.

It is written out to run on `ops.linear`, and to spare the seconds that `transformers` takes to import.
"""

from collections.abc import Mapping, Sequence

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from .. import ops

PATCH = 14
WIDTH = 384
DEPTH = 12
_HEADS = 6
_EPSILON = 1e-6
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class _Frozen(nn.Module):
    """Tensors that follow the module's device, but are neither trained nor saved."""

    def __init__(self, **tensors: Tensor) -> None:
        super().__init__()
        for name, tensor in tensors.items():
            self.register_buffer(name, tensor.contiguous(), persistent=False)


class _Linear(_Frozen):
    weight: Tensor
    bias: Tensor

    def forward(self, x: Tensor, *, gelu: bool = False) -> Tensor:
        return ops.linear(x, self.weight.to(x.dtype), self.bias.to(x.dtype), gelu=gelu)


class _Norm(_Frozen):
    weight: Tensor
    bias: Tensor

    def forward(self, x: Tensor) -> Tensor:
        return F.layer_norm(x, (WIDTH,), self.weight.to(x.dtype), self.bias.to(x.dtype), _EPSILON)


def _pair(state: Mapping[str, Tensor], *names: str) -> dict[str, Tensor]:
    """The weight and bias of a layer, or of several stacked."""
    return {
        kind: torch.cat([state[f"{name}.{kind}"] for name in names]).float() for kind in ("weight", "bias")
    }


class _Block(nn.Module):
    def __init__(self, state: Mapping[str, Tensor], at: str) -> None:
        super().__init__()

        def scaled(name: str, by: str) -> _Linear:  # LayerScale folds into the layer before it
            layer, scale = _pair(state, f"{at}.{name}"), state[f"{at}.{by}.lambda1"]
            return _Linear(weight=layer["weight"] * scale[:, None], bias=layer["bias"] * scale)

        self.norm1, self.norm2 = (_Norm(**_pair(state, f"{at}.norm{n}")) for n in (1, 2))
        self.qkv = _Linear(
            **_pair(state, *(f"{at}.attention.attention.{n}" for n in ("query", "key", "value")))
        )
        self.out = scaled("attention.output.dense", "layer_scale1")
        self.expand = _Linear(**_pair(state, f"{at}.mlp.fc1"))
        self.contract = scaled("mlp.fc2", "layer_scale2")

    def forward(self, x: Float[Tensor, "images tokens 384"]) -> Float[Tensor, "images tokens 384"]:
        q, k, v = self.qkv(self.norm1(x)).unflatten(2, (3, _HEADS, -1)).permute(2, 0, 3, 1, 4)
        x = x + self.out(F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2))
        return x + self.contract(self.expand(self.norm2(x), gelu=True))


class Backbone(_Frozen):
    """Patch features of pictures of one size."""

    mean: Tensor
    deviation: Tensor
    first: Tensor
    positions: Tensor

    def __init__(self, state: Mapping[str, Tensor], grid: tuple[int, int]) -> None:
        """`state` is the checkpoint of `facebook/dinov2-small`; `grid` is a picture's size in patches."""
        positions = state["embeddings.position_embeddings"].float()
        square = positions[:, 1:].unflatten(1, (37, 37)).permute(0, 3, 1, 2)
        super().__init__(
            mean=torch.tensor(_MEAN),
            deviation=torch.tensor(_DEVIATION),
            first=state["embeddings.cls_token"] + positions[:, :1],
            positions=F.interpolate(square, grid, mode="bicubic").flatten(2).mT,
        )
        embed = _pair(state, "embeddings.patch_embeddings.projection")
        self.embed = _Linear(weight=embed["weight"].permute(0, 2, 3, 1).flatten(1), bias=embed["bias"])
        self.blocks = nn.ModuleList(_Block(state, f"encoder.layer.{n}") for n in range(DEPTH))
        self.norm = _Norm(**_pair(state, "layernorm"))

    @torch.no_grad()
    def forward(
        self, rgb: Float[Tensor, "images height width 3"], layers: Sequence[int]
    ) -> Float[Tensor, "images patches layers*384"]:
        """The normalised outputs of the blocks numbered `layers` (from 1), for colours in [0, 1]."""
        device = rgb.device.type
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else self.mean.dtype
        with torch.autocast(device, enabled=False):  # or every norm would make a float32 copy
            x = ((rgb - self.mean) / self.deviation).to(dtype)
            x = x.unflatten(2, (-1, PATCH)).unflatten(1, (-1, PATCH)).transpose(2, 3).flatten(3).flatten(1, 2)
            x = self.embed(x) + self.positions.to(dtype)
            x = torch.cat([self.first.to(dtype).expand(len(x), -1, -1), x], dim=1)
            features = []
            for number, block in enumerate(self.blocks, 1):
                x = block(x)
                if number in layers:
                    features.append(self.norm(x[:, 1:]))
            return torch.cat(features, dim=2)
