"""Rows of panels, laid out on one compact matplotlib figure."""

import io
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.patches import Patch
from PIL import Image

from so3uformer.figures import PaperFigure
from so3uformer.geometry import as_matrix, spherical_angles
from so3uformer.geometry.arrays import as_numpy

from ..charts import Chart
from ..fields import Labels, Scalars
from ..frame import Globe, Panel
from .lens import Lens, Projection
from .panels import INK, MUTED, draw_chart, draw_globe, draw_table

_DPI = 100  # so an inch is 100 pixels of the live views
ASPECT = {"globe": 1, "inside": 1.5, "map": 2, "mollweide": 2}
STYLE: Any = {
    "text.parse_math": False,
    "font.size": 9,
    "text.color": INK,
    "axes.labelcolor": MUTED,
    "axes.labelsize": 8,
}
_LINE = 0.19  # inches, for a line of text


class Still(PaperFigure):
    """A matplotlib figure that a notebook stores as the smaller of a PNG and a JPEG."""

    def smallest_file(self) -> tuple[str, bytes]:
        """Its kind, which is png or jpeg, and its content."""
        picture, files = self.picture(), {}
        for kind, options in ("png", {"compress_level": 3}), ("jpeg", {"quality": 85, "subsampling": 0}):
            picture.save(file := io.BytesIO(), kind, **options)
            files[kind] = file.getvalue()
        return min(files.items(), key=lambda file: len(file[1]))

    def picture(self, scale: float = 1) -> Image.Image:
        """With `scale` times as many pixels across as a live view has."""
        self.set_dpi(scale * _DPI)
        (canvas := FigureCanvasAgg(self)).draw()
        return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")

    def mimebundle(self) -> dict[str, Any]:
        kind, data = self.smallest_file()
        return {f"image/{kind}": data, "text/plain": "<A still picture of the sphere>"}

    def _ipython_display_(self) -> None:
        from IPython.display import display

        display(self.mimebundle(), raw=True)


class Sheet:
    """Stacks rows of panels down a figure. Positions are in inches from its top left corner."""

    def __init__(
        self, view: Projection, camera: Sequence[float], scene: np.ndarray, width: float, resolution: float
    ) -> None:
        """`resolution` is that of the globes, in pixels an inch."""
        self.resolution = resolution
        self.view, self.camera, self.scene, self.width = view, camera, scene, width
        self.figure, self.top = Still((width, 1), _DPI, facecolor="white"), 0.08
        self.boxes: list[tuple[Any, tuple[float, float, float, float]]] = []
        self.texts: list[tuple[float, float, str, dict[str, Any]]] = []

    def axes(self, left: float, top: float, width: float, height: float) -> Any:
        self.boxes.append((self.figure.add_axes((0, 0, 1, 1)), (left, top, width, height)))
        return self.boxes[-1][0]

    def write(self, centre: float, top: float, room: float, text: str, **style: Any) -> float:
        """Centres `text`, wrapped to `room`, and returns where it ends."""
        lines = textwrap.wrap(text, max(8, int(room * 135 / style.get("size", 9))))
        self.texts.append((centre, top, "\n".join(lines), style))
        return top + _LINE * len(lines) * style.get("size", 9) / 9

    def add_row(self, row: Sequence[Panel]) -> None:
        widths = self.width * np.array([panel.span for panel in row]) / sum(panel.span for panel in row)
        places = list(zip(row, np.cumsum(widths) - widths / 2, widths, strict=True))
        top = max(
            self.write(x, self.top, room, panel.title, weight="bold", size=8.5) for panel, x, room in places
        )
        bottoms = [
            self.write(
                x, self.add_panel(panel, x, top, room - 0.12), room, panel.caption, color=MUTED, size=8
            )
            for panel, x, room in places
        ]
        self.top = max(bottoms) + 0.06
        fields = [p.field for p in row if isinstance(p, Globe) and p.legend and isinstance(p.field, Labels)]
        self.top += self.add_keys(*class_keys(fields), self.width / 2, self.top, self.width)

    def add_panel(self, panel: Panel, centre: float, top: float, room: float) -> float:
        if isinstance(panel, Globe):
            return self.add_globe(panel, centre, top, room)
        if isinstance(panel, Chart):
            height, (left, below) = panel.height / _DPI, (0, 0) if panel.polar else (0.55, 0.36)
            axes = self.axes(centre - room / 2 + left, top + 0.05, room - left - 0.08, height - below)
            draw_chart(axes, panel)
            handles, names = axes.get_legend_handles_labels()
            height += self.add_keys(handles, names, centre, top + height + 0.05, room)
        else:
            height = 0.24 * max(6, len(panel.rows) + 1)
            draw_table(self.axes(centre - room / 2, top, room, height), panel)
        return top + height + 0.05

    def add_globe(self, globe: Globe, centre: float, top: float, room: float) -> float:
        lens = lens_for(globe, self.view, self.camera, self.scene)
        aspect = ASPECT[lens.view]
        height = min(globe.height / _DPI, room / aspect)
        axes = self.axes(centre - height * aspect / 2, top, height * aspect, height)
        draw_globe(axes, lens, globe, round(height * self.resolution))
        top += height + 0.04
        if globe.legend and isinstance(field := globe.field, Scalars):
            wide = min(0.7 * room, 2.2)
            bar = self.figure.colorbar(
                colour_scale(field), self.axes(centre - wide / 2, top, wide, 0.08), location="bottom"
            )
            bar.set_ticks(
                field.limits, labels=[f"{limit:.3g}" for limit in field.limits], size=7.5, color=MUTED
            )
            bar.ax.tick_params(length=0)
            bar.ax.spines[:].set_visible(False)
            self.write(centre, top + 0.13, wide, field.name, color=MUTED, size=7.5)
            top += 0.3
        if globe.score:
            top = self.write(centre, top, room, f"{globe.score.text} {globe.score.label}", size=10.5)
        return top

    def add_keys(self, handles: list[Any], names: list[str], centre: float, top: float, room: float) -> float:
        """Draws a legend on as many lines as it needs, and returns its height."""
        if not names:
            return 0
        lines = int(np.ceil(sum(0.3 + 0.062 * len(name) for name in names) / (0.92 * room)))
        axes = self.axes(centre - room / 2, top, room, _LINE * lines)
        axes.axis("off")
        tight = {"handlelength": 1.1, "handletextpad": 0.35, "columnspacing": 0.9, "labelspacing": 0.3}
        axes.legend(
            handles, names, loc="center", ncols=-(-len(names) // lines), frameon=False, fontsize=8, **tight
        )
        return _LINE * lines + 0.08

    def finish(self) -> Still:
        self.figure.set_size_inches(self.width, self.top)
        for axes, (left, top, width, height) in self.boxes:
            axes.set_position(
                (left / self.width, 1 - (top + height) / self.top, width / self.width, height / self.top)
            )
        for centre, top, text, style in self.texts:
            self.figure.text(centre / self.width, 1 - top / self.top, text, ha="center", va="top", **style)
        return self.figure


def lens_for(globe: Globe, view: Projection, camera: Sequence[float], scene: np.ndarray) -> Lens:
    pose = np.eye(3) if globe.turned is None else as_matrix(globe.turned).T
    pose = scene @ pose if globe.follows else pose
    if globe.focus is not None:
        phi, theta = spherical_angles(pose @ as_numpy(globe.focus) / np.linalg.norm(globe.focus))
        camera = float(np.degrees(theta)), 90 - float(np.degrees(phi)), globe.zoom
    return Lens(globe.view or view, camera, pose)


def colour_scale(field: Scalars) -> ScalarMappable:
    return ScalarMappable(Normalize(*field.limits), ListedColormap(field.palette / 255))


def class_keys(fields: Sequence[Labels]) -> tuple[list[Patch], list[str]]:
    """A legend's patches and names, for the classes that appear."""
    shown = [(f, label) for f in fields for label in np.unique(f.values) if 0 <= label < len(f.names)]
    keys = dict.fromkeys(
        (f.names[i], tuple(f.palette[i] / 255)) for f, i in sorted(shown, key=lambda k: k[1]) if f.names[i]
    )
    return [Patch(facecolor=colour, edgecolor="#0003") for _, colour in keys], [name for name, _ in keys]
