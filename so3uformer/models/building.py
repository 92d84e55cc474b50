"""A network from the name of its design."""

from typing import Any, Literal, overload

from .base import Model
from .config import ModelConfig, preset
from .network import SO3UFormer
from .upright import UprightNet


@overload
def build(variant: Literal["upright"], size: str = ..., **overrides: Any) -> UprightNet: ...
@overload
def build(
    variant: Literal["baseline", "paper", "steered"] = ..., size: str = ..., **overrides: Any
) -> SO3UFormer: ...
@overload
def build(variant: str, size: str = ..., **overrides: Any) -> Model: ...
def build(variant: str = "paper", size: str = "full", **overrides: Any) -> Model:
    """An untrained network.

    Args:
        variant: "upright", which learns fastest; "baseline" (SphereUFormer), "paper" (SO3UFormer) or
            "steered".
        size: "full" (the paper's, input rank 7), "small" (rank 6) or "tiny" (rank 5).
        overrides: Any field of `ModelConfig`, or for "upright" of `UprightConfig`, such as
            `quadrature=False`, `in_channels=5` or `task=Regression(1)`.
    """
    config = preset(variant, size, **overrides)
    return SO3UFormer(config) if isinstance(config, ModelConfig) else UprightNet(config)
