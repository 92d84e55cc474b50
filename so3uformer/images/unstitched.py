"""Pictures that are 2:1 and yet no panorama: two fisheye circles, or the two eyes of a stereo pair.

To refuse a true panorama is the worse mistake, so each test needs a shape that no scene gives: darkness and
symmetry alone never count.
"""

import numpy as np
from jaxtyping import Float
from PIL import Image

from .files import StrPath

_SIDE = 256
_LEAST_WIDTH = 128
_ADVICE = "export a stitched, single equirectangular panorama from the camera's own app"
_DARK, _LIT = 50, 15  # of 255: the most for what a lens does not see, and the least by which it sees more


def check_stitched(picture: Image.Image, name: StrPath) -> None:
    """For a 2:1 picture."""
    if picture.width < _LEAST_WIDTH:
        return
    # Nearest pixels keep a seam sharp, and cost nothing however large the picture is.
    small = picture.resize((2 * _SIDE, _SIDE), Image.Resampling.NEAREST).convert("RGB")
    grey = np.asarray(small, np.float32).mean(axis=2)
    if str(name).lower().endswith(".insp") or _is_dual_fisheye(grey):  # Insta360's raw files, however dark
        raise ValueError(f"{name} holds two fisheye circles, as a 360° camera saves them; {_ADVICE}")
    if _is_stereo_pair(grey):
        raise ValueError(f"{name} is a side-by-side stereo pair, such as VR180; {_ADVICE}")


def _is_dual_fisheye(grey: Float[np.ndarray, "256 512"]) -> bool:
    """Each half is lit out to one radius in every direction, and is dark beyond.

    A round patch of a true panorama, if it is that large, is drawn nearly square.
    """
    angles, radii = np.radians(np.arange(2.5, 360, 5)), np.arange(0.6, 1.4, 0.01)
    x, y = (np.outer(wave(angles), radii) for wave in (np.cos, np.sin))
    inside = np.maximum(abs(x), abs(y)) < 1
    rows, columns = (((v + 1) * _SIDE / 2).astype(int).clip(0, _SIDE - 1) for v in (y, x))
    rays = np.stack([grey[rows, columns], grey[rows, columns + _SIDE]])
    beyond = np.quantile(rays[:, inside & (radii > 1.15)], 0.95)
    if beyond > _DARK:
        return False
    reach = ((rays > beyond + _LIT) * inside * radii).max(axis=2)
    corners, sides = (
        reach[:, test] for test in (abs(np.sin(2 * angles)) > 0.85, abs(np.sin(2 * angles)) < 0.1)
    )
    rim = np.quantile(corners, 0.75)  # a dark wall ends the light sooner
    on_rim = np.mean(abs(corners - rim) < 0.04)
    return bool(0.85 < rim < 1.13 and on_rim > 0.5 and abs(np.quantile(sides, 0.75) - min(rim, 0.99)) < 0.035)


def _is_stereo_pair(grey: Float[np.ndarray, "256 512"]) -> bool:
    """The halves are alike, and yet are not one scene twice round.

    Each ends in a cut or in a black margin, or one is the other shifted sideways.
    """
    left, right, seams = *np.split(grey, 2, axis=1), np.array([0, _SIDE])
    has_margins = grey[:, np.r_[seams, seams - 1]].max() < 0.1 * np.median(grey) - 2
    if _likeness(left, right, darkest=0.1 * float(np.median(grey)) if has_margins else -1) < 0.75:
        return False
    # A wall's corner may lie on the seam too, but it does not run from pole to pole, nor stand out so far.
    steps = np.quantile(abs(grey - np.roll(grey, 1, axis=1)), 0.3, axis=0)
    others = np.delete(steps, (seams[:, None] + np.arange(-2, 3)).ravel())
    return bool(has_margins or steps[seams].min() > 1.25 * (others.max() + 0.5) or _has_parallax(left, right))


def _has_parallax(left: np.ndarray, right: np.ndarray) -> bool:
    """A small shift makes the halves agree, and not just because the scene repeats, as a colonnade does."""
    gaps = [abs(left - np.roll(right, shift, axis=1))[::4].mean() for shift in range(-12, 13)]
    own = np.array([abs(left[::4, shift:] - left[::4, :-shift]).mean() for shift in range(1, 80)])
    return bool(min(gaps) < 0.5 * gaps[12] - 1 and (own > 0.5 * np.maximum.accumulate(own)).all())


def _likeness(left: np.ndarray, right: np.ndarray, darkest: float) -> float:
    """The correlation along the rows of two squares, in blocks that are brighter than `darkest` in both."""
    blocks = np.stack([left, right]).reshape(2, 32, 8, 32, 8)
    lit, means = blocks.min(axis=(0, 2, 4)) > darkest, blocks.mean(axis=(2, 4))
    a, b = lit * (
        means - (lit * means).sum(axis=2, keepdims=True) / lit.sum(axis=1, keepdims=True).clip(min=1)
    )
    best = max((a * np.roll(b, shift, axis=1)).sum() for shift in (-1, 0, 1))
    return float(best / (np.linalg.norm(a) * np.linalg.norm(b) + 1e-6))
