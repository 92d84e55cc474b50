"""Lesson 10: levelling a photograph, reading a colour mask, and the symmetry of a task."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

import so3uformer as so3

from .verdict import Wrong, check, expect, numbers

_Z = np.array([0.0, 0.0, 1.0])


@check("The axis is a cross product, and the angle comes from a dot product.")
def levelling(f: Callable[..., Any]) -> str:
    """Exercise 10.1: any rotation that takes up to +z."""
    for up in np.array([[0.36, 0.48, 0.8], [-0.6, 0, 0.8], [0.48, -0.64, -0.6]]):
        answer = f(up.copy())
        if not isinstance(answer, Rotation):
            raise Wrong(f"Return a scipy Rotation, not a {type(answer).__name__}.")
        normal = np.cross(up, _Z)
        angle, axis = np.arccos(up[2]), normal / np.linalg.norm(normal)
        turns = {
            "You turn the wrong way, which doubles the tilt. Swap the cross product's sides.": -angle * axis,
            "Your axis is not a unit vector, and its length scales the angle. Normalise it.": angle * normal,
            "from_rotvec takes radians, and your angle is in degrees.": np.degrees(angle) * axis,
            "An arcsin fails once up is below the horizon. Get the angle from up·z.": (np.pi - angle) * axis,
        }
        mistakes = {why: Rotation.from_rotvec(turn).apply(up) for why, turn in turns.items()}
        hint = "Turn about the axis that is perpendicular to both up and z, by the angle between them."
        expect(answer.apply(up), _Z, hint, mistakes)
    return "Any yaw after yours would do as well: up fixes only two of a rotation's three degrees of freedom."


@check("Compare every pixel with every palette colour at once, by broadcasting to (H, W, classes, 3).")
def mask_ids(f: Callable[..., Any]) -> str:
    """Exercise 10.2: exact palette colours become ids, and every other colour is unlabelled."""
    palette = np.array([[255, 0, 0], [0, 255, 0], [255, 255, 0], [0, 0, 0]], np.uint8)
    truth = np.array([[0, 1, 2, 3, 1], [3, 2, 1, 0, 2]])
    colours = palette[truth]
    hint = "A pixel belongs to a class when all three of its channels match. These colours share channels."
    expect(f(colours.copy(), palette), truth, hint)

    colours[0, 1], colours[1, 1] = (10, 240, 0), (250, 250, 0)
    smoothed = (colours != palette[truth]).any(axis=-1)
    mistakes = {
        "An unknown colour became class 0, which is a real class. It should be so3.UNLABELLED.": (
            np.where(smoothed, 0, truth)
        ),
        "You take the nearest colour. But red blended with green is nearest to yellow, a third class.": truth,
    }
    hint = "Colours in the palette are right. Give every other colour so3.UNLABELLED."
    expect(f(colours, palette), np.where(smoothed, so3.UNLABELLED, truth), hint, mistakes)
    return "Save that as a PNG, pass ignore=255, and the doubtful pixels count in no loss or score."


@check("The distance from the equator is set by |z|. Which entry says where the z axis goes?")
def keeps_climate(f: Callable[..., Any]) -> str:
    """Exercise 10.3: the symmetries that keep |z|."""
    spin, tilt = so3.yaw_pitch_roll(yaw=50).as_matrix(), so3.yaw_pitch_roll(pitch=10).as_matrix()
    cases = [
        (spin, True, "a spin about the axis, which keeps every latitude"),
        (tilt, False, "a tilt of 10°, which moves the equator"),
        (so3.yaw_pitch_roll(roll=90).as_matrix(), False, "a quarter turn that puts the poles on the equator"),
        (np.diag([1.0, -1, 1]), True, "the mirror that swaps east and west, which keeps every latitude"),
        (np.diag([1.0, 1, -1]), True, "the mirror in the equator, but 40° S is as far from it as 40° N"),
        (spin @ tilt @ tilt.T @ np.diag([1, -1, -1]), True, "a half turn that swaps the poles, to rounding"),
    ]
    for matrix, keeps, name in cases:
        if bool(numbers(f(matrix), ())) != keeps:
            raise Wrong(f"You {'reject' if keeps else 'accept'} {name}. Look at where the z axis goes.")
    return "Spins, mirrors and swapping the poles: these are the augmentations to use here, and no tilts."
