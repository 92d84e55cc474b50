"""The measurements behind the rotation demo: models run on a turned scene, and scored."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

import so3uformer as so3
from so3uformer.parallel import parallel_for, thread_count

from ..answers import answers_of
from ..scenes import Nodes, Scene

_SMALL_RANK = 6
SWEEP = (0, 180, 90, 35, 135, 60, 15, 112, 158)
"""The rolls of the curve of score against tilt, in degrees, in an order that shows its shape early."""


@dataclass(frozen=True, eq=False)
class Result:
    """One model on one turned scene. Both fields are on the turned sphere."""

    labels: np.ndarray
    """The model's answer at each node."""
    expected: np.ndarray
    """The truth or, without one, the model's own answer for the unturned scene, turned along with it."""
    score: float
    """Against the truth or, without one, the percentage that is as expected."""
    up: np.ndarray | None


def tilt_of(rotation: Rotation) -> float:
    """The degrees by which a rotation moves the top of the picture."""
    return float(np.degrees(so3.geodesic_distance(rotation.as_matrix()[:, 2], np.array([0.0, 0, 1]))))


class TiltTest:
    """Models on one scene. It keeps the upright results and the latest ones, and the curve so far."""

    def __init__(self, scene: Scene, models: Mapping[str, so3.Model]) -> None:
        self.scene, self.models = scene, models
        self.answers = {name: answers_of(model) for name, model in models.items()}
        self.first = next(iter(self.answers.values()))
        self.has_truth = all(
            scene.has_truth_for(model) and self.answers[name].unit == self.first.unit
            for name, model in models.items()
        )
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
                results[name] = self._judge(name, rotation, inputs[self.models[name].config.rank])

        # A small model gains little from a second core, so each gets one to itself.
        side_by_side = max(ranks) <= _SMALL_RANK and len(names) >= thread_count()
        parallel_for(judge, len(names), grain=1 if side_by_side else len(names))
        return {name: results[name] for name in names}

    def _judge(self, name: str, rotation: Rotation, turned: Nodes) -> Result:
        model, answers = self.models[name], self.answers[name]
        x, truth = self.scene.seen_by(model, rotation, turned)
        prediction = model.predict(x)
        up = prediction.up if prediction.up is not None and prediction.up.any() else None
        up = self.scene.best_up(model, x, rotation, up)
        found = answers.spread(prediction.labels)
        if self.has_truth:
            return Result(
                found, answers.spread(truth), answers.score(prediction, truth, self.scene.held_classes), up
            )
        valid = (
            np.ones(len(found), bool)
            if self.scene.labelled or not model.task.per_node
            else truth != so3.UNLABELLED
        )
        before = found
        if self.upright:
            before = answers.turn(self.upright[name].labels, rotation)
        if found.dtype == np.uint8:  # invalid regions stay unlabelled
            found = np.where(valid, found, np.uint8(so3.UNLABELLED))
            valid = valid & (before != so3.UNLABELLED)
            before = np.where(valid, before, found)
        return Result(found, before, answers.agreement(found, before, valid), up)

    @staticmethod
    def _scores(results: Mapping[str, Result]) -> list[float]:
        return [result.score for result in results.values()]
