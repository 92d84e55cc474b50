"""Class colours that stay apart for readers with any of the three kinds of colour blindness."""

from functools import cache

import numpy as np
from jaxtyping import Float64, UInt8

from .classes import UNLABELLED

# In the order of INDOOR_CLASSES: a sky-blue ceiling, sand walls, a brown door, a blue floor, yellow windows.
_INDOOR = "3a3a3a 5e42a8 367b67 8e1271 a1dcf6 d66917 b876af 2b0164 705116 087ee8 68b689 e79f02 efcda8 ebfc63"

# Normal sight, protanopia, deuteranopia and tritanopia, on linear RGB (Machado, Oliveira and Fernandes 2009).
_SIGHT = np.array([
    np.eye(3),
    [[0.152286, 1.052583, -0.204868], [0.114503, 0.786281, 0.099216], [-0.003882, -0.048116, 1.051998]],
    [[0.367322, 0.860646, -0.227968], [0.280085, 0.672501, 0.047413], [-0.011820, 0.042940, 0.968881]],
    [[1.255528, -0.076749, -0.178779], [-0.078411, 0.930809, 0.147602], [0.004733, 0.691367, 0.303900]],
])  # fmt: skip

# Oklab (Ottosson 2020), in which distance follows perceived difference.
_CONES = np.array(
    [[0.412221, 0.536333, 0.051446], [0.211903, 0.6807, 0.107397], [0.088302, 0.281719, 0.629979]]
)
_OKLAB = np.array(
    [[0.210454, 0.793618, -0.004072], [1.977998, -2.428592, 0.450594], [0.025904, 0.782772, -0.808676]]
)


@cache
def class_colours(n: int) -> UInt8[np.ndarray, "n 3"]:
    """The colours of classes 0 to n - 1, read-only. A class keeps its colour as n grows; none is black.

    Past the 14 indoor colours, each is the farthest from all before it, to the sight that confuses it most.
    """
    if not 0 <= n <= UNLABELLED:
        raise ValueError(f"there are colours for at most {UNLABELLED} classes, not {n}")
    colours = np.frombuffer(bytes.fromhex(_INDOOR), np.uint8).reshape(-1, 3)[:n]
    if n > len(colours):
        candidates = (np.indices((16, 16, 16)).reshape(3, -1).T * 17).astype(np.uint8)  # the first is black
        seen = as_seen(candidates)
        taken = as_seen(np.vstack([candidates[0], colours]))
        gap = np.linalg.norm(seen[:, :, None] - taken[:, None], axis=-1).min(axis=(0, 2))
        while len(colours) < n:
            best = gap.argmax()
            colours = np.vstack([colours, candidates[best]])
            gap = np.minimum(gap, np.linalg.norm(seen - seen[:, best, None], axis=-1).min(axis=0))
    colours.flags.writeable = False
    return colours


def label_colours(n: int) -> UInt8[np.ndarray, "256 3"]:
    """A table to index with labels, as in `label_colours(n)[labels]`. `UNLABELLED` is black."""
    return np.pad(class_colours(n), ((0, 256 - n), (0, 0)))


def as_seen(colours: UInt8[np.ndarray, "n 3"]) -> Float64[np.ndarray, "4 n 3"]:
    """Oklab coordinates of sRGB colours for normal sight, protanopia, deuteranopia and tritanopia."""
    encoded = colours / 255
    linear = np.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)
    return np.cbrt((linear @ _SIGHT.mT).clip(0, 1) @ _CONES.T) @ _OKLAB.T
