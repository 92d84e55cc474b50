"""The scores of an evaluation, as numbers, text, JSON and a notebook display."""

import html
import json
import math
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, cast

import numpy as np
from jaxtyping import Float

from ..jsonfiles import plain
from .tables import Table, figure

if TYPE_CHECKING:
    from ..figures import Axes, Figure

FORMAT = 1


class Scoring(Protocol):
    """What a report needs of its task."""

    metric: str
    higher_is_better: bool

    def scores(self, tally: np.ndarray) -> dict[str, float]: ...


def score_keys(name: str) -> tuple[str, str]:
    """What a score is called in a history or a file, unturned and under rotation: "base_miou", "so3_miou"."""
    key = re.sub(r"\W+", "_", name.lower())
    return f"base_{key}", f"so3_{key}"


@dataclass(frozen=True, repr=False, eq=False)
class Report:
    """What `evaluate` found. Accuracy and mIoU are in percent, and a score is NaN if nothing was measured.

    Along the axis `views`, the first is the dataset as it is, and one follows for each rotation.
    """

    model: str
    weights: str
    """Which weights these are: a file, or the last or the best of a run."""
    data: str
    method: str
    task: Scoring
    rotations: Float[np.ndarray, "rotations 3 3"]
    tallies: Float[np.ndarray, "views *tally"]
    up_errors: Float[np.ndarray, "views panoramas"]
    """Degrees between inferred and true up."""
    tilts: tuple[float, ...]
    tilt_tallies: Float[np.ndarray, "tilts axes *tally"]

    @property
    def metric(self) -> str:
        """The name of the task's main score, which `base` and `so3` give."""
        return self.task.metric

    @property
    def base(self) -> float:
        """The score with no rotation."""
        return self.scores[self.metric][0]

    @property
    def so3(self) -> float:
        """The mean of `rotation_scores`."""
        return self.scores[self.metric][1]

    @property
    def rotation_scores(self) -> Float[np.ndarray, " rotations"]:
        """The score under each rotation."""
        return self._each(self.tallies[1:], self.metric)

    @property
    def so3_std(self) -> float:
        """The standard deviation of `rotation_scores`."""
        return math.sqrt(_mean((self.rotation_scores - self.so3) ** 2))

    @property
    def scores(self) -> dict[str, tuple[float, float]]:
        """Each of the task's scores: with no rotation, and as the mean over the rotations."""
        base = self.task.scores(self.tallies[0])
        return {
            name: (float(score), _mean(self._each(self.tallies[1:], name))) for name, score in base.items()
        }

    @property
    def tilt_curve(self) -> dict[float, float]:
        """The score by degrees of tilt, on top of whatever tilt the dataset has."""
        scores = (_mean(self._each(tallies, self.metric)) for tallies in self.tilt_tallies)
        return {0.0: self.base} | dict(zip(self.tilts, scores, strict=True))

    @property
    def up_error(self) -> float:
        """The median error of inferred up in degrees, over all panoramas and views."""
        known = self.up_errors[np.isfinite(self.up_errors)]
        return float(np.median(known)) if known.size else math.nan

    def plot(self, ax: "Axes | None" = None, *, size: tuple[float, float] = (4.5, 3)) -> "Figure":
        """The score against tilt: `tilt_curve` as a line, and each rotation of the stress test as a dot.

        Args:
            ax: Axes to draw on, such as `other.plot().axes[0]` to compare two models.
            size: Of a new figure, in inches.
        """
        from ..figures import PaperFigure

        ax = ax or PaperFigure(size, layout="constrained").add_subplot()
        name = self.model.replace("$", r"\$")
        (line,) = ax.plot(*zip(*sorted(self.tilt_curve.items()), strict=True), marker="o", ms=4, label=name)
        tilts = np.degrees(np.arccos(self.rotations[:, 2, 2].clip(-1, 1)))
        ax.plot(tilts, self.rotation_scores, ".", color=line.get_color(), alpha=0.35)
        ax.set(xlabel="tilt added, degrees", ylabel=self.metric, xticks=range(0, 181, 45))
        ax.update_datalim([(0, 0), (180, 0)])
        ax.autoscale_view()
        ax.spines[["top", "right"]].set_visible(False)
        ax.legend(frameon=False)
        return cast("Figure", ax.figure)

    def to_dict(self) -> dict[str, Any]:
        """The scores as plain data, with None for NaN."""
        about = {name: getattr(self, name) for name in ("model", "weights", "data", "method", "metric")}
        scores = {
            key: x
            for name, pair in self.scores.items()
            for key, x in zip(score_keys(name), pair, strict=True)
        }
        spread = {"so3_std": self.so3_std, "up_error": self.up_error, "tilts": list(self.tilt_curve)}
        return plain({"format": FORMAT, **about, **scores, **spread, **self._details()})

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

    def _details(self) -> dict[str, Any]:
        return {"rotation_scores": self.rotation_scores, "tilt_scores": list(self.tilt_curve.values())}

    def _tables(self) -> list[Table]:
        summary = [[name, *map(self._text, pair)] for name, pair in self.scores.items()]
        return [Table(["score", "base", "SO(3)"], summary + self._spread()), *self._tilt_table()]

    def _spread(self) -> list[list[str]]:
        if not len(self.rotations):
            return []
        ends = [self.rotation_scores.min(), self.rotation_scores.max()]
        worst, best = ends if self.task.higher_is_better else ends[::-1]
        rows = {"standard deviation": self.so3_std, "worst rotation": worst, "best rotation": best}
        return [[name, "", self._text(score)] for name, score in rows.items()]

    def _tilt_table(self) -> list[Table]:
        curve = [[f"{tilt:g}°", self._text(score)] for tilt, score in self.tilt_curve.items()]
        return [Table(["tilt", self.metric], curve)] if self.tilts else []

    def _text(self, score: float) -> str:
        return figure(score)

    def _each(self, tallies: np.ndarray, name: str) -> np.ndarray:
        return np.array([self.task.scores(tally)[name] for tally in tallies], float)


def _mean(scores: np.ndarray) -> float:
    return float(scores.mean()) if len(scores) else math.nan
