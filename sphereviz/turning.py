"""Explorers whose scene the user turns by dragging."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import traitlets
from scipy.spatial.transform import Rotation

from so3uformer.geometry import icosphere, yaw_pitch_roll

from .controls import Button, Control, Slider
from .explorer import Explorer
from .frame import Shot
from .state import grid


def angles(rotation: Rotation) -> dict[str, float]:
    """The `yaw`, `pitch` and `roll` traits that give `rotation`."""
    with warnings.catch_warnings(action="ignore"):  # at a pitch of 90° any of the equal answers will do
        return dict(
            zip(("yaw", "pitch", "roll"), rotation.as_euler("ZYX", degrees=True).tolist(), strict=True)
        )


def mesh_symmetry() -> Rotation:
    """A rotation that maps every icosphere onto itself: a fifth of a turn about a five-neighbour node."""
    return Rotation.from_rotvec(72 * icosphere(0).points[9], degrees=True)


class TurningExplorer(Explorer):
    """A drag on any globe turns the scene, and sets `yaw`, `pitch` and `roll`, in degrees.

    Give a field of the unturned scene as `Globe(field, follows=True)`, and one computed on the turned scene
    as `Globe(field, turned=self.rotation, follows=True)`. Without `follows`, that one is shown turned back.
    """

    yaw = traitlets.CFloat()
    pitch = traitlets.CFloat()
    roll = traitlets.CFloat()

    @traitlets.validate("yaw", "pitch", "roll")
    def _check_angle(self, proposal: Any) -> float:
        if not abs(proposal.value) < float("inf"):
            raise traitlets.TraitError(f"{proposal.trait.name} is an angle in degrees, not {proposal.value}")
        return proposal.value

    @property
    def rotation(self) -> Rotation:
        """The scene's rotation. It can be set."""
        return yaw_pitch_roll(self.yaw, self.pitch, self.roll)

    @rotation.setter
    def rotation(self, rotation: Any) -> None:
        self.set(**angles(rotation if isinstance(rotation, Rotation) else Rotation.from_matrix(rotation)))

    def glance(self) -> Shot:
        return replace(super().glance(), scene=self.rotation)

    def stored_turns(
        self, yaws: Iterable[float] = (0,), pitches: Iterable[float] = (0,), rolls: Iterable[float] = ()
    ) -> list[dict[str, Any]]:
        """For an exported page: the present turn, those of the `presets`, and a grid of angles."""
        present = {"yaw": self.yaw, "pitch": self.pitch, "roll": self.roll}
        return [present, angles(mesh_symmetry()), *grid(yaw=yaws, pitch=pitches, roll={0, 35, 180, *rolls})]

    def angle_sliders(self) -> list[Control]:
        return [
            Slider("yaw", "Yaw", -180, 180, unit="°"),
            Slider("pitch", "Pitch", -90, 90, unit="°"),
            Slider("roll", "Roll", -180, 180, unit="°"),
        ]

    def presets(self) -> list[Control]:
        """Buttons for the rotations worth trying first."""
        seed = abs(hash((self.yaw, self.pitch, self.roll)))  # each random rotation leads to another
        return [
            Button("Level", {"yaw": 0, "pitch": 0, "roll": 0}, "The camera stands upright"),
            Button("35°", {"yaw": 0, "pitch": 0, "roll": 35}, "The largest tilt seen in training"),
            Button("Upside down", {"yaw": 0, "pitch": 0, "roll": 180}),
            Button(
                "Mesh symmetry", angles(mesh_symmetry()), "Every node lands on a node: nothing is resampled"
            ),
            Button("Random", angles(Rotation.random(rng=seed)), is_random=True),
        ]
