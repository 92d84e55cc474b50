"""Many channels as three colours."""

from typing import Any

from so3uformer.geometry import principal_components

from ..fields import Colours

_SPREAD = 4.5  # standard deviations from black to full


def component_colours(features: Any, of: Any = None) -> Colours:
    """The three main components of (nodes, channels) features, or those of the field `of`, as RGB."""
    return Colours((0.5 + principal_components(features, 3, of) / _SPREAD).clip(0, 1), smooth=False)
