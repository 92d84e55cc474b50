"""The network's operators. Each has one plain PyTorch definition, a numba kernel and a Triton kernel."""

from .attention import neighbourhood_attention, return_slots
from .backend import use_reference
from .convolution import returning_weights, steered_products, upright_convolution
from .linear import linear
from .norm import layer_norm
from .sparse import SparseMap, resample, sparse_tables
from .tables import Arrays, Tables, shared

__all__ = [
    "Arrays",
    "SparseMap",
    "Tables",
    "layer_norm",
    "linear",
    "neighbourhood_attention",
    "resample",
    "return_slots",
    "returning_weights",
    "shared",
    "sparse_tables",
    "steered_products",
    "upright_convolution",
    "use_reference",
]
