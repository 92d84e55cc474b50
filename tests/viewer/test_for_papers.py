"""Figures, meshes and films for a paper or a talk."""

import av
import numpy as np
import pytest
import trimesh
from matplotlib.figure import Figure
from PIL import Image

import so3uformer as so3
import sphereviz
from sphereviz.figures.lens import Lens
from sphereviz.frame import Globe
from tests.viewer.patterns import is_red, red_where, small_model

POINTS = so3.icosphere(6).points


def test_mollweide_keeps_areas_and_agrees_with_matplotlibs():
    lens = Lens("mollweide", (0, 0, 1), np.eye(3))
    for centre in [0, 0, 1], [0.6, 0.8, 0], [-0.8, 0, -0.6]:
        picture = lens.picture(Globe(sphereviz.Colours(red_where(POINTS @ centre > 0.8))), 300)
        shown = picture[..., 3] > 0
        assert is_red(picture)[shown].mean() == pytest.approx(0.1, abs=0.003)
    phi, theta = so3.geometry.spherical_angles(POINTS[100:400])
    theirs = (
        Figure().add_subplot(projection="mollweide").transProjection.transform(np.c_[theta, np.pi / 2 - phi])
    )
    np.testing.assert_allclose(lens.project(POINTS[100:400]) * np.sqrt(2), theirs, atol=5e-3)


@pytest.mark.parametrize("size", [3.4, (7, 1.6), (3, 6)])
def test_a_figure_has_the_size_asked_for_and_text_that_can_be_edited(size, tmp_path):
    marks = [sphereviz.Markers([1, 0, 0], labels=["here"])]
    figure = sphereviz.plot(
        {"height": POINTS[:, 2], "east": POINTS[:, 1]}, size=size, view="mollweide", marks=marks
    )
    assert tuple(figure.get_size_inches())[: np.size(size)] == pytest.approx(np.ravel(size))
    for kind in "pdf", "svg":
        figure.savefig(tmp_path / f"a.{kind}")
    assert b"/Type3" not in (pdf := (tmp_path / "a.pdf").read_bytes()) and b"/FontFile2" in pdf
    assert all(f">{text}</text>" in (tmp_path / "a.svg").read_text() for text in ("height", "here"))


def test_a_field_goes_on_the_users_axes():
    left, right = (figure := Figure()).subplots(1, 2)
    assert sphereviz.plot(POINTS[:, 2], ax=left, title="z") is figure
    sphereviz.plot(POINTS[:, 2] > 0, ax=right, view="globe")
    assert left.get_title() == "z" and len(left.images) == len(right.images) == 1 and right.get_legend()
    with pytest.raises(ValueError, match="one field"):
        sphereviz.plot({"a": POINTS[:, 0], "b": POINTS[:, 1]}, ax=left)


def test_reports_plot_their_own_scores():
    report = so3.evaluate(small_model(), so3.Rooms(1), rotations=3, tilts=(90, 30))
    (axes,) = report.plot(report.plot().axes[0]).axes
    curve, dots = axes.lines[:2]
    assert dict(curve.get_xydata()) == report.tilt_curve and len(axes.lines) == 4
    assert list(dots.get_ydata()) == list(report.rotation_scores)


def test_a_glb_file_is_painted_where_the_field_is(tmp_path):
    spot = np.array([0.6, 0.64, 0.48])
    sphereviz.to_trimesh(red_where(POINTS @ spot > 0.9)).export(tmp_path / "globe.glb")
    mesh = trimesh.load(tmp_path / "globe.glb", force="mesh", process=False)
    painted = is_red(mesh.visual.material.to_color(mesh.visual.uv))
    centre = mesh.vertices[painted].mean(axis=0)
    np.testing.assert_allclose(centre / np.linalg.norm(centre), spot[[1, 2, 0]], atol=0.04)
    assert mesh.volume == pytest.approx(4 * np.pi / 3, rel=0.01)


def test_a_film_follows_its_path_and_leaves_the_explorer_as_it_was(tmp_path):
    explorer, seen = sphereviz.harmonics(yaw=5), []
    explorer.draw = lambda draw=explorer.draw: seen.append((explorer.roll, explorer.limit)) or draw()
    before = explorer.state
    sphereviz.film(
        explorer, tmp_path / "a.mp4", [{"limit": 0}, {"roll": 90}, {"limit": 8}], frames=5, size=460
    )
    assert seen[:5] == [(0, 0), (45, 0), (90, 0), (90, 4), (90, 8)] and explorer.state == before
    with av.open(tmp_path / "a.mp4") as video:
        frames = [frame.to_ndarray(format="gray").astype(int) for frame in video.decode()]
    assert len(frames) == 5 and frames[0].shape[1] == 460 and abs(frames[0] - frames[2]).mean() > 1


def test_the_collapse_is_one_call(tmp_path):
    sphereviz.film(sphereviz.rotation(models=small_model()), tmp_path / "collapse.gif", frames=3, size=300)
    assert Image.open(tmp_path / "collapse.gif").n_frames == 3


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"states": [{"rol": 1}, {}]}, "no setting 'rol'"),
        ({"states": {"roll": 1}}, "two stops"),
        ({"frames": 10**6}, "frames"),
    ],
)
def test_a_bad_film_is_refused_and_writes_nothing(tmp_path, options, cause):
    with pytest.raises(ValueError, match=cause):
        sphereviz.film(sphereviz.harmonics(), tmp_path / "a.gif", **options)
    assert not list(tmp_path.iterdir())
