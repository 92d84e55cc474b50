"""Where on the sphere a picture belongs that does not cover it: by its GPano tags, or by a field of view."""

import math
from dataclasses import dataclass
from itertools import pairwise
from numbers import Real
from typing import Literal

import numpy as np
from PIL import Image

from ..geometry import is_two_to_one
from .files import StrPath, check_size
from .tags import CROP, Tags

_WIDEST_REDRAWN = 8192  # pixels round the sphere, for a picture that has to be resampled
_CELL = math.radians(1)  # within which the resampling is linear
_FLAT_SHAPE, _FLAT_DEGREES = 2.4, 125  # the widest ordinary photograph; beyond either it is a sweep
_LEAST_DEGREES = 10


class NeedsFieldOfView(ValueError):
    """A picture is not a whole panorama, and does not say which part it is."""


@dataclass(frozen=True)
class Placement:
    """A picture of `size`, as a patch of an equirectangular `sphere`. All lengths are in pixels."""

    size: tuple[int, int]
    sphere: tuple[int, int]
    left: int
    top: int = 0
    """Of an equirectangular crop."""
    projection: Literal["equirectangular", "cylindrical", "flat"] = "equirectangular"
    focal: float = 0
    """Otherwise: the picture's own pixels to a radian, at its middle."""
    horizon: float = 0
    """And the row at which it is level."""

    def photo(self, picture: Image.Image) -> Image.Image:
        """RGBA, clear where the picture does not reach."""
        if self.projection != "equirectangular":
            shrink = self.sphere[0] / (2 * math.pi * self.focal)
            if shrink < 0.99:
                width, height = (max(1, round(side * shrink)) for side in self.size)
                picture = picture.resize((width, height), Image.Resampling.LANCZOS)
        return self._draw(picture.convert("RGBA"), Image.Resampling.BILINEAR, 0)

    def ids(self, ids: np.ndarray) -> np.ndarray:
        """A mask that was drawn on the picture, by nearest pixels. What is outside takes its first id."""
        placed = self._draw(Image.fromarray(ids.astype(np.int32)), Image.Resampling.NEAREST, int(ids[0, 0]))
        return np.asarray(placed).astype(ids.dtype)

    def _draw(self, picture: Image.Image, resampling: Image.Resampling, outside: int) -> Image.Image:
        top = self.top
        if self.projection != "equirectangular":
            top, size, cells = self._cells(np.divide(picture.size, self.size))
            picture = picture.transform(size, Image.Transform.MESH, cells, resampling, fillcolor=outside)
        sphere = Image.new(picture.mode, self.sphere, outside)
        for left in self.left, self.left - sphere.width:  # the patch may cross ±180°
            sphere.paste(picture, (left, top))
        return sphere

    def _cells(
        self, scale: np.ndarray
    ) -> tuple[int, tuple[int, int], list[tuple[tuple[int, ...], list[float]]]]:
        """The patch's first row and size, and for each of its cells the corners in the picture."""
        (width, height), radian = self.size, self.sphere[0] / (2 * math.pi)
        across = (
            width / self.focal if self.projection == "cylindrical" else 2 * math.atan(width / 2 / self.focal)
        )
        top, bottom = (
            self.sphere[1] / 2 + radian * math.atan((y - self.horizon) / self.focal) for y in (0, height)
        )
        first, size = int(top), (min(round(across * radian), self.sphere[0]), math.ceil(bottom) - int(top))
        columns, rows = ([*range(0, side, max(1, int(_CELL * radian))), side] for side in size)

        theta, down = np.meshgrid(
            (np.array(columns) / size[0] - 0.5) * across, np.add(rows, first - self.sphere[1] / 2)
        )
        x, y = theta, np.tan((down / radian).clip(-1.57, 1.57))
        if self.projection == "flat":
            x, y = np.tan(theta), y / np.cos(theta)
        at = (np.stack([x, y], axis=2) * self.focal + [width / 2, self.horizon]) * scale
        corners = np.concatenate([at[:-1, :-1], at[1:, :-1], at[1:, 1:], at[:-1, 1:]], axis=2).reshape(-1, 8)
        boxes = [(x0, y0, x1, y1) for y0, y1 in pairwise(rows) for x0, x1 in pairwise(columns)]
        return first, size, list(zip(boxes, corners.tolist(), strict=True))


def find_placement(size: tuple[int, int], tags: Tags, fov: float | None, name: StrPath) -> Placement | None:
    """None for a whole panorama. Tags that place a picture come before `fov`, its width in degrees."""
    check_fov(fov)
    projection = (tags.text("ProjectionType") or "equirectangular").lower()
    if projection not in ("equirectangular", "cylindrical"):
        raise ValueError(
            f"{name} has the projection {projection!r}; export it as an equirectangular panorama"
        )
    *crop, full_height = map(tags.number, CROP)
    if None not in crop:
        numbers = (int(number or 0) for number in crop)
        try:
            return _by_tags(size, projection == "cylindrical", name, full_height, *numbers)
        except NeedsFieldOfView:
            if fov is None:
                raise
    if fov is not None:
        return _by_fov(size, math.radians(fov), projection == "cylindrical")
    if is_two_to_one(*size) and projection == "equirectangular":
        return None
    shape = f"{name} is {size[0]}×{size[1]}, not the 2:1 of a whole 360° panorama"
    if projection == "cylindrical" or size[0] > 2 * size[1]:
        shape = f"{name} is a cylindrical sweep" if projection == "cylindrical" else shape
        raise NeedsFieldOfView(f"{shape}. {_ask('A half turn with a phone is 180')}")
    stereo = " If it is a stereo pair, one above the other, export a single panorama." * (size[0] == size[1])
    raise NeedsFieldOfView(f"{shape}.{stereo} {_ask('An ordinary photo is about 70')}")


def check_fov(fov: object) -> None:
    if fov is not None and not (isinstance(fov, Real) and _LEAST_DEGREES <= float(fov) <= 360):
        raise ValueError(
            f"fov is the degrees from a picture's left edge to its right, 10 to 360, not {fov!r}"
        )


def _ask(example: str) -> str:
    return (
        f"How many degrees does it show from left to right? {example}. Say it with --fov, or fov= in Python"
    )


def _by_fov(size: tuple[int, int], across: float, is_sweep: bool) -> Placement | None:
    if across == 2 * math.pi and is_two_to_one(*size) and not is_sweep:
        return None
    if is_sweep or size[0] > _FLAT_SHAPE * size[1] or across > math.radians(_FLAT_DEGREES):
        return _redrawn(size, "cylindrical", size[0] / across, size[1] / 2, 0.5 - across / (4 * math.pi))
    return _redrawn(
        size, "flat", size[0] / 2 / math.tan(across / 2), size[1] / 2, 0.5 - across / (4 * math.pi)
    )


def _redrawn(
    size: tuple[int, int],
    projection: Literal["cylindrical", "flat"],
    focal: float,
    horizon: float,
    start: float,
) -> Placement:
    """`start` is the share of a whole turn at which the picture begins."""
    height = max(1, min(round(math.pi * focal), _WIDEST_REDRAWN // 2))
    left = round(start * 2 * height) % (2 * height)
    return Placement(size, (2 * height, height), left, 0, projection, focal, horizon)


def _by_tags(
    size: tuple[int, int], is_cylinder: bool, name: StrPath, full_height: float | None, *crop: int
) -> Placement | None:
    width, height, left, top, full_width = crop
    scale = size[0] / width if width > 0 else 0  # editors resize a picture and keep its tags
    fits = 0 < width <= full_width and abs(height * scale - size[1]) <= 2
    if is_cylinder and fits:
        # A cylinder has no top, so without a full height the horizon is taken to be in the middle.
        horizon = height / 2 if not full_height else full_height / 2 - top
        return _redrawn(
            size, "cylindrical", full_width * scale / (2 * math.pi), horizon * scale, left / full_width
        )
    rows = int(full_height or full_width // 2)
    if (width, height) == (full_width, rows) and is_two_to_one(*size) and not is_cylinder:
        return None
    if not (fits and -2 <= top <= rows - height + 2 and is_two_to_one(full_width, rows)):
        raise NeedsFieldOfView(
            f"{name} is {size[0]}×{size[1]}, which does not fit its GPano tags: {width}×{height} at ({left}, "
            f"{top}) in a 2:1 panorama of {full_width}×{rows}. {_ask('A half turn with a phone is 180')}"
        )
    sphere = round(full_width * scale), round(rows * scale)
    check_size(sphere, f"{name}, placed by its GPano tags,")
    return Placement(size, sphere, round(left * scale) % sphere[0], round(top * scale))
