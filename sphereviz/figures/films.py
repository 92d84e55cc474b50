"""`film`: a globe that turns, or an explorer along a path of states."""

import io
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from so3uformer.atomic import write_whole
from so3uformer.limits import whole_number

from ..reading import as_globe
from ..state import Changes, Drawing
from ..turning import TurningExplorer, angles
from .solid import checked_file, turntable
from .still import WIDTH, lay_out

_MOST_PIXELS = 2**30  # in all frames together, which are held in memory


def film(
    values: Any,
    path: str | os.PathLike[str],
    states: Sequence[Changes] | None = None,
    *,
    axis: Sequence[float] | None = None,
    frames: int = 72,
    size: int | None = None,
    fps: float = 20,
    **reading: Any,
) -> Path:
    """Writes an MP4, or a looping GIF or WebP.

    Args:
        values: An explorer, or a field as `show` takes it. A field is drawn by pyvista, which needs OpenGL.
        states: For an explorer, the stops of its path, such as `[{"roll": 0}, {"roll": 180}]`. Each holds
            changes to the one before. Numbers and the camera glide from stop to stop; all else jumps there.
        axis: With no `states`, the film is one full turn about it: by default the vertical for a field, and
            the axis of roll for an explorer's scene.
        size: The width in pixels: by default 400 for a field, and 1280 for an explorer.
    """
    path = checked_file(path, (".mp4", ".gif", ".webp"))
    is_explorer = isinstance(values, Drawing)
    size = whole_number("size", (1280 if is_explorer else 400) if size is None else size, 16, 8192)
    whole_number("frames", frames, 1, _MOST_PIXELS // size**2)
    if not 1 <= fps <= 100:
        raise ValueError(f"fps is from 1 to 100, not {fps}")
    if not is_explorer:
        if states is not None:
            raise ValueError("states are for an explorer; a field can only turn about an axis")
        pictures = turntable(
            as_globe(values, **reading).field, size, frames, (0, 0, 1) if axis is None else axis
        )
    else:
        if reading:
            raise ValueError(f"{next(iter(reading))}= is for a field, and not for an explorer")
        route = _full_turn(values, axis, frames) if states is None else _between(values, states, frames)
        scale = size / WIDTH / 100
        pictures = [
            lay_out(shot, resolution=130 * scale).picture(scale) for shot in values.visit(list(route))
        ]
    write_whole(path, _encode(_same_size(pictures), path.suffix.lower()[1:], fps))
    return path


def _full_turn(explorer: Drawing, axis: Sequence[float] | None, frames: int) -> Iterator[Changes]:
    parts = np.arange(frames) / frames
    if not isinstance(explorer, TurningExplorer):
        longitude, *rest = explorer.camera
        return ({"camera": [longitude + 360 * part, *rest]} for part in parts.tolist())
    about = np.array((1, 0, 0) if axis is None else axis, float)
    if about.shape != (3,) or not about.any():
        raise ValueError("an axis is three numbers, not all zero")
    turns = Rotation.from_rotvec(2 * np.pi * parts[:, None] * about / np.linalg.norm(about))
    return (angles(turn * explorer.rotation) for turn in turns)


def _between(explorer: Drawing, states: Sequence[Changes], frames: int) -> Iterator[Changes]:
    if isinstance(states, Mapping) or len(states) < 2:
        raise ValueError('states are a list of two stops or more, such as [{"roll": 0}, {"roll": 180}]')
    stops = [explorer.state | {"camera": explorer.camera}]
    for changes in states:
        stops.append(stops[-1] | dict(changes))
    for place in np.linspace(1, len(states), max(frames, len(states))):
        index = min(int(place), len(states) - 1)
        before, after, part = stops[index], stops[index + 1], place - index
        yield {name: _blend(explorer, name, before.get(name, end), end, part) for name, end in after.items()}


def _blend(explorer: Drawing, name: str, start: Any, end: Any, part: float) -> Any:
    present = getattr(explorer, name, None)
    if name == "camera" or isinstance(present, float):
        return (np.multiply(start, 1 - part) + np.multiply(end, part)).tolist()
    is_picked = any(getattr(panel, "pick", None) == name for row in explorer.frame.rows for panel in row)
    if type(present) is int and not is_picked:  # the nodes between two numbers are not between them
        return round(start * (1 - part) + end * part)
    return end if part > 0.5 else start


def _same_size(pictures: list[Image.Image]) -> list[Image.Image]:
    """A message may take another line. Video also wants even sides."""
    size = [
        max(sides) + max(sides) % 2 for sides in zip(*(picture.size for picture in pictures), strict=True)
    ]
    for i, picture in enumerate(pictures):
        pictures[i] = Image.new("RGB", (size[0], size[1]), "white")
        pictures[i].paste(picture)
    return pictures


def _encode(pictures: list[Image.Image], kind: str, fps: float) -> bytes:
    file = io.BytesIO()
    if kind != "mp4":
        pictures[0].save(file, kind, save_all=True, append_images=pictures[1:], duration=1000 / fps, loop=0)
        return file.getvalue()
    import av

    with av.open(file, "w", "mp4") as video:
        stream = video.add_stream("libx264", round(fps), {"crf": "18"})
        codec = stream.codec_context
        (codec.width, codec.height), codec.pix_fmt = pictures[0].size, "yuv420p"
        for picture in pictures:
            video.mux(stream.encode(av.VideoFrame.from_image(picture)))
        video.mux(stream.encode())
    return file.getvalue()
