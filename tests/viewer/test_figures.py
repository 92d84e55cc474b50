"""What `show` makes of an array, and fields as matplotlib, plotly and pyvista objects."""

import base64
import ctypes.util
import gzip
import io
import os
import re
import sys

import nbformat
import numpy as np
import pytest
import pyvista
import torch
from matplotlib.figure import Figure
from nbclient import NotebookClient
from PIL import Image

import so3uformer as so3
import sphereviz
from sphereviz.charts import Bars, Chart
from sphereviz.figures.panels import draw_chart
from sphereviz.figures.surface import surface
from tests.viewer.patterns import (
    AXES,
    DOT,
    MARKUP,
    DotExplorer,
    centre_of,
    dot_field,
    is_red,
    letters,
    position_of,
    reads_as_f,
)

POINTS = so3.icosphere(2).points


@pytest.mark.parametrize(
    ("values", "kind", "rank"),
    [
        (POINTS[:, 2], sphereviz.Scalars, 2),
        (torch.zeros(1, 42, 1, dtype=torch.bfloat16, requires_grad=True), sphereviz.Scalars, 1),
        (np.full(12, np.nan), sphereviz.Scalars, 0),
        (POINTS[:, 2] > 0, sphereviz.Labels, 2),
        (np.arange(642), sphereviz.Labels, 3),
        ([0, 1, 255] * 4, sphereviz.Labels, 0),
        (np.full(12, 255, np.uint8), sphereviz.Labels, 0),
        (np.abs(POINTS), sphereviz.Colours, 2),
        (np.cross([1, 2, 3], POINTS), sphereviz.Scalars, 2),
        (np.zeros((8, 16, 3), np.uint8), sphereviz.Colours, 7),
        (np.zeros((8, 16), np.uint8), sphereviz.Labels, 7),
    ],
)
def test_the_kind_and_rank_come_from_the_array(values, kind, rank):
    field = sphereviz.show(values).frame.rows[0][0].field
    assert (type(field), field.rank) == (kind, rank)
    assert sphereviz.plot(values).mimebundle()


@pytest.mark.parametrize(
    ("values", "options", "cause"),
    [
        (np.zeros(100), {}, "42"),
        (np.zeros((12, 5, 2)), {}, r"\(12, 5, 2\)"),
        (POINTS, {}, "neither colours"),
        (POINTS + 2, {}, "from 1 to 3"),
        (np.full((12, 3), np.nan), {}, "nan"),
        (np.arange(12), {"classes": ["a", "b"]}, "label 11"),
        (np.zeros(12), {"cmap": "viridian"}, "viridian"),
        (np.zeros(12), {"limits": (1, 1)}, "low < high"),
        (np.zeros(12), {"edges": "all"}, "'all'"),
        (np.zeros(12), {"view": "flat"}, "'flat'"),
        ("room.jpg", {}, "array of real numbers"),
        ({}, {}, "nothing to show"),
    ],
)
def test_bad_input_is_named(values, options, cause):
    for function in (sphereviz.show, sphereviz.plot):
        with pytest.raises(ValueError, match=cause):
            function(values, **options)


def test_values_can_be_replaced():
    view = sphereviz.show(np.zeros(12))
    view.values = POINTS[:, 0]
    assert view.frame.rows[0][0].field.limits == (-1, 1)


def panel_pixels(figure, index=0):
    """One panel of a figure as it is saved, marks included."""
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=100)
    image = Image.open(file).convert("RGB")
    left, bottom, right, top = figure.axes[index].get_window_extent().extents.round()
    return np.asarray(image.crop((left, image.height - top, right, image.height - bottom))).astype(int)


@pytest.mark.parametrize("view", ["globe", "inside", "map"])
def test_stills_put_letters_and_dots_where_the_live_views_do(view):
    for axis in AXES[:1] if view == "map" else AXES:
        assert reads_as_f(panel_pixels(sphereviz.plot(letters(), view=view, camera=(*axis, 1))), view)
    explorer = DotExplorer(yaw=40, pitch=-25, roll=70, view=view)
    figure, turned = sphereviz.plot(explorer), position_of(view, explorer.rotation.apply(DOT))
    for index, expected in enumerate([turned, turned, turned, position_of(view, DOT)]):
        assert centre_of(panel_pixels(figure, index)) == pytest.approx(expected, abs=0.015)


def test_a_still_is_compact_and_its_legend_is_plain_text():
    room = so3.Rooms(1)[0]
    figure = sphereviz.plot({MARKUP: room.rgb, "truth": room.labels}, classes=so3.INDOOR_CLASSES)
    (picture,) = [data for kind, data in figure.mimebundle().items() if kind.startswith("image/")]
    assert len(picture) < 100_000
    legend = [text.get_text() for text in figure.axes[-1].get_legend().texts]
    assert legend == [so3.INDOOR_CLASSES[label] for label in room.labels.unique() if label != so3.UNLABELLED]


def test_stacked_bars_pile_up_only_at_the_same_place_and_sign():
    axes = Figure().add_subplot()
    series = [Bars([0, 1], [2, 3]), Bars([1, 2], [1, 5]), Bars([0, 1], [-1, 1])]
    draw_chart(axes, Chart(series, stacked=True))
    assert [bar.get_y() for bar in axes.patches] == [0, 0, 3, 0, 0, 4]


def test_a_notebook_built_for_reading_gets_stills_and_pages_in_place_of_widgets(tmp_path):
    code = "import sphereviz; display(w := sphereviz.harmonics()); w.export_states = tuple; w.roll = 37"
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    NotebookClient(notebook).execute(
        env=os.environ | {"SPHEREVIZ_STILLS": "1", "SPHEREVIZ_PAGES": str(tmp_path)}
    )
    (still,) = notebook.cells[0].outputs
    assert "a live view" in still.data.pop("text/plain")
    assert [kind.split("/")[0] for kind in still.data] == ["image"]
    packed = re.search(r'stream">(.*?)<', (tmp_path / still.metadata.page).read_text("utf-8"))[1]
    assert b'"roll": 37' in gzip.decompress(base64.b64decode(packed))


def test_label_cells_tile_the_sphere_and_belong_to_their_nearest_node():
    points, triangles, owners = surface(sphereviz.Labels(np.arange(642)))
    a, b, c = points[triangles.T]
    assert (so3.icosphere(3).nearest(a + b + c) == owners).all()
    volumes = np.einsum("ij,ij->i", a, np.cross(b, c)) / 6
    assert volumes.min() > 0 and volumes.sum() == pytest.approx(4 * np.pi / 3, rel=0.01)


def test_plotly_figures_hold_the_field():
    (mesh,) = sphereviz.to_plotly(POINTS[:, 2]).data
    np.testing.assert_allclose(mesh.intensity, mesh.z)
    south, north = sphereviz.to_plotly((POINTS[:, 2] > 0.01).astype(int), classes=["south", MARKUP]).data
    assert south.name == "south" and "<" not in north.name
    assert north.z.min() > -0.01 and south.z.max() < 0.25


def test_a_vtp_file_holds_every_field(tmp_path):
    labels = np.arange(162) % 5
    sphereviz.to_pyvista({"height": POINTS[:, 2], "class": labels}).save(tmp_path / "sphere.vtp")
    mesh = pyvista.read(tmp_path / "sphere.vtp")
    np.testing.assert_allclose(mesh["height"], mesh.points[:, 2], atol=1e-6)
    assert (mesh["class"] == labels).all() and mesh["class rgb"].shape == (162, 3)


def test_a_film_turns_the_right_way(tmp_path):
    if sys.platform == "linux" and not any(map(ctypes.util.find_library, ("OSMesa", "EGL"))):
        pytest.skip("needs OpenGL")
    path = sphereviz.film(dot_field(), tmp_path / "turn.gif", frames=6, size=120)
    film = Image.open(path)
    assert film.n_frames >= 4  # equal frames, with the dot behind the globe, are merged
    for frame in (0, 1):
        film.seek(frame)
        pixels = np.asarray(film.convert("RGB")).astype(int)
        expected = position_of("globe", so3.yaw_pitch_roll(yaw=60 * frame).apply(DOT))
        assert is_red(pixels).any() and centre_of(pixels) == pytest.approx(expected, abs=0.08)


@pytest.mark.skipif(sys.platform != "linux", reason="hides OpenGL from the Linux loader")
def test_without_opengl_there_is_a_message_and_no_crash(tmp_path, monkeypatch):
    for library in ("libEGL.so", "libEGL.so.1", "libOSMesa.so", "libOSMesa.so.6", "libOSMesa.so.8"):
        (tmp_path / library).touch()
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    monkeypatch.delenv("DISPLAY", raising=False)
    with pytest.raises(RuntimeError, match="needs OpenGL"):
        sphereviz.render(POINTS[:, 2], tmp_path / "still.png")
    assert not (tmp_path / "still.png").exists()
