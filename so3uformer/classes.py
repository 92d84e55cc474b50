"""Class lists, and that of Stanford2D3D, which the generated rooms and the bundled models share."""

from collections.abc import Iterable

INDOOR_CLASSES = (
    "unknown", "beam", "board", "bookcase", "ceiling", "chair", "clutter",
    "column", "door", "floor", "sofa", "table", "wall", "window",
)  # fmt: skip


class _UnlessOtherClasses(int):
    """The default `ignore_index`: the "unknown" of the indoor classes. A user's class 0 is a real class."""


UNKNOWN = _UnlessOtherClasses(0)

DIGIT_CLASSES = tuple("0123456789")

UNLABELLED = 255
"""The label of a node or pixel that takes no part in a loss or a score, whatever the class list."""


def checked_classes(classes: Iterable[str], ignore_index: int | None) -> tuple[tuple[str, ...], int | None]:
    """A class list and the index of its class for no label, as plain values."""
    if isinstance(classes, str) or not isinstance(classes, Iterable):
        raise ValueError(f"classes is a list of names, not {classes!r} alone.")
    names = tuple(map(str, classes))
    if not 0 < len(names) <= UNLABELLED:
        raise ValueError(f"A model has 1 to {UNLABELLED} classes, not {len(names)}.")
    if ignore_index is None or (ignore_index is UNKNOWN and names != INDOOR_CLASSES):
        return names, None
    if ignore_index not in range(len(names)):
        raise ValueError(f"ignore_index {ignore_index} is not a class.")
    return names, int(ignore_index)
