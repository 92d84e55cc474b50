"""The network's operators. Each has one plain PyTorch definition, a numba kernel and a Triton kernel."""

from .attention import neighbourhood_attention, return_slots
from .backend import use_reference
from .linear import linear
from .norm import layer_norm
from .resample import SparseMap
from .tables import Tables

__all__ = [
    "SparseMap",
    "Tables",
    "layer_norm",
    "linear",
    "neighbourhood_attention",
    "return_slots",
    "use_reference",
]
