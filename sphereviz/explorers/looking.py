"""What the rotation and attention explorers share: models, and a scene to choose, upload and turn."""

import io
from typing import Any

import traitlets

from so3uformer.images.placing import NeedsFieldOfView

from ..controls import Choice, Control, Upload
from ..scenes import Shelf, open_models
from ..turning import TurningExplorer

BUNDLED = ("baseline", "paper", "steered")
"""The bundled networks of attention blocks."""
_KNOWN_WIDTHS = {70: ": an ordinary photo", 180: ": half a turn", 360: ": a whole turn"}


class SceneExplorer(TurningExplorer):
    scene = traitlets.Unicode()
    """A name in the menu of scenes. `load` adds to it."""
    _new_shelf: type[Shelf] = Shelf

    def __init__(self, scene: Any, models: Any, **state: Any) -> None:
        self.models = {} if models is None else open_models(models)
        self._widths: list[Control] = []  # asks about an upload that is not a whole panorama
        self._shelf = self._new_shelf(self.models.values())
        super().__init__(scene=self._shelf.add(scene), **state)

    def load(self, scene: Any) -> None:
        """Shows a test room (by index), a sample panorama (by name), a `Sample`, or any panorama."""
        self.set(scene=self._shelf.add(scene), yaw=0, pitch=0, roll=0)

    def receive(self, name: str, data: bytes) -> None:
        file = io.BytesIO(data)
        file.name = name
        try:
            self.load(file)
        except NeedsFieldOfView:
            scenes = self._shelf.add_sweep(name, data)
            options = {f"{fov}°{_KNOWN_WIDTHS.get(fov, '')}": scene for fov, scene in scenes.items()}
            self._widths = [Choice("scene", "Field of view", options)]
            self.set()
            raise ValueError(
                f"{name} is not a whole 360° panorama. How many degrees does it show from left to right? "
                "Choose under “Field of view”."
            ) from None
        self._widths = []

    def scene_controls(self) -> list[Control]:
        return [
            Choice("scene", "Scene", self._shelf.names),
            Upload("Upload…"),
            *self._widths * (not self.recording),
        ]

    def close(self) -> None:
        super().close()
        if hasattr(self, "_shelf"):  # it is also called when a half-built explorer is collected
            self._shelf.forget()
