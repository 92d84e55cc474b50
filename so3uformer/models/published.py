"""State dicts in the layout of the authors' release, for SphereUFormer and SO3UFormer."""

import re
from collections.abc import Mapping

import torch
from torch import Tensor

from ..classes import INDOOR_CLASSES
from .config import ModelConfig, preset
from .fit import check_claim, check_fit
from .network import SO3UFormer

# Our names, rewritten in this order into theirs. They number the decoder from coarse to fine: {t}.
_NAMES = {
    r"^stem": "input_proj.1.proj.0",
    r"^head": "output_proj.1.proj.0",
    r"^latitude": "abs_pos_enc_in.1",
    r"^encoder\.{last}\.": "bottleneck.",
    r"^encoder\.\d+": "enc_blocks.{s}.0",
    r"^decoder\.\d+": "dec_blocks.{t}.1",
    r"^down\.\d+\.norm": "downsample_blocks.{s}.1",
    r"^down\.\d+\.widen": "downsample_blocks.{s}.2",
    r"^up\.\d+\.norm": "upsample_blocks.{t}.0",
    r"^up\.\d+\.narrow": "upsample_blocks.{t}.1",
    r"^up\.\d+\.lifted_norm": "dec_norm_layers1.{t}",
    r"^up\.\d+\.skip_norm": "dec_norm_layers2.{t}",
    r"^up\.\d+\.merge": "dec_blocks.{t}.0",
    r"expand": "mlp.linear1.0",
    r"contract": "mlp.linear2.0",
    r"attention\.out": "attn.out_proj",
    r"attention\.log_scale": "attn.logit_scale",
    r"attention\.bias\.grid": "attn.rel_pos_bias.bias_grid",
    r"attention\.bias\.": "attn.rel_pos_bias.gauge_",
}
# Projections that are one tensor here and several there.
_STACKED = {
    "attention.qkv": ("attn.q_proj", "attn.k_proj", "attn.v_proj"),
    "attention.latitude": ("attn.q_abs_pos_proj", "attn.k_abs_pos_proj"),
}


def from_published(state: Mapping[str, Tensor], rank: int = 7) -> SO3UFormer:
    """The network that a state dict of the authors' describes, at input rank `rank`.

    The tensors do not show `quadrature` and `sampling`: a gauge bias is taken to come with the paper's
    settings, and a chart grid with the baseline's.
    """
    state = {
        str(key).removeprefix("module."): x for key, x in state.items()
    }  # DistributedDataParallel's prefix
    config = _read_config(state, rank)
    check_claim(state, config.least_parameters)
    model = SO3UFormer(config)
    own = model.state_dict()
    sources = {name: _their_keys(name, len(model.config.widths) - 1) for name in own}
    expected: dict[str, torch.Size] = {}
    for name, keys in sources.items():
        rows, *rest = (*own[name].shape, 1, 1) if name.endswith("log_scale") else own[name].shape
        expected |= dict.fromkeys(keys, torch.Size([rows // len(keys), *rest]))
    check_fit(state, expected)
    model.load_state_dict(
        {
            name: torch.cat([state[key] for key in keys]).view(own[name].shape)
            for name, keys in sources.items()
        }
    )
    return model


def _their_keys(name: str, last: int) -> list[str]:
    s = int(index[0]) if (index := re.search(r"\d+", name)) else 0
    for pattern, replacement in _NAMES.items():
        name = re.sub(pattern.format(last=last), replacement.format(s=s, t=last - 1 - s), name)
    for ours, theirs in _STACKED.items():
        if ours in name:
            return [name.replace(ours, part) for part in theirs]
    return [name]


def _read_config(state: Mapping[str, Tensor], rank: int) -> ModelConfig:
    def size(key: str, axis: int = 0) -> int:
        if key not in state or state[key].ndim <= axis:
            raise ValueError(f"{key} is missing or has too few axes.")
        return state[key].shape[axis]

    def count(prefix: str) -> int:
        return len({key.removeprefix(prefix).split(".")[0] for key in state if key.startswith(prefix)})

    scales = count("enc_blocks.")
    encoder = [f"enc_blocks.{s}.0.blocks." for s in range(scales)] + ["bottleneck.blocks."]
    decoder = [f"dec_blocks.{t}.1.blocks." for t in reversed(range(scales))]
    gauge = "bottleneck.blocks.0.attn.rel_pos_bias.gauge_A"
    bias = {"fourier_order": size(gauge, 1) - 1, "bins": size(gauge, 2)} if gauge in state else {}
    classes = size("output_proj.1.proj.0.weight")
    return preset(
        "paper" if bias else "baseline",
        "full",
        rank=rank,
        classes=INDOOR_CLASSES if classes == len(INDOOR_CLASSES) else [f"class {n}" for n in range(classes)],
        ignore_index=0,
        widths=[size(f"{stage}0.norm1.weight") for stage in encoder],
        depths=[count(stage) for stage in encoder],
        encoder_heads=[size(f"{stage}0.attn.logit_scale") for stage in encoder],
        decoder_heads=[size(f"{stage}0.attn.logit_scale") for stage in decoder],
        latitude_encoding="abs_pos_enc_in.1.weight" in state,
        **bias,
    )
