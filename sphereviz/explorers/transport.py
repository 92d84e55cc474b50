"""The gauge explorer's second page: a vector carried round a triangle comes back turned."""

import numpy as np

from so3uformer import geometry

from ..charts import Chart, Dots, Line
from ..fields import Field
from ..frame import Globe, Panel
from ..marks import Arcs, Arrows, Mark, Markers

LONGEST_SIDE = 105
_ARROW_LENGTH = 0.42
_FOOTPRINTS = np.arange(1, 12) / 12


def transport_page(
    ground: Field, centre: np.ndarray, side: float, progress: float
) -> tuple[list[Panel], str]:
    """The panels and the message, for a triangle with sides of `side` degrees, `progress` percent walked."""
    corners, start = _triangle(centre, side)
    area, turn = _area_and_turn(centre, side)
    length = _ARROW_LENGTH * min(1, 0.1 + side / 90)
    marks: list[Mark] = [Arcs(corners, np.roll(corners, -1, axis=0), dashed=True), Markers(corners, size=3)]
    for fraction in _FOOTPRINTS[progress > 100 * _FOOTPRINTS]:
        position, vector = geometry.carry_round(start, corners, fraction)
        marks.append(Arrows(position, 0.45 * length * vector, "yellow", width=1.5))
    position, vector = geometry.carry_round(start, corners, progress / 100)
    marks += [
        Arrows(corners[0], length * start, "sky", width=3.5),
        Arrows(position, length * vector, "orange", width=3.5),
    ]
    globe = Globe(
        ground,
        "On the way, the arrow is never turned",
        caption="Blue: as it set out. Orange: as it is now.",
        marks=marks,
        edges="mesh",
        view="globe",
        focus=centre,
        zoom=max(1, 90 / (side + 10)),
        height=400,
        span=1.3,
    )
    areas, turns = np.transpose([_area_and_turn(centre, s) for s in np.linspace(1, LONGEST_SIDE, 8)])
    chart = Chart(
        [
            Line(areas, turns, "grey", "Other sizes"),
            Dots([area], [turn], "orange", "This triangle", [f"{turn:.1f}°"], size=6),
        ],
        "The turn equals the area enclosed",
        x_label="area on the unit sphere (π is a quarter of it)",
        y_label="turn after one lap, degrees",
        x_range=(0, np.pi),
        y_range=(0, 180),
        x_ticks=[(k * np.pi / 4, text) for k, text in enumerate(("0", "π/4", "π/2", "3π/4", "π"))],
        height=380,
    )
    if progress < 100:
        return [
            globe,
            chart,
        ], "Along each side the arrow keeps its angle to the path. Slide on to bring it home."
    return [globe, chart], (
        f"The arrow is back, turned by {turn:.1f}°, or {np.radians(turn):.3f} radians: the triangle's area "
        f"is {area:.3f}. Carrying a reference direction from node to node gives an answer that depends on "
        "the route, so each node chooses its own, and the network must not depend on the choice."
    )


def _triangle(centre: np.ndarray, side: float) -> tuple[np.ndarray, np.ndarray]:
    """The corners, and a unit vector at the first that points along the first side."""
    corners = geometry.equilateral_triangle(centre, np.radians(side))
    along = np.cross(np.cross(corners[0], corners[1]), corners[0])
    return corners, along / np.linalg.norm(along)


def _area_and_turn(centre: np.ndarray, side: float) -> tuple[float, float]:
    corners, start = _triangle(centre, side)
    _, back = geometry.carry_round(start, corners)
    return geometry.triangle_area(corners), np.degrees(geometry.angle_between(start, back, corners[0]))
