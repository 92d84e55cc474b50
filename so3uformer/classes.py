"""The classes of Stanford2D3D, which the generated rooms and the bundled models share."""

INDOOR_CLASSES = (
    "unknown", "beam", "board", "bookcase", "ceiling", "chair", "clutter",
    "column", "door", "floor", "sofa", "table", "wall", "window",
)  # fmt: skip

UNLABELLED = 255
"""The label of a node or pixel that takes no part in a loss or a score, whatever the class list."""
