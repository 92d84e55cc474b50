"""The one operation under every interpolation and filter: each output is a weighted sum of a few inputs."""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int, Shaped
from numba import njit

from ..parallel import parallel_for
from .arrays import as_numpy, is_tensor, like

# Outputs handled at a time when taps are made on the fly: enough to share out, few enough to stay in cache.
BAND = 1 << 17
_PRODUCTS_PER_THREAD = 1 << 16


class Taps(NamedTuple):
    """Output i is Σ weights[t]·x[sources[t]] over t in range(starts[i], starts[i + 1]): a CSR matrix."""

    starts: Int[np.ndarray, " outputs+1"]
    sources: Int[np.ndarray, " taps"]
    weights: Float[np.ndarray, " taps"]

    @classmethod
    def from_rows(
        cls, sources: Int[np.ndarray, "*outputs k"], weights: Float[np.ndarray, "*outputs k"]
    ) -> "Taps":
        return cls(np.arange(0, sources.size + 1, sources.shape[-1]), sources.ravel(), weights.ravel())


def weighted_sum(x: Shaped[Any, "B N C"], taps: Taps) -> Float[Any, "B outputs C"]:
    """Apply `taps` along the middle axis. Floats keep their dtype, and uint8 gives float32."""
    shape = len(x), len(taps.starts) - 1, x.shape[2]
    if _needs_torch(x):
        weights = sys.modules["torch"].tensor(taps.weights, dtype=x.dtype if x.is_floating_point() else None)
        outputs = like(np.arange(shape[1]).repeat(np.diff(taps.starts)), x)
        terms = x[:, like(taps.sources, x)] * weights.to(x.device)[:, None]
        return terms.new_zeros(shape).index_add_(1, outputs, terms)

    values = as_numpy(x)
    result_type = np.float32 if values.dtype == np.uint8 else values.dtype
    working_type = np.promote_types(result_type, np.float32)
    values = np.ascontiguousarray(values, None if values.dtype == np.uint8 else working_type).view()
    values.flags.writeable = False  # one compiled kernel then serves arrays of both sorts
    out = np.empty(shape, working_type)
    products = max(1, len(x) * x.shape[2] * len(taps.sources) // shape[1])
    parallel_for(_accumulate, shape[1], values, *taps, out, grain=1 + _PRODUCTS_PER_THREAD // products)
    if is_tensor(x):
        return like(out, x).to(x.dtype) if x.is_floating_point() else like(out, x)
    return out.astype(result_type, copy=False)


def _needs_torch(x: Any) -> bool:
    """Whether a detour through NumPy would lose a gradient or leave the device."""
    return is_tensor(x) and (x.requires_grad or x.device.type != "cpu")


def fill_rows(x: Any, shape: tuple[int, ...], rows: Callable[[int, int], Any]) -> Any:
    """An image of `shape` and of x's kind and dtype, from `rows(start, stop)`, a band at a time."""
    image = x.new_empty(shape) if is_tensor(x) else np.empty(shape, x.dtype)
    step = max(1, BAND // shape[1])
    for start in range(0, shape[0], step):
        stop = min(start + step, shape[0])
        image[start:stop] = rows(start, stop).reshape(stop - start, *shape[1:])
    return image


@njit(nogil=True, cache=True, fastmath={"contract"})
def _accumulate(
    start: int,
    stop: int,
    x: np.ndarray,
    starts: np.ndarray,
    sources: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
) -> None:
    channels = x.shape[2]
    total = np.empty(channels)
    for b in range(len(x)):
        for i in range(start, stop):
            taps = range(np.uint64(starts[i]), np.uint64(starts[i + 1]))
            if channels == 3:  # colour: sums kept in registers are three times as fast
                red = green = blue = 0.0
                for t in taps:
                    j, weight = np.uint64(sources[t]), weights[t]
                    red += weight * x[b, j, 0]
                    green += weight * x[b, j, 1]
                    blue += weight * x[b, j, 2]
                out[b, i, 0], out[b, i, 1], out[b, i, 2] = red, green, blue
            else:
                total[:] = 0
                for t in taps:
                    j, weight = np.uint64(sources[t]), weights[t]
                    for c in range(channels):
                        total[c] += weight * x[b, j, c]
                for c in range(channels):
                    out[b, i, c] = total[c]
