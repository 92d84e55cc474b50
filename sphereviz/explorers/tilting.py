"""The measurements behind the rotation demo: models run on a turned scene, and scored."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import UInt8
from scipy.spatial.transform import Rotation

import so3uformer as so3
from so3uformer.parallel import parallel_for, thread_count

from ..scenes import Scene

_SMALL_RANK = 6
SWEEP = (0, 180, 90, 35, 135, 60, 15, 112, 158)
"""The rolls of the curve of score against tilt, in degrees, in an order that shows its shape early."""


@dataclass(frozen=True, eq=False)
class Result:
    """One model on one turned scene. Both label fields are on the turned sphere."""

    labels: UInt8[np.ndarray, " nodes"]
    expected: UInt8[np.ndarray, " nodes"]
    """The truth or, without one, the model's own labels for the unturned scene, turned along with it."""
    score: float
    """In percent: mIoU against the truth or, without one, the share of nodes that are as expected."""
    up: np.ndarray | None


def tilt_of(rotation: Rotation) -> float:
    """The degrees by which a rotation moves the top of the picture."""
    return float(np.degrees(so3.geodesic_distance(rotation.as_matrix()[:, 2], np.array([0.0, 0, 1]))))


class TiltTest:
    """Models on one scene. It keeps the upright results and the latest ones, and the curve so far."""

    def __init__(self, scene: Scene, models: Mapping[str, Any]) -> None:
        self.scene, self.models = scene, models
        self.has_truth = all(scene.has_truth_for(model) for model in models.values())
        self.upright: dict[str, Result] = {}
        self.upright = self._run(Rotation.identity())
        self.curve = {0: self._scores(self.upright)}
        """The scores of the models, in order, at each roll of `SWEEP` that has been run."""
        self.trail: list[tuple[float, list[float]]] = []
        """The tilts lately visited, with their scores."""
        self._latest = Rotation.identity(), self.upright

    def at(self, rotation: Rotation) -> dict[str, Result]:
        if not rotation.approx_equal(self._latest[0]):
            self._latest = rotation, self._run(rotation)
            self.trail = [*self.trail[-39:], (tilt_of(rotation), self._scores(self._latest[1]))]
        return self._latest[1]

    def extend_curve(self) -> None:
        roll = SWEEP[len(self.curve)]
        self.curve[roll] = self._scores(self._run(so3.yaw_pitch_roll(roll=roll)))

    def _run(self, rotation: Rotation) -> dict[str, Result]:
        ranks = {model.config.rank for model in self.models.values()}
        inputs = {rank: self.scene.turned(rank, rotation) for rank in ranks}
        names, results = list(self.models), {}

        def judge(start: int, stop: int) -> None:
            for name in names[start:stop]:
                results[name] = self._judge(name, rotation, *inputs[self.models[name].config.rank])

        # A small model gains little from a second core, so each gets one to itself.
        side_by_side = max(ranks) <= _SMALL_RANK and len(names) >= thread_count()
        parallel_for(judge, len(names), grain=1 if side_by_side else len(names))
        return {name: results[name] for name in names}

    def _judge(self, name: str, rotation: Rotation, rgb: np.ndarray, truth: np.ndarray) -> Result:
        model = self.models[name]
        labels, _, up = model.predict(rgb)
        up = up if up is not None and up.any() else None
        if self.has_truth:
            return Result(labels, truth, self.scene.miou(labels, truth, len(model.config.classes)), up)
        if not self.scene.labelled:
            labels = np.maximum(labels, truth)  # invalid regions stay unlabelled
        before = so3.rotate_nodes(self.upright[name].labels, rotation) if self.upright else labels
        valid = np.maximum(labels, before) != so3.UNLABELLED
        agreement = 100 * float(np.sum((labels == before) & valid) / max(valid.sum(), 1))
        return Result(labels, np.where(valid, before, labels), agreement, up)

    @staticmethod
    def _scores(results: Mapping[str, Result]) -> list[float]:
        return [result.score for result in results.values()]
