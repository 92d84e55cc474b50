"""LayerNorm and the GELU after it, in one pass."""

from torch import Tensor

from .norm import layer_norm, layer_norm_backward


def norm_gelu(x: Tensor, weight: Tensor, bias: Tensor, out: Tensor) -> None:
    layer_norm(x, weight, bias, out, gelu=True)


def norm_gelu_backward(
    x: Tensor, weight: Tensor, bias: Tensor, d_out: Tensor, d_x: Tensor, d_parameters: Tensor
) -> None:
    layer_norm_backward(x, weight, d_out, d_x, d_parameters, bias)
