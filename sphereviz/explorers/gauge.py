"""The tangent plane of Eqs. 8 and 9, and what pooling does to the bias of Eq. 13."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import traitlets

from so3uformer import gauge_bias, geometry

from ..charts import Bars, Chart, Dots, Line, Rule
from ..controls import Button, Choice, Control, Slider
from ..explorer import Explorer
from ..fields import Colours
from ..frame import Frame, Globe, Panel
from ..marks import Arrows, Mark, Markers, Polyline
from ..state import grid
from .transport import LONGEST_SIDE, transport_page

_SPHERE = geometry.icosphere(2)  # coarse enough to see the plane lift off the sphere
_GROUND = Colours(np.tile(np.array([92, 112, 140], np.uint8), (len(_SPHERE), 1)))
_TOP_ORDER = 12
_PAGES = {"Turn the gauge": "bias", "Carry a vector": "transport"}
_PRESETS = {"The paper": (2, 6), "M = 6": (6, 6), "No pooling": (2, 1)}
_ROUNDING = 1e-12


class Gauge(Explorer):
    """What `gauge` returns."""

    title = "Gauge"

    page = traitlets.Enum(list(_PAGES.values()), "bias")
    node = traitlets.CInt(96, min=0, max=len(_SPHERE) - 1)
    dial = traitlets.CFloat(0, min=0, max=360)
    """Degrees by which every reference direction is turned."""
    order = traitlets.CInt(2, min=0, max=_TOP_ORDER)
    """M of Eq. 13."""
    pooled = traitlets.CInt(6, min=1, max=_TOP_ORDER)
    """The number of rotations that Eq. 13 averages."""
    side = traitlets.CFloat(90, min=5, max=LONGEST_SIDE)
    """The triangle's sides, in degrees."""
    progress = traitlets.CFloat(100, min=0, max=100)
    """How much of the triangle has been walked, in percent."""

    @property
    def angles(self) -> np.ndarray:
        """α of Eq. 9 with the dial applied, in radians: (neighbours, anchors), without the node itself."""
        return self._angles(self.dial)

    @property
    def bias(self) -> np.ndarray:
        """Eq. 13 for each neighbour, with made-up coefficients."""
        return self._bias(self.dial, self.pooled)

    @property
    def surviving_modes(self) -> list[int]:
        """The Fourier modes that get through the pooling."""
        alone = np.eye(self.order + 1)[..., None]  # a head for each mode
        response = gauge_bias(alone, 0 * alone, np.zeros(1), np.zeros((1, 1)), self.pooled)
        return np.flatnonzero(abs(response[0]) > _ROUNDING).tolist()

    def draw(self) -> Frame:
        pages = Choice("page", "", _PAGES)
        if self.page == "transport":
            self.hint = "Why can't all nodes share one reference direction? Walk an arrow round a triangle."
            panels, message = transport_page(_GROUND, _SPHERE.points[self.node], self.side, self.progress)
            walk = (
                Slider("progress", "Walk", 0, 100, unit="%"),
                Slider("side", "Side", 5, LONGEST_SIDE, unit="°"),
            )
            return Frame([panels], [[pages, *walk]], message)

        self.hint = "Angles need a zero direction, a gauge, and any will do. Turn the dial, or click a node."
        step = Button(
            f"+ one pooling step ({360 / self.pooled:.3g}°)", {"dial": (self.dial + 360 / self.pooled) % 360}
        )
        presets = [Button(label, {"order": m, "pooled": n}) for label, (m, n) in _PRESETS.items()]
        controls: list[list[Control]] = [
            [pages, Slider("dial", "Gauge dial", 0, 360, unit="°"), step],
            [
                Slider("order", "Order M", 0, _TOP_ORDER),
                Slider("pooled", "Pooled rotations", 1, _TOP_ORDER),
                *presets,
            ],
        ]
        rows: list[list[Panel]] = [
            [self._globe(), self._polar(), self._sweep()],
            [self._neighbour_biases(), self._modes()],
        ]
        return Frame(rows, controls, self._message())

    def export_states(self) -> Iterator[dict[str, Any]]:
        orders, pools = {self.order, 0, 2, 6, 12}, {self.pooled, 1, 3, 6, 12}
        nodes, dials = (
            {self.node, 9, *_SPHERE.neighbours(1)[self.node, 1:3].tolist()},
            {self.dial, *range(0, 361, 30)},
        )
        yield from grid(page=["bias"], order=orders, pooled=pools, dial=dials)
        yield from grid(page=["bias"], node=nodes, dial=dials | set(range(0, 361, 15)))
        sides, walks = {self.side, *range(15, LONGEST_SIDE + 1, 15)}, {self.progress, *range(0, 101, 10)}
        yield from grid(page=["transport"], side=sides, progress=walks)

    @property
    def _slots(self) -> np.ndarray:
        """The columns of the neighbour table that hold this node's neighbours."""
        return np.flatnonzero(_SPHERE.neighbours()[self.node] >= 0)[1:]

    @property
    def _neighbours(self) -> np.ndarray:
        return _SPHERE.neighbours()[self.node, self._slots]

    @property
    def _anchors(self) -> list[int]:
        """The anchors' places among the neighbours."""
        return [self._neighbours.tolist().index(node) for node in geometry.anchors(_SPHERE)[self.node]]

    @property
    def _followed(self) -> int:
        """The neighbour whose bias is plotted against the dial: a near one, away from the first anchor."""
        return int(abs(self._angles(0)[:5, 0] - 2).argmin())

    def _angles(self, dial: Any) -> np.ndarray:
        turned = geometry.tangent_angles(_SPHERE)[self.node, self._slots] - np.radians(dial)
        return np.angle(np.exp(1j * turned))

    def _bias(self, dial: Any, pooled: int) -> np.ndarray:
        angles = self._angles(dial)
        distances = geometry.geodesic_distance(_SPHERE.points[self.node], _SPHERE.points[self._neighbours])
        A, B = _coefficients()[:, :, : self.order + 1]
        return np.asarray(gauge_bias(A, B, np.broadcast_to(distances, angles.shape[:-1]), angles, pooled))[
            ..., 0
        ]

    def _globe(self) -> Globe:
        centre, on_sphere = _SPHERE.points[self.node], _SPHERE.points[self._neighbours]
        axes = geometry.tangent_frames(centre) * _SPHERE.spacing
        offsets = geometry.tangent_offsets(_SPHERE)[self.node, self._slots] @ [1, 1j]

        def in_plane(z: Any) -> np.ndarray:
            return np.stack([np.real(z), np.imag(z)], axis=-1) @ axes

        projected = centre + in_plane(offsets)
        zeros = offsets[self._anchors] * np.exp(1j * np.radians(self.dial))
        marks: list[Mark] = [
            Polyline(
                centre + in_plane(1.12 * abs(offsets).max() * np.exp(2j * np.pi * np.arange(48) / 48)),
                filled=True,
            ),
            *(Polyline(pair, width=0.7) for pair in zip(on_sphere, projected, strict=True)),
            Markers(on_sphere, "grey", size=1.5),
            Markers(projected, "sky", size=3.5),
            Markers(projected[self._anchors], "orange", size=7, hollow=True),
            Markers(projected[self._followed], "green", size=5),
            Arrows(centre, in_plane(zeros[1:]), "orange", width=1),
            Arrows(centre, in_plane(zeros[0]), "orange", ["0°"], width=3),
            Markers(centre),
        ]
        title = f"The tangent plane at node {self.node}"
        return Globe(_GROUND, title, marks=marks, edges="mesh", pick="node", view="globe", height=270)

    def _polar(self) -> Chart:
        angles = self.angles[:, 0]
        z = abs(geometry.tangent_offsets(_SPHERE)[self.node, self._slots] @ [1, 1j]) * np.exp(1j * angles)
        labels = [f"{round(angle)}°".replace("-", "−") for angle in np.degrees(angles)]
        arc = 0.45 * np.exp(1j * np.linspace(0, angles[self._followed], 24))
        followed, anchors = z[[self._followed]], z[self._anchors]
        series: list[Line | Dots] = [
            Line([0, 3], [0, 0], "orange", arrow=True),
            Line([*arc.real, followed.real[0]], [*arc.imag, followed.imag[0]], "green"),
            Dots(anchors.real, anchors.imag, "orange", "Anchors", size=8),
            Dots(z.real, z.imag, "sky", "Neighbours", labels),
            Dots(followed.real, followed.imag, "green", "Followed", size=5.5),
        ]
        return Chart(series, "Angles from the zero direction (Eq. 9)", polar=True, x_range=(0, 3), height=250)

    def _sweep(self) -> Chart:
        dials = np.linspace(0, 360, 241)
        raw, pooled = (self._bias(dials[:, None, None], n)[:, self._followed] for n in (1, self.pooled))
        series: list[Line | Dots | Rule] = [
            Rule(x=self.dial, colour="orange"),
            Line(dials, raw, "grey", "Before pooling", dashed=True),
            Line(dials, pooled, "green", "Pooled"),
            Dots([self.dial], [self.bias[self._followed]], "green", size=5.5),
        ]
        return Chart(
            series,
            "The followed neighbour's bias",
            x_label="gauge dial",
            x_range=(0, 360),
            x_ticks=[(turn, f"{turn}°") for turn in range(0, 361, 60)],
            height=250,
        )

    def _neighbour_biases(self) -> Chart:
        places, inner = (
            np.arange(len(self._slots)),
            np.count_nonzero(_SPHERE.neighbours(1)[self.node] >= 0) - 1,
        )
        reach = self._bias(np.arange(0, 360, 7)[:, None, None], self.pooled)
        return Chart(
            [
                Bars(places, self.bias, "sky", "Now"),
                Dots(places, self._bias(0, self.pooled), "ink", "At 0°", size=3),
            ],
            "Every neighbour's pooled bias (Eq. 13, made-up coefficients)",
            x_ticks=[((inner - 1) / 2, "first ring"), ((inner + len(places) - 1) / 2, "second ring")],
            y_range=(min(0, 1.1 * reach.min()), 1.1 * reach.max()),
            height=105,
            span=1.5,
        )

    def _modes(self) -> Chart:
        modes = np.arange(_TOP_ORDER + 1)
        kept = np.isin(modes, self.surviving_modes)
        return Chart(
            [
                Bars(modes, 1.0 * kept, "green", "Survives"),
                Bars(modes, 1.0 * (modes <= self.order) - kept, "grey", "Cancelled"),
            ],
            "Fourier modes m",
            x_ticks=[(m, str(m)) for m in modes.tolist()],
            y_range=(0, 1),
            stacked=True,
            height=105,
        )

    def _message(self) -> str:
        moved, step = abs(self.bias - self._bias(0, self.pooled)).max(), 360 / self.pooled
        change = "has not moved" if moved < _ROUNDING else f"has moved by up to {moved:.2f}"
        now = f"The angles have turned by {self.dial:.0f}°, and the bias {change}. " if self.dial else ""
        if self.surviving_modes == [0]:
            return now + (
                f"With M = {self.order} below the {self.pooled} pooled rotations, only mode 0 survives, so "
                "no turn can move the bias. The price: it depends on distance alone, and cannot tell one "
                "direction from another."
            )
        modes = ", ".join(map(str, self.surviving_modes))
        return now + (
            f"Modes {modes} survive, so the bias now sees direction. The price: it depends on the gauge, "
            f"and is sure to come back only after whole pooling steps of {step:.3g}°."
        )


def _coefficients() -> np.ndarray:
    """A and B, (2, 1 head, modes, bins): a random phase for each mode, fading with distance."""
    modes = np.arange(_TOP_ORDER + 1)
    phases = np.random.default_rng(0).uniform(0, 2 * np.pi, len(modes)) * (modes > 0)
    waves = np.stack([np.cos(phases), np.sin(phases)]) / (1 + modes) ** 0.35
    return waves[:, None, :, None] * np.exp(-np.arange(32) / 5) * 2


def gauge(order: int = 2, pooled: int = 6, **state: Any) -> Gauge:
    """A node's tangent plane, a dial that turns its gauge, and a vector carried round a triangle.

    Traits: `page` ("bias" or "transport"), `node` (at rank 2), `dial`, `order` (M), `pooled`, `side` and
    `progress`. Read `.angles`, `.bias` and `.surviving_modes`.
    """
    explorer = Gauge(order=order, pooled=pooled, **state)
    if "camera" not in state:
        phi, theta = np.degrees(geometry.spherical_angles(_SPHERE.points[explorer.node]))
        explorer.camera = [
            float(theta) + 8,
            max(72 - float(phi), -90),
            1.05,
        ]  # aslant, to see the plane stand off
    return explorer
