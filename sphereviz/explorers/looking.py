"""What the rotation and attention explorers share: models, and a scene to choose, upload and turn."""

import io
from typing import Any

import traitlets

from ..controls import Choice, Control, Upload
from ..scenes import Shelf, open_models
from ..turning import TurningExplorer

BUNDLED = ("baseline", "paper", "steered")
"""The bundled networks of attention blocks."""


class SceneExplorer(TurningExplorer):
    scene = traitlets.Unicode()
    """A name in the menu of scenes. `load` adds to it."""
    _new_shelf: type[Shelf] = Shelf

    def __init__(self, scene: Any, models: Any, **state: Any) -> None:
        self.models = {} if models is None else open_models(models)
        self._shelf = self._new_shelf(self.models.values())
        super().__init__(scene=self._shelf.add(scene), **state)

    def load(self, scene: Any) -> None:
        """Shows a test room (by index), a sample panorama (by name), a `Sample`, or any panorama."""
        self.set(scene=self._shelf.add(scene), yaw=0, pitch=0, roll=0)

    def receive(self, name: str, data: bytes) -> None:
        file = io.BytesIO(data)
        file.name = name
        self.load(file)

    def scene_controls(self) -> list[Control]:
        return [Choice("scene", "Scene", self._shelf.names), Upload("Upload…")]

    def close(self) -> None:
        super().close()
        if hasattr(self, "_shelf"):  # it is also called when a half-built explorer is collected
            self._shelf.forget()
