"""Layers on the icosphere. See docs/networks.md.

Each takes the rank of its input first, and is called on fields of shape (batch, nodes, channels) in the
mesh's order.
"""

from .attention import Attention, Block
from .bias import ChartBias, GaugeBias
from .convolution import SteeredConv, UprightConv
from .dense import LayerNorm, Linear, SphereNorm
from .layer import Layer
from .readouts import AreaMean, Direction
from .scales import GuidedLift, Lift, Pool
from .spin import SpinConv, SpinSizes, SpinStem
from .vertical import Vertical

__all__ = [
    "AreaMean",
    "Attention",
    "Block",
    "ChartBias",
    "Direction",
    "GaugeBias",
    "GuidedLift",
    "Layer",
    "LayerNorm",
    "Lift",
    "Linear",
    "Pool",
    "SphereNorm",
    "SpinConv",
    "SpinSizes",
    "SpinStem",
    "SteeredConv",
    "UprightConv",
    "Vertical",
]
