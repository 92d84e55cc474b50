"""The scores of an evaluation, as numbers, text, JSON and a notebook display."""

import html
import json
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float, Int64

from .metrics import class_iou, mean_present
from .tables import Table, percent

FORMAT = 1


@dataclass(frozen=True, repr=False, eq=False)
class Report:
    """What `evaluate` found. Scores are in percent, and NaN where nothing was measured.

    Along the axis `views`, the first is the dataset as it is, and one follows for each rotation.
    """

    model: str
    weights: str
    """Which weights these are: a file, or the last or the best of a run."""
    data: str
    method: str
    classes: tuple[str, ...]
    rotations: Float[np.ndarray, "rotations 3 3"]
    confusions: Int64[np.ndarray, "views true predicted"]
    area_confusions: Float[np.ndarray, "views true predicted"]
    up_errors: Float[np.ndarray, "views panoramas"]
    """Degrees between inferred and true up."""
    tilts: tuple[float, ...]
    tilt_confusions: Int64[np.ndarray, "tilts axes true predicted"]

    @property
    def confusion(self) -> Int64[np.ndarray, "true predicted"]:
        """Node counts over the whole dataset, with no rotation."""
        return self.confusions[0]

    @property
    def base_miou(self) -> float:
        """The mIoU with no rotation."""
        return float(_miou(self.confusion))

    @property
    def rotation_mious(self) -> Float[np.ndarray, " rotations"]:
        """The mIoU under each rotation."""
        return _miou(self.confusions[1:])

    @property
    def so3_miou(self) -> float:
        """The mean of `rotation_mious`."""
        return float(mean_present(self.rotation_mious))

    @property
    def so3_std(self) -> float:
        """The standard deviation of `rotation_mious`."""
        return math.sqrt(mean_present((self.rotation_mious - self.so3_miou) ** 2))

    @property
    def base_area_miou(self) -> float:
        """`base_miou` with each node or pixel counted by its area."""
        return float(_miou(self.area_confusions[0]))

    @property
    def so3_area_miou(self) -> float:
        """`so3_miou` with each node or pixel counted by its area."""
        return float(mean_present(_miou(self.area_confusions[1:])))

    @property
    def class_iou(self) -> dict[str, float]:
        """The IoU with no rotation of each class that occurs."""
        return self._by_class(class_iou(self.confusion))

    @property
    def so3_class_iou(self) -> dict[str, float]:
        """The IoU of each class that occurs, averaged over the rotations."""
        return self._by_class(mean_present(class_iou(self.confusions[1:]), axis=0))

    @property
    def tilt_curve(self) -> dict[float, float]:
        """The mIoU by degrees of tilt, on top of whatever tilt the dataset has."""
        scores = mean_present(_miou(self.tilt_confusions)).tolist()
        return {0.0: self.base_miou} | dict(zip(self.tilts, scores, strict=True))

    @property
    def up_error(self) -> float:
        """The median error of inferred up in degrees, over all panoramas and views."""
        known = self.up_errors[np.isfinite(self.up_errors)]
        return float(np.median(known)) if known.size else math.nan

    def to_dict(self) -> dict[str, Any]:
        """The scores as plain data, with None for NaN."""
        names = ("base_miou", "so3_miou", "so3_std", "base_area_miou", "so3_area_miou", "up_error")
        return {
            "format": FORMAT,
            **{name: getattr(self, name) for name in ("model", "weights", "data", "method")},
            **{name: _or_none(getattr(self, name)) for name in names},
            "rotation_mious": [_or_none(score) for score in self.rotation_mious.tolist()],
            "tilts": list(self.tilt_curve),
            "tilt_mious": [_or_none(score) for score in self.tilt_curve.values()],
            "class_iou": self.class_iou,
            "so3_class_iou": self.so3_class_iou,
            "classes": list(self.classes),
            "confusion": self.confusion.tolist(),
        }

    def to_json(self) -> str:
        """`to_dict` as JSON text."""
        return json.dumps(self.to_dict(), indent=1)

    def __repr__(self) -> str:
        return "\n\n".join(["\n".join(self._caption()), *(table.text() for table in self._tables())])

    def _repr_html_(self) -> str:
        caption = "<br>".join(map(html.escape, self._caption()))
        tables = "".join(table.html() for table in self._tables())
        layout = "display:flex;flex-wrap:wrap;gap:2em;align-items:flex-start"
        return f'<p>{caption}</p><div style="{layout}">{tables}</div>'

    def _caption(self) -> list[str]:
        lines = [f"{self.model} (weights: {self.weights}) on {self.data}"]
        if len(self.rotations):
            lines.append(f"Stress test: {len(self.rotations)} {self.method}")
        if not math.isnan(self.up_error):
            lines.append(f"Up is found to a median of {self.up_error:.1f}°")
        return lines

    def _tables(self) -> list[Table]:
        summary = [
            ["by count", percent(self.base_miou), percent(self.so3_miou)],
            ["by area", percent(self.base_area_miou), percent(self.so3_area_miou)],
        ]
        if len(self.rotations):
            summary += [
                ["standard deviation", "", percent(self.so3_std)],
                ["worst rotation", "", percent(self.rotation_mious.min())],
                ["best rotation", "", percent(self.rotation_mious.max())],
            ]
        base, turned = self.class_iou, self.so3_class_iou
        present = [name for name in self.classes if name in base or name in turned]
        by_class = [[name, percent(base.get(name)), percent(turned.get(name))] for name in present]
        tables = [Table(["mIoU", "base", "SO(3)"], summary), Table(["class IoU", "base", "SO(3)"], by_class)]
        if self.tilts:
            curve = [[f"{tilt:g}°", percent(score)] for tilt, score in self.tilt_curve.items()]
            tables.append(Table(["tilt", "mIoU"], curve))
        return tables

    def _by_class(self, scores: np.ndarray) -> dict[str, float]:
        return {name: s for name, s in zip(self.classes, scores.tolist(), strict=True) if not math.isnan(s)}


def _miou(confusions: np.ndarray) -> np.ndarray:
    return mean_present(class_iou(confusions))


def _or_none(score: float) -> float | None:
    return None if math.isnan(score) else score
