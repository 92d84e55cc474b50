"""Write a function once, as plain scalar Python, and compile it for the CPU and for CUDA."""

import zlib
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np
from numba import njit
from numba.extending import register_jitable

from ..hooks import numba_options

# Nothing here allocates, so numba's reference counting would only cost time.
_OPTIONS: dict[str, Any] = {"fastmath": True, "error_model": "numpy"} | numba_options(
    _nrt=False, no_cfunc_wrapper=True
)
_SCALAR_FUNCTIONS: list[Any] = []


def scalar[F: Callable[..., Any]](function: F) -> F:
    """Let compiled code call `function`, with its float literals read as float32.

    numba types `0.5` as float64, which would widen everything that it touches.
    """
    code = function.__code__
    function.__code__ = code.replace(co_consts=_single_precision(code.co_consts))
    _SCALAR_FUNCTIONS.append(function)
    return register_jitable(**_OPTIONS)(function)


def _single_precision(constant: Any) -> Any:
    if isinstance(constant, tuple):
        return tuple(map(_single_precision, constant))
    return np.float32(constant) if isinstance(constant, float) else constant


def cpu_kernel(function: Callable[..., None]) -> Callable[..., None]:
    """A kernel for `parallel_for` that calls `function(i, *args)` for each `i`, cached on disk."""
    # numba watches only a kernel's own file, and its closure: so the closure holds a digest of the others.
    digest = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))

    def kernel(start: int, stop: int, *args: Any) -> int:
        for i in range(start, stop):
            function(i, *args)
        return digest

    kernel.__qualname__ = function.__name__
    return njit(nogil=True, cache=True, **_OPTIONS)(kernel)


def cuda_function(function: Callable[..., None]) -> Callable[..., None]:
    """`function` and all that it calls, as CUDA device functions."""
    from numba import cuda

    namespaces = {original.__module__: dict(original.__globals__) for original in _SCALAR_FUNCTIONS}
    twins = {
        id(original): cuda.jit(device=True, fastmath=True)(
            FunctionType(original.__code__, namespaces[original.__module__])
        )
        for original in _SCALAR_FUNCTIONS
    }
    for namespace in namespaces.values():
        namespace.update({name: twins.get(id(value), value) for name, value in namespace.items()})
    return twins[id(function)]
