"""Test patterns, and the geometry of each view written out apart from the code that draws it."""

import time
from pathlib import Path

import numpy as np
import torch

import so3uformer as so3
from sphereviz import Colours, Markers
from sphereviz.frame import Frame, Globe
from sphereviz.turning import TurningExplorer

MARKUP = "</script><img src=x onerror='window.injected=1'> $x_{$ &amp;"
AXES = [(0, 0), (90, 0), (180, 0), (-90, 0), (0, 90), (0, -90)]
DOT = np.array([0.8, -0.36, 0.48])
SCALES = {"globe": 0.44, "inside": 0.525, "map": 1 / np.pi}  # picture heights per unit, at the centre


def camera_axes(longitude, latitude):
    """Rows: towards the viewer, east and north."""
    a, b = np.radians([longitude, latitude])
    forward, east = [np.cos(b) * np.cos(a), np.cos(b) * np.sin(a), np.sin(b)], [-np.sin(a), np.cos(a), 0]
    return np.array([forward, east, np.cross(forward, east)])


def red_where(mask):
    return np.where(mask[:, None], [1.0, 0, 0], 0.6)


def letters():
    """A red F on each axis, upright for someone who faces it with north up."""
    inked = False
    for axis in AXES:
        depth, x, y = camera_axes(*axis) @ so3.icosphere(6).points.T
        bars = (y > 0.24) | ((abs(y) < 0.08) & (x < 0.12))
        inked = inked | ((depth > 0) & (abs(x) < 0.3) & (abs(y) < 0.4) & ((x < -0.14) | bars))
    return red_where(inked)


def is_red(pixels):
    return (pixels[..., 0] > 150) & (pixels[..., 1:3].max(axis=-1) < 70)


def reads_as_f(pixels, view):
    """Ink in three corners but not the lower right, as only an unturned, unmirrored F has."""
    height, width = pixels.shape[:2]
    reach = SCALES[view] * height * (1.08 if view == "inside" else 1)
    corners = [(-0.22, 0.32), (0.22, 0.32), (-0.22, -0.32), (0.22, -0.32)]
    inked = [is_red(pixels)[round(height / 2 - y * reach), round(width / 2 + x * reach)] for x, y in corners]
    return inked == [True, True, True, False]


def centre_of(pixels):
    """The middle of what is red: right of and above the picture's centre, in picture heights."""
    rows, columns = np.nonzero(is_red(pixels))
    height, width = pixels.shape[:2]
    return (columns.mean() + 0.5 - width / 2) / height, (height / 2 - rows.mean() - 0.5) / height


def position_of(view, point):
    """Where a direction is drawn under the starting camera, as `centre_of` measures it."""
    depth, *across = camera_axes(0, 20) @ point
    flat = np.arctan2(point[1], point[0]), np.arcsin(point[2])
    return tuple(SCALES[view] * np.array({"globe": across, "inside": across / depth, "map": flat}[view]))


def direction_at(view, right, up):
    """The inverse of `position_of`."""
    x, y = np.array([right, up]) / SCALES[view]
    if view == "map":
        return camera_axes(*np.degrees([x, y]))[0]
    ray = np.array([np.sqrt(1 - x * x - y * y) if view == "globe" else 1, x, y])
    return ray / np.linalg.norm(ray) @ camera_axes(0, 20)


def changed(before, after):
    """The share of pixels that differ visibly."""
    return (np.abs(before - after).max(axis=-1) > 20).mean()


def wait_while(path):
    while path.exists():
        time.sleep(0.02)


def small_model(variant="steered", rank=4):
    torch.manual_seed(0)
    return so3.build(
        variant, "tiny", rank=rank, widths=(16, 32), encoder_heads=(1, 2), decoder_heads=(1,)
    ).eval()


def train_briefly(model, monitor, hold=Path("no such file")):
    """Twenty steps, which pause after the first for as long as `hold` exists."""

    def callback(run):
        monitor(run)
        wait_while(hold)

    rooms, validation = so3.Rooms(8, rank=4), so3.Rooms(1, rank=4, split="val")
    often = {"log_every": 1, "validate_every": 10, "progress": False}
    return so3.train(model, rooms, steps=20, validation=validation, callback=callback, **often)


def dot_field():
    return red_where(so3.icosphere(6).points @ DOT > np.cos(0.08))


class DotExplorer(TurningExplorer):
    """A dot, turned in each way that there is. It fails at a roll of 13°, and waits while `hold` exists."""

    def __init__(self, hold="no such file", **state):
        self.hold, self.drawn, self.field = Path(hold), 0, dot_field()
        super().__init__(**state)

    def draw(self):
        wait_while(self.hold)
        self.drawn += 1
        if self.roll == 13:
            raise ValueError(MARKUP)
        turned, grey = Colours(so3.rotate_nodes(self.field, self.rotation)), Colours(np.full((12, 3), 0.6))
        globes = [
            Globe(turned, "library"),
            Globe(Colours(self.field), "browser", follows=True),
            Globe(grey, "marker", marks=[Markers(DOT, "#ff0000")], follows=True),
            Globe(turned, "turned back", turned=self.rotation),
        ]
        return Frame([globes], [self.angle_sliders()])
