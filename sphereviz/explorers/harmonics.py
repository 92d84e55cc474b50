"""Turn the Earth, and watch its harmonic coefficients move inside their blocks."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import traitlets

from so3uformer import geometry

from ..charts import Bars, Cells, Chart, Dots, Line
from ..controls import Button, Play, Slider
from ..frame import Frame, Globe, Score
from ..state import grid
from ..turning import TurningExplorer
from .land import OVER_AFRICA, RANK, as_land, as_signed, land

_TOP_LIMIT = 32
_TOP_DEGREE = 6
_MATRIX_DEGREE = 4
_GLOBE, _CHART = 170, 190


class Harmonics(TurningExplorer):
    """What `harmonics` returns. `coefficients` are those of the turned Earth, up to degree 6."""

    title = "A rotation mixes each degree only with itself"
    hint = "Drag any globe. Which numbers change, and which do not?"

    limit = traitlets.CInt(8, min=0, max=_TOP_LIMIT)
    """The highest degree that the second globe keeps."""
    degree = traitlets.CInt(2, min=1, max=_TOP_DEGREE)
    """The degree that the third globe shows alone."""

    coefficients: np.ndarray

    def draw(self) -> Frame:
        whole, degrees = _unturned(), geometry.harmonic_degrees(_TOP_LIMIT)
        before = whole[degrees <= _TOP_DEGREE]
        self.coefficients = geometry.rotate_harmonics(before, self.rotation)
        kept, alone = (
            geometry.from_harmonics(whole * part, RANK)
            for part in (degrees <= self.limit, degrees == self.degree)
        )
        share = (whole[degrees <= self.limit] ** 2).sum() / geometry.integrate(
            land() ** 2, geometry.icosphere(RANK).area_weights
        )
        look: dict[str, Any] = {"follows": True, "legend": False, "height": _GLOBE}
        numbers = f"{(self.limit + 1) ** 2} numbers"
        return Frame(
            [
                [
                    Globe(as_land(land()), "Land and sea", **look),
                    Globe(
                        as_land(kept),
                        f"Degrees 0 to {self.limit}: {numbers}",
                        score=Score(f"{share:.0%}", "of the power"),
                        **look,
                    ),
                    Globe(
                        as_signed(alone), f"Degree {self.degree} alone: {2 * self.degree + 1} numbers", **look
                    ),
                ],
                [self._triangle(before), self._matrix(), self._spectrum(before)],
            ],
            [
                [
                    Play(),
                    Button("Spin only", {"yaw": 50, "pitch": 0, "roll": 0}),
                    *self.presets()[::2],
                    Slider("limit", "Band limit", 0, _TOP_LIMIT),
                    Slider("degree", "Degree", 1, _TOP_DEGREE),
                ],
                self.angle_sliders(),
            ],
            self._message(before),
        )

    def export_states(self) -> Iterator[dict[str, Any]]:
        turns = self.stored_turns((0, 50), (0, 45), [90])
        settings = grid(limit={self.limit, 2, 8, 32}, degree={self.degree, 1, 2, 4})
        return (turn | setting for turn in turns for setting in settings)

    def _triangle(self, before: np.ndarray) -> Chart:
        l = geometry.harmonic_degrees(_TOP_DEGREE)
        m, wide = np.arange(len(l)) - l * l - l, self.degree + 0.5
        outline = Line(
            wide * np.array([-1, 1, 1, -1, -1]), self.degree + np.array([-0.5, -0.5, 0.5, 0.5, -0.5]), "ink"
        )
        return Chart(
            [Cells(m, l, self.coefficients, float(abs(before[1:]).max())), outline],
            "The coefficients",
            x_label="order m",
            y_label="degree l",
            x_range=(-_TOP_DEGREE - 0.5, _TOP_DEGREE + 0.5),
            y_range=(_TOP_DEGREE + 0.5, -0.5),
            y_ticks=[(n, str(n)) for n in range(_TOP_DEGREE + 1)],
            height=_CHART,
        )

    def _matrix(self) -> Chart:
        blocks = [geometry.wigner_d(l, self.rotation) for l in range(_MATRIX_DEGREE + 1)]
        rows, columns = np.hstack(
            [l * l + np.indices(block.shape).reshape(2, -1) for l, block in enumerate(blocks)]
        )
        ticks, end = [(l * l + l, str(l)) for l in range(len(blocks))], len(blocks) ** 2 - 0.5
        return Chart(
            [Cells(columns, rows, np.concatenate([block.ravel() for block in blocks]))],
            "Wigner's matrix, which turns them",
            x_label="from degree",
            y_label="to degree",
            x_range=(-0.5, end),
            y_range=(end, -0.5),
            x_ticks=ticks,
            y_ticks=ticks,
            height=_CHART,
            span=0.8,
        )

    def _spectrum(self, before: np.ndarray) -> Chart:
        degrees = np.arange(1, _TOP_DEGREE + 1)
        now, then = (geometry.power_spectrum(c)[1:] for c in (self.coefficients, before))
        return Chart(
            [Bars(degrees, now, "sky", "Now"), Dots(degrees, then, "ink", "Unturned")],
            "The power of each degree",
            x_ticks=[(l, str(l)) for l in degrees.tolist()],
            x_label="degree l",
            height=_CHART - 20,
        )

    def _message(self, before: np.ndarray) -> str:
        if self.rotation.magnitude() < 1e-9:
            return "Nothing is turned yet, so the matrix is the identity. Red is positive, and blue negative."
        row = geometry.harmonic_degrees(_TOP_DEGREE) == self.degree
        moved = np.linalg.norm((self.coefficients - before)[row]) / np.linalg.norm(before[row])
        message = f"The outlined row has changed by {moved:.0%} of its length, and its length not at all."
        if abs(self.rotation.as_matrix()[2, 2] - 1) < 1e-9:
            return f"{message} A spin about the axis mixes order m only with −m, so each block is an X."
        return f"{message} The matrix is zero outside its blocks: nothing passes from one degree to another."


@cache
def _unturned() -> np.ndarray:
    return geometry.to_harmonics(land(), _TOP_LIMIT)


def harmonics(**state: Any) -> Harmonics:
    """The Earth's harmonic coefficients, the Wigner matrix that turns them, and their power spectrum.

    Traits: `limit`, `degree`, `yaw`, `pitch` and `roll`. Read `.coefficients`.
    """
    return Harmonics(**{"camera": OVER_AFRICA, **state})
