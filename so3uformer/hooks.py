"""Every use of a private part of torch or numba, each with the plain path behind it in case it is gone.

Nothing is looked up, and neither library is imported, before it is needed.
"""

import ctypes
import sys
from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import torch
    from torch import Tensor, nn

TeamTask = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


@cache
def openmp_team() -> Callable[..., None] | None:
    """The entry point that starts a parallel region in torch's OpenMP runtime. None means: use threads."""
    try:
        run_team = ctypes.CDLL(sys.modules["torch"]._C.__file__).GOMP_parallel
    except (AttributeError, OSError):
        return None
    run_team.argtypes, run_team.restype = [TeamTask, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint], None
    return run_team


@cache
def onednn_dtypes() -> tuple["torch.dtype", ...]:
    """The dtypes that `onednn_linear` has been seen to get right here. Any other takes `F.linear`."""
    import torch

    if not (
        torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    ):
        return ()

    def works(dtype: torch.dtype) -> bool:
        x = torch.full((2, 2), 2.0, dtype=dtype, device="cpu")
        try:
            if dtype == torch.bfloat16 and not torch.ops.mkldnn._is_mkldnn_bf16_supported():
                return False
            return all(bool((onednn_linear(x, x, x[0], gelu) == 10).all()) for gelu in (False, True))
        except (AttributeError, RuntimeError, TypeError):
            return False

    return tuple(filter(works, (torch.float32, torch.bfloat16)))


def onednn_linear(x: "Tensor", weight: "Tensor", bias: "Tensor | None", gelu: bool) -> "Tensor":
    """x·Wᵀ + b, and then the exact GELU while a tile is still in registers."""
    product = sys.modules["torch"].ops.mkldnn._linear_pointwise
    return product(x, weight, bias, "gelu" if gelu else "none", [], "none")


def scale_and_subtract(tensors: Sequence["Tensor"], factor: "Tensor", changes: Sequence["Tensor"]) -> None:
    """x ← factor·x − change for each tensor, in place, and on a GPU in a few kernels for all."""
    torch = sys.modules["torch"]
    if {"_foreach_mul_", "_foreach_sub_"} <= vars(torch).keys():
        torch._foreach_mul_(tensors, factor)
        torch._foreach_sub_(tensors, changes)
    else:
        for x, change in zip(tensors, changes, strict=True):
            x.mul_(factor).sub_(change)


def step_unless(optimiser: "torch.optim.Optimizer", skip: "Tensor") -> None:
    """A step of a fused optimiser, or none if `skip`, without waiting for the GPU to say which."""
    if fused_steps_can_skip():
        vars(optimiser)["found_inf"] = skip.float()  # how GradScaler tells it
        optimiser.step()
    elif not skip:
        optimiser.step()


@cache
def fused_steps_can_skip() -> bool:
    import torch

    weight = torch.ones(1, device="cpu", requires_grad=True)
    weight.grad = torch.ones_like(weight)
    optimiser = torch.optim.AdamW([weight], fused=True)
    vars(optimiser)["found_inf"] = torch.ones((), device="cpu")
    optimiser.step()
    return weight.item() == 1


def call_when_moved(
    kind: type["nn.Module"], method: Callable[[Any, Callable[["Tensor"], "Tensor"]], None]
) -> bool:
    """Have `.to`, `.cuda`, `.double` and the like call `method(module, convert)`. False if they cannot."""
    apply = getattr(kind, "_apply", None)
    if apply is None:
        return False

    def _apply(module: "nn.Module", convert: Callable[["Tensor"], "Tensor"], *more: Any, **named: Any) -> Any:
        method(module, convert)
        return apply(module, convert, *more, **named)

    kind._apply = _apply  # type: ignore[assignment]
    return True


def without_compile_marks(name: str) -> str:
    """The name of a parameter or module, as it would be if no part were wrapped by `torch.compile`."""
    return ".".join(part for part in name.split(".") if part != "_orig_mod")


def numba_options(**options: object) -> dict[str, Any]:
    """Those of some undocumented options of `njit` that this numba knows. They only save time."""
    try:
        from numba.core.cpu import CPUTargetOptions
    except ImportError:
        return {}
    return {name: value for name, value in options.items() if name in dir(CPUTargetOptions)}


def restore_row_stack() -> None:
    """numba-cuda 0.30 looks up this alias when it compiles, and NumPy 2.5 removed it."""
    import numpy as np

    vars(np).setdefault("row_stack", np.vstack)
