"""The largest sizes that are accepted. Each is far above real use, and is checked before memory is taken."""

from numbers import Integral

PANORAMAS = 10_000_000
"""In a generated dataset. The bundled models saw 192,000."""
SPINS = 10_000
"""Of the Earth, whose map has fewer columns than that."""
ROTATIONS = 10_000
"""In a stress test."""
BATCH = 16_384
BATCH_NODES = 2**26
"""In one process's part of a batch: 409 panoramas at rank 7."""
VALUES = 1_200_000_000
"""In a picture or field that is about to be made: four channels at 300 megapixels."""
RINGS = 16
NEIGHBOURS = 2**27
"""Nodes times neighbours in one table: three rings at rank 9."""
MODEL_RANK = 8
WIDTH = 4096
DEPTH = 64
BINS = 1024
"""Of the position bias, by distance and by Fourier mode."""
ANCHORS = 64
PARAMETERS = 500_000_000
BIAS_VALUES = 2**28
"""In the tables that a network's position bias needs at its finest rank."""


def whole_number(name: str, value: object, least: int, most: int) -> int:
    """`value` as a plain int, if it is a whole number in the range."""
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise ValueError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}")
    return int(value)
