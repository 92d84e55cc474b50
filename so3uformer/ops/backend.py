"""Which implementation of an operator serves a tensor, and how kernels become PyTorch operators."""

import importlib
import importlib.util
import os
import shutil
import sys
import sysconfig
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

_CPU_DTYPES = (torch.float32, torch.float64, torch.bfloat16)
_CUDA_DTYPES = (torch.float32, torch.bfloat16, torch.float16)


def triton_obstacle() -> str:
    """Why Triton's kernels cannot run here, if there is a reason. It compiles launchers in C."""
    if not importlib.util.find_spec("triton"):
        return "Triton is not installed"
    if not any(map(shutil.which, (os.environ.get("CC", "gcc"), "clang"))):
        return "Triton needs a C compiler, such as gcc"
    if not Path(sysconfig.get_path("include", "posix_prefix"), "Python.h").exists():
        return "Triton needs Python's headers, such as python3-dev"
    return ""


_TRITON_OBSTACLE = triton_obstacle()
_library = torch.library.Library("so3uformer", "DEF")


class _Choice(threading.local):
    reference = False


_choice = _Choice()


@contextmanager
def use_reference() -> Iterator[None]:
    """Run the plain PyTorch definitions in this thread: slow, but differentiable to any order."""
    previous, _choice.reference = _choice.reference, True
    try:
        yield
    finally:
        _choice.reference = previous


def has_kernel(x: Tensor) -> bool:
    """Whether a compiled kernel serves this tensor's device and dtype."""
    is_plain = _choice.reference or torch.compiler.is_exporting()  # an exported graph must stand alone
    if is_plain or not x.is_cuda:
        return not is_plain and x.is_cpu and x.dtype in _CPU_DTYPES
    if _TRITON_OBSTACLE and not torch.compiler.is_compiling():
        _explain(_TRITON_OBSTACLE)
    return x.dtype in _CUDA_DTYPES and not _TRITON_OBSTACLE


@cache
def _explain(obstacle: str) -> None:
    print(f"so3uformer: using plain PyTorch on the GPU, which is slower, as {obstacle}", file=sys.stderr)


def accumulator(x: Tensor) -> torch.dtype:
    """The dtype in which sums over `x` are taken: float32, or float64 for float64."""
    return torch.promote_types(x.dtype, torch.float32)


@cache
def _kernels(device: str, module: str) -> ModuleType:
    """Imported on first use, because importing numba or Triton takes time."""
    return importlib.import_module(f"{__package__}.{device}.{module}")


def define(name: str, schema: str, module: str, empty_outputs: Callable[..., Any]) -> Any:
    """Declare an operator whose kernels are `cpu.<module>.<name>` and `cuda.<module>.<name>`.

    A kernel takes contiguous inputs, followed by the tensors from `empty_outputs(*inputs)` to fill.
    """

    def run(*inputs: Any) -> Any:
        inputs = tuple(x.contiguous() if isinstance(x, Tensor) else x for x in inputs)
        outputs = empty_outputs(*inputs)
        kernels = _kernels(inputs[0].device.type, module)
        with torch.cuda.device_of(inputs[0]):
            getattr(kernels, name)(*inputs, *(outputs if isinstance(outputs, tuple) else (outputs,)))
        return outputs

    # torch.library.custom_op would do this too, but its first call imports the whole of torch.compile.
    _library.define(name + schema)
    _library.impl(name, run, "CPU")
    _library.impl(name, run, "CUDA")
    torch.library.register_fake(f"so3uformer::{name}", empty_outputs, lib=_library)
    return getattr(torch.ops.so3uformer, name).default
