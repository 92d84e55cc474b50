"""How a model's answers look and are scored on one scene, whatever its task."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

import so3uformer as so3
from so3uformer.geometry import node_count, relative_error
from so3uformer.tasks.labels import Labelling
from so3uformer.training.augment import make_turn

from .fields import PALETTE, Field, Labels, Scalars, component_colours
from .frame import Score

_WRONG = "#e0305a"  # unlike the colour of any indoor class


def answers_of(model: so3.Model) -> "Answers":
    task = model.task
    if not isinstance(task, Labelling):
        return Metres(model) if isinstance(task, so3.Depth) else Numbers(model)
    return NodeClasses(model) if task.per_node else OneClass(model)


class Answers(ABC):
    """Every answer is shown as a field: one for the whole sphere is the same at each node."""

    is_percent = False

    def __init__(self, model: so3.Model) -> None:
        self.task, self.rank = model.task, model.config.rank

    @property
    def unit(self) -> str:
        """Of `score`."""
        return self.task.metric

    @property
    def subject(self) -> str:
        """`score`, as the subject of a sentence."""
        return self.task.metric

    @property
    def meaning(self) -> str:
        """Of `score`, as a sentence."""
        return f"The score is this one picture's {self.task.metric}."

    def spread(self, answer: np.ndarray) -> np.ndarray:
        """An answer, or the targets, at each node."""
        return (
            answer
            if self.task.per_node
            else np.repeat(np.asarray(answer)[None], node_count(self.rank), axis=0)
        )

    def turn(self, values: np.ndarray, rotation: Any) -> np.ndarray:
        """What `spread` gave, as it should be after a rotation."""
        turn = make_turn(self.rank, so3.geometry.as_matrix(rotation)[None], torch.device("cpu"))
        answer = torch.tensor(values if self.task.per_node else values[0])
        return self.spread(self.task.turn(answer[None], turn)[0].numpy())

    @abstractmethod
    def paint(self, values: np.ndarray, like: np.ndarray) -> Field:
        """`values` from `spread`, on the scale of `like`."""

    @abstractmethod
    def mistakes(self, values: np.ndarray, expected: np.ndarray, verb: str) -> tuple[Field, str]:
        """Where they differ, and a caption."""

    @abstractmethod
    def agreement(self, values: np.ndarray, before: np.ndarray, valid: np.ndarray) -> float:
        """In percent, where the scene is `valid`."""

    def score(self, prediction: so3.Prediction, targets: np.ndarray, held: np.ndarray) -> float:
        """Against the scene's truth. `held` is the classes that the unturned scene holds."""
        areas = torch.tensor(so3.icosphere(self.rank).area_weights)
        tally = self.task.tally(torch.tensor(prediction.labels)[None], torch.tensor(targets)[None], areas)
        return self.task.scores(np.asarray(tally, float))[self.task.metric]

    def text(self, score: float) -> str:
        return f"{score:.0f}" if self.is_percent else f"{score:.3g}"

    def badge(self, score: float, colour: str, suffix: str = "") -> Score:
        return Score(self.text(score), self.unit + suffix, score / 100 if self.is_percent else None, colour)

    def caption(self, values: np.ndarray) -> str:
        return "" if self.task.per_node else ", ".join(f"{x:.3g}" for x in values[0].ravel()[:6])


class NodeClasses(Answers):
    is_percent = True
    meaning = "mIoU is the overlap of a prediction with the truth, averaged over the room's classes."

    def __init__(self, model: so3.Model) -> None:
        super().__init__(model)
        self.classes: Sequence[str] = model.config.classes
        # A legend leaves out the class that is never predicted.
        self.legend = ["" if i == model.config.ignore_index else name for i, name in enumerate(self.classes)]

    def paint(self, values: np.ndarray, like: np.ndarray) -> Field:
        return Labels(values, self.legend)

    def mistakes(self, values: np.ndarray, expected: np.ndarray, verb: str) -> tuple[Field, str]:
        wrong = (values != expected) & (expected != so3.UNLABELLED)
        missed = np.where(wrong, expected, np.uint8(so3.UNLABELLED))
        field = Labels(missed, [f"{verb} {label}" for label in self.classes], [_WRONG] * len(self.classes))
        return field, f"{wrong.mean():.0%} of the sphere"

    def agreement(self, values: np.ndarray, before: np.ndarray, valid: np.ndarray) -> float:
        return 100 * float(np.sum((values == before) & valid) / max(valid.sum(), 1))

    def score(self, prediction: so3.Prediction, targets: np.ndarray, held: np.ndarray) -> float:
        return so3.mean_iou(prediction.labels, targets, len(self.classes), only=held)


class OneClass(NodeClasses):
    unit = "% for the true class"
    subject = "the probability of the true class, in percent,"
    meaning = "The score is the probability that the model gives to the true class."

    def paint(self, values: np.ndarray, like: np.ndarray) -> Field:
        """A whole globe of one colour, so bright ones, where there are enough."""
        return Labels(values, self.legend, list(PALETTE) if len(self.classes) <= len(PALETTE) else None)

    def mistakes(self, values: np.ndarray, expected: np.ndarray, verb: str) -> tuple[Field, str]:
        is_same = expected[0] in (values[0], so3.UNLABELLED)
        field, _ = super().mistakes(values, expected, verb)
        return field, "none" if is_same else f"{verb} {self.classes[expected[0]]}"

    def score(self, prediction: so3.Prediction, targets: np.ndarray, held: np.ndarray) -> float:
        return 100 * torch.tensor(prediction.logits).softmax(0)[int(targets)].item()

    def caption(self, values: np.ndarray) -> str:
        return self.classes[int(values.min())] if values.min() != so3.UNLABELLED else ""


class Numbers(Answers):
    def paint(self, values: np.ndarray, like: np.ndarray) -> Field:
        values, like = (np.asarray(x, float).reshape(len(x), -1) for x in (values, like))
        if values.shape[1] == 1:
            return Scalars(values[:, 0], limits=Scalars(like[:, 0]).limits)
        return component_colours(values, of=np.nan_to_num(like))

    def mistakes(self, values: np.ndarray, expected: np.ndarray, verb: str) -> tuple[Field, str]:
        gaps = np.linalg.norm(values.reshape(len(values), -1) - expected.reshape(len(values), -1), axis=1)
        typical = float(np.nanstd(expected)) or 1.0
        return Scalars(gaps, "gap", (0, typical), "magma"), f"mean gap {np.nanmean(gaps):.2g}"

    def agreement(self, values: np.ndarray, before: np.ndarray, valid: np.ndarray) -> float:
        reference = before[valid] - (before[valid].mean(axis=0) if self.task.per_node else 0)
        return 100 * max(0.0, 1 - relative_error(values[valid], before[valid], reference, "invariant"))


class Metres(Numbers):
    unit = "m mean error"
    subject = "the mean error, in metres,"
    meaning = "The score is the mean error of depth over this picture, so lower is better."

    def paint(self, values: np.ndarray, like: np.ndarray) -> Field:
        # One far doorway must not take up the whole scale.
        return Scalars(values.ravel(), "metres", (0, np.ceil(np.nanquantile(like, 0.97))), "viridis_r")

    def mistakes(self, values: np.ndarray, expected: np.ndarray, verb: str) -> tuple[Field, str]:
        errors = 100 * abs(values.ravel() / expected.ravel() - 1)
        return Scalars(errors, "% off", (0, 50), "magma"), f"{np.nanmean(errors):.0f}% off on average"

    def text(self, score: float) -> str:
        return f"{score:.2f}"
