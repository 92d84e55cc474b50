"""Values that are missing, as NaN or under the mask of a NumPy masked array, stay missing when resampled."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .arrays import NotFiniteError, as_field, is_continuous, is_masked, is_tensor


def keeping_gaps(resample: Callable[[Any], Any], x: Any, blends: bool | None = None) -> Any:
    """`resample(x)`, where `resample` knows nothing of missing values and refuses NaN.

    A blend is the mean of the values that are there, and is missing where they had under half of its weight.
    A masked array comes back as one. By default floats are taken to be blended, and integers to be copied.
    """
    x = x if is_masked(x) else as_field(x)
    blends = is_continuous(x) if blends is None else blends
    if is_masked(x):
        gaps = np.ma.getmaskarray(x)
        if not blends:
            return np.ma.masked_array(resample(x.data), resample(gaps), fill_value=x.fill_value)
        return _blend_masked(resample, x.data, gaps | np.isnan(x.data))
    try:
        return resample(x)
    except NotFiniteError:  # found in the result, so a picture with no gaps is never searched for them
        where = sys.modules["torch"].where if is_tensor(x) else np.where
        there = x == x
        if not there.any():
            raise ValueError("every value is NaN") from None
        if there.all():
            raise
    share = resample(there.to(x.dtype) if is_tensor(x) else there.astype(x.dtype)).real
    return where(share >= 0.5, resample(where(there, x, 0)) / share.clip(min=0.5), np.nan)


def _blend_masked(resample: Callable[[Any], Any], values: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    sums = resample(np.where(gaps, 0, values))
    if is_continuous(values):
        share = resample((~gaps).astype(values.dtype)).real
    else:  # 8-bit colour, whose white comes back as 1 or as 255
        share = resample(~gaps * np.uint8(255)) / np.float32(1 if is_continuous(sums) else 255)
    means = sums / share.clip(min=0.5)
    means = np.where(share < 0.5, np.nan, means) if is_continuous(sums) else means.round().clip(0, 255)
    return np.ma.masked_array(means.astype(sums.dtype, copy=False), share < 0.5)
