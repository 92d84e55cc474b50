"""Controls that set an explorer's traits. The browser draws them, so they also work in exported pages."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass
class Slider:
    trait: str
    label: str
    low: float
    high: float
    step: float = 1
    unit: str = ""


@dataclass
class Choice:
    """One of `options`: values, or a mapping from text to value. Buttons if they are few, else a menu."""

    trait: str
    label: str
    options: Sequence[Any] | Mapping[str, Any]

    def __post_init__(self) -> None:
        named = (
            self.options.items()
            if isinstance(self.options, Mapping)
            else zip(*[self.options] * 2, strict=True)
        )
        self.options = [(str(text), value) for text, value in named]


@dataclass
class Toggle:
    """A switch for a boolean trait, in the `colour` of the thing that it switches."""

    trait: str
    label: str
    colour: str = "blue"


@dataclass
class Button:
    """Sets several traits at once. A change of yaw, pitch and roll is shown as a smooth turn."""

    label: str
    state: Mapping[str, Any]
    tooltip: str = ""
    is_random: bool = False
    """Any turn would do as well as `state`, so an exported page takes one that it has."""


@dataclass
class Play:
    """Tumbles the scene of a `TurningExplorer`."""


@dataclass
class Upload:
    """Sends a picture from the user's computer to the explorer's `receive`. Exported pages leave it out."""

    label: str


Control = Slider | Choice | Toggle | Button | Play | Upload
