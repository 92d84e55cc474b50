"""Lesson 11: Stanford2D3D's label files, and leaks between splits."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .verdict import Wrong, check, expect

_INSTANCES = 9816


@check("Convert to int first, then take a dot product with the three place values.")
def instance_index(f: Callable[..., Any]) -> str:
    """Exercise 11.1: R·65536 + G·256 + B, and 0 past the end of the list."""
    colours = np.array([[[0, 0, 7], [0, 1, 2], [0, 38, 87]], [[0, 20, 255], [13, 13, 13], [0, 38, 88]]], "u1")
    try:
        answer = f(colours.copy(), _INSTANCES)
    except OverflowError:
        raise Wrong("The colours are uint8, which ends at 255. Convert them to a wider type first.") from None

    def decoded(*places: int, last: int = _INSTANCES - 1) -> np.ndarray:
        index = colours.astype(int) @ places
        return np.where(index <= last, index, 0)

    mistakes = {
        "You read the channels backwards. Red is the highest digit.": decoded(1, 256, 65536),
        "A byte has 256 values, so the base is 256, not 255.": decoded(255**2, 255, 1),
        "The pixel with no data is still past the end of the list.": decoded(65536, 256, 1, last=2**24),
        "The last valid index is count - 1.": decoded(65536, 256, 1, last=_INSTANCES),
        "Only blue survives: shifting a uint8 loses its bits. Convert it first.": colours[..., 2],
    }
    hint = "Widen the integers, form 65536·R + 256·G + B, and put 0 wherever that is not below count."
    expect(answer, decoded(65536, 256, 1), hint, mistakes)
    return "One look-up, from instance to class, now gives the labels."


def _paths(first: int, *rooms: str) -> list[str]:
    """Paths of panoramas from cameras numbered from `first`, in rooms written as "area/room"."""
    places = (room.split("/") for room in rooms)
    return [
        f"area_{area}/pano/rgb/camera_{camera:032x}_{room}_frame_equirectangular_domain_rgb.png"
        for camera, (area, room) in enumerate(places, first)
    ]


@check("Split each path at / and then at _, and keep the area and the room.")
def leaked(f: Callable[..., Any]) -> str:
    """Exercise 11.2: validation panoramas whose area and room are also in the training list."""
    train = _paths(0, *["1/office_1"] * 4, "1/hallway_2", "2/WC_1")
    shared = ["1/office_1", "1/office_1", "1/hallway_2"]
    val = _paths(100, *shared, "2/office_1", "1/office_12", "1/office_3", "1/hallway_1", "3/lounge_1")
    mistakes = {
        "You find no leak. No file is in both lists, and no camera: compare the rooms.": 0,
        "You count the shared rooms. Count the validation panoramas that are in them.": 2,
        "You match too much. office_1 of area 2 is not that of area 1, and nor is office_12.": 4,
        "You count training panoramas, or match too much. A room is its area, its kind and its number.": 5,
        "office_3 is another room than office_1. Keep the number as well as the kind.": 6,
    }
    hint = "Reduce each path to its area and its room, make a set of the training ones, and count."
    expect(f(train, val), len(shared), hint, mistakes)
    return "No file is in both lists, and yet three of these eight validation panoramas are of known rooms."
