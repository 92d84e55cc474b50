"""Checks for lesson 0."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

import so3uformer as so3
from so3uformer.geometry import as_matrix

from .verdict import Wrong, check

_SURFACES = ("floor", "wall", "ceiling")


@check("Drag the demo's three sliders to their ends, and see which of them tip the room over.")
def upside_down(answer: Callable[[], Any]) -> str:
    rotation = answer()
    if not isinstance(rotation, Rotation) and np.shape(rotation) != (3, 3):
        raise Wrong("Return the rotation itself: what so3.yaw_pitch_roll(...) gives you.")
    tilt = np.degrees(np.arccos(as_matrix(rotation)[2, 2].clip(-1, 1)))
    if tilt < 0.5:
        raise Wrong("The ceiling is still on top. Yaw only turns about the vertical: try another angle.")
    if abs(tilt - np.pi) < 0.01:
        raise Wrong("That is a tilt of about 3°. The angles are in degrees, not radians.")
    if tilt < 179.5:
        raise Wrong(f"That tilts the room by {tilt:.0f}°. To reach the bottom, the top must move by 180°.")
    return "Half a turn about any horizontal axis does it."


@check("Two thresholds on z are enough. Try the same distance above and below the horizon.")
def blind_guess(answer: Callable[[float], str]) -> str:
    rooms = so3.Rooms(8, rank=3, max_tilt=0, split="test")
    guesses = [answer(z) for z in so3.icosphere(rooms.rank).points[:, 2].tolist()]
    if strays := [guess for guess in guesses if guess not in _SURFACES]:
        raise Wrong(f'Return "floor", "wall" or "ceiling" for every z. One answer was {strays[0]!r}.')
    if (answer(-1.0), answer(1.0)) != ("floor", "ceiling"):
        raise Wrong("z = −1 is straight down, where the floor is, and z = +1 is straight up.")
    if answer(0.0) != "wall":
        raise Wrong("At z = 0 the camera looks at the horizon. What does it see there, indoors?")

    labels = np.array([so3.INDOOR_CLASSES.index(guess) for guess in guesses])
    truth = rooms.batch(list(range(len(rooms)))).labels.numpy()
    flipped = so3.rotate_nodes(truth.T, so3.yaw_pitch_roll(roll=180)).T
    level, over = np.mean(labels == truth), np.mean(labels == flipped)
    if level < 0.45:
        raise Wrong(f"That gets {level:.0%} of a level room. Move the two thresholds, and aim for 45%.")
    return (
        f"Without looking, you get about {round(level * 20) * 5}% of a level room right, "
        f"and about {round(over * 20) * 5}% of one that is upside down."
    )
