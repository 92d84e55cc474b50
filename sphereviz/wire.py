"""Frames as JSON, with large arrays set apart under their digests so that each travels only once."""

import dataclasses
import hashlib
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from so3uformer.geometry.arrays import as_numpy

from .fields import PALETTE
from .frame import Frame
from .state import Drawing

Blobs = dict[str, bytes]


def encode_frame(frame: Frame, drawing: Drawing, blobs: Blobs) -> dict[str, Any]:
    """What the browser is sent: a frame, with the words and the state of what drew it."""
    return encode(frame, blobs) | {
        "state": encode(drawing.state, blobs),
        "title": drawing.title,
        "hint": drawing.hint,
    }


def encode(thing: Any, blobs: Blobs) -> Any:
    """JSON for `thing`, whose large arrays are added to `blobs`. Arrays arrive flat; NaN may be null."""
    if thing is None or isinstance(thing, str | int):
        return thing
    if isinstance(thing, float):
        return float(thing) if math.isfinite(thing) else None
    if dataclasses.is_dataclass(thing):
        parts = {part.name: encode(getattr(thing, part.name), blobs) for part in dataclasses.fields(thing)}
        if "colour" in parts:
            parts["colour"] = PALETTE.get(parts["colour"], parts["colour"])
        return {"kind": type(thing).__name__, **parts}
    if isinstance(thing, Mapping):
        return {key: encode(value, blobs) for key, value in thing.items()}
    if isinstance(thing, list | tuple | range):
        return [encode(item, blobs) for item in thing]
    array = thing.as_matrix() if hasattr(thing, "as_matrix") else as_numpy(thing)
    if array.dtype.kind == "O":
        raise TypeError(f"a frame cannot hold a {type(thing).__name__}")
    if array.ndim and array.size <= 64 and array.dtype.kind in "biuf" and np.isfinite(array).all():
        return array.ravel().tolist()
    if array.size <= 64 or array.dtype.kind == "U":
        return encode(array.ravel().tolist() if array.ndim else array.item(), blobs)
    dtype = "u1" if array.dtype == np.uint8 else "i4" if array.dtype.kind in "biu" else "f4"
    data = array.astype(f"<{dtype}", copy=False).tobytes()
    name = f"{dtype}-{hashlib.sha256(data).hexdigest()[:20]}"
    blobs[name] = data
    return {"blob": name}
