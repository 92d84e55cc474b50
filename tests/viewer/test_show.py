"""`show`, and what every explorer inherits, judged by the pixels of a real JupyterLab."""

import base64
import io

import numpy as np
import pytest
from PIL import Image

import so3uformer as so3
import sphereviz
from sphereviz.frame import Globe
from tests.viewer.browser import Card
from tests.viewer.patterns import AXES, MARKUP, centre_of, direction_at, is_red, position_of, reads_as_f

pytestmark = pytest.mark.browser

PATTERNS = "from tests.viewer.patterns import *\n"
VIEWS = {"globe": "Globe", "map": "Map", "inside": "Inside"}


def test_the_letter_f_reads_the_same_on_every_axis_in_every_view(lab):
    card = lab.show(PATTERNS + "w = sphereviz.show(letters(), height=240); w")
    for view in ("globe", "inside"):
        for longitude, latitude in AXES:
            lab.do(f"w.set(view={view!r}, camera=[{longitude}, {latitude}, 1])")
            assert reads_as_f(card.settle().pixels(), view), (view, longitude, latitude)
    card.press("Map")
    flat = card.pixels()
    for longitude, _ in AXES[:4]:
        assert reads_as_f(np.roll(flat, -longitude * flat.shape[1] // 360, axis=1), "map"), longitude


@pytest.mark.parametrize("rank", [1, 7])
def test_a_click_and_the_readout_name_the_node_under_the_pointer(lab, rank):
    card = lab.show(f"w = sphereviz.show(so3.icosphere({rank}).points[:, 1]); w")
    sphere = so3.icosphere(rank)
    for view, label in VIEWS.items():
        card.press(label)
        card.click(0, 0.6, 0.3)
        node, height, width = lab.value("w.picked"), *card.pixels().shape[:2]
        aimed = direction_at(view, (0.6 - 0.5) * width / height, 0.5 - 0.3)
        slack = 0.015  # two pixels
        nearest = so3.geodesic_distance(sphere.points[sphere.nearest(aimed)], aimed)
        assert so3.geodesic_distance(sphere.points[node], aimed) <= nearest + slack, view
        card.hover(0, 0.6, 0.3)
        value, named = card.text("tooltip").replace("−", "-").split(" node ")
        assert int(named) == node
        assert float(value) == pytest.approx(sphere.points[node, 1], abs=1e-4)


def test_each_pixel_has_the_exact_colour_of_the_nearest_nodes_label(exported):
    labels = np.random.default_rng(0).integers(14, size=len(so3.icosphere(4)))
    field = sphereviz.Labels(labels, so3.INDOOR_CLASSES)
    card = exported(sphereviz.show(field, view="map", height=300))
    address = card.canvas().evaluate("canvas => canvas.toDataURL()")  # a screenshot has rounded corners
    drawn = np.asarray(Image.open(io.BytesIO(base64.b64decode(address.split(",")[1]))).convert("RGB"))
    assert set(map(tuple, drawn.reshape(-1, 3))) <= set(map(tuple, field.palette.astype(int)))
    assert (drawn == field.palette[so3.to_equirect(labels, 300)]).all(axis=-1).mean() > 0.995
    assert card.text("key").split() == list(so3.INDOOR_CLASSES)


def test_a_dot_at_p_is_drawn_at_r_p(lab):
    """Turned by the library, turned by the browser, and as a marker."""
    card = lab.show(PATTERNS + "w = DotExplorer(yaw=40, pitch=-25, roll=70); w")
    turned = lab.value("w.rotation.apply(DOT).tolist()")
    for view, label in VIEWS.items():
        card.press(label)
        for panel in ("library", "browser", "marker"):
            assert centre_of(card.pixels(panel)) == pytest.approx(position_of(view, turned), abs=0.015), panel
    card.press("Globe")
    unturned = position_of("globe", lab.value("DOT.tolist()"))
    assert centre_of(card.pixels("turned back")) == pytest.approx(unturned, abs=0.015)


def test_a_drag_is_drawn_at_once_builds_no_queue_and_ends_on_the_right_frame(lab, tmp_path):
    hold = tmp_path / "hold"
    card = lab.show(PATTERNS + f"w = DotExplorer({str(hold)!r}); w")
    before = card.pixels("browser")
    hold.touch()  # Python now hangs in its next draw
    card.hover("browser", 0.5, 0.5)
    lab.page.mouse.down()
    box = card.canvas("browser").bounding_box()
    lab.page.mouse.move(box["x"] + 0.7 * box["width"], box["y"] + 0.4 * box["height"], steps=25)
    lab.page.mouse.up()
    lab.page.mouse.move(0, 0)
    during = card.pixels("browser")
    assert np.hypot(*np.subtract(centre_of(during), centre_of(before))) > 0.1
    hold.unlink()
    card.settle()
    assert lab.value("w.drawn") == 3  # the first frame, the one that hung, and the newest
    turned = position_of("globe", lab.value("w.rotation.apply(DOT).tolist()"))
    assert centre_of(during) == pytest.approx(turned, abs=0.015)
    assert centre_of(card.pixels("library")) == pytest.approx(turned, abs=0.015)


def test_an_error_shows_in_the_widget_until_the_next_good_frame(lab):
    card = lab.show(PATTERNS + "w = DotExplorer(); w")
    card.slide("Roll", 13)
    assert card.text("error") == f"ValueError: {MARKUP}"
    assert lab.value("w.roll") == 0
    card.slide("Roll", 14)
    assert (card.text("error"), lab.value("w.roll")) == ("", 14)


def test_linked_cameras_move_together_and_reach_python(lab):
    code = "a = sphereviz.show(letters(), height=150); b = sphereviz.show(letters(), height=150, link=a)"
    first = lab.show(f"{PATTERNS}{code}; display(a, b)")
    second = Card(lab.cards.nth(1))
    before = second.pixels()
    first.drag(0, (0.5, 0.5), (0.6, 0.5))
    assert (is_red(second.settle().pixels()) != is_red(before)).mean() > 0.01
    assert lab.value("b.camera") == lab.value("a.camera")
    assert lab.value("a.camera[0]") < -15


def test_forty_views_all_draw_and_a_rerun_frees_them(lab):
    count = "len(__import__('ipywidgets').widgets.widget._instances)"
    lab.page.wait_for_timeout(1500)  # for the views of earlier tests to be freed
    before = lab.value(count)
    lab.run(
        "for i in range(40): display(sphereviz.show(np.tile(np.uint8([6 * i, 90, 0]), (42, 1)), height=50))"
    )
    lab.page.get_by_role("button", name="Show more outputs").click()  # Jupyter stops at 50
    Card(lab.cards.nth(39))
    middle = "c => c.getContext('2d').getImageData(c.width / 2, c.height / 2, 1, 1).data.join()"
    drawn = lab.cards.locator("canvas").evaluate_all(f"canvases => canvases.map({middle})")
    assert drawn == [f"{6 * i},90,0,255" for i in range(40)]
    lab.run("pass")
    lab.wait_until(f"{count} <= {before}")


def test_a_view_that_was_freed_comes_back_when_displayed_again(lab):
    lab.show(PATTERNS + "w = DotExplorer(); w")
    lab.clear()
    lab.wait_until("w.comm is None")
    card = lab.show("w.yaw = 30; w")
    card.slide("Pitch", 10)
    turned = so3.yaw_pitch_roll(30, 10).apply(lab.value("DOT.tolist()"))
    assert centre_of(card.pixels("library")) == pytest.approx(position_of("globe", turned), abs=0.015)


def test_a_reloaded_page_gets_the_arrays_that_were_sent_only_once(lab):
    card = lab.show(PATTERNS + "w = DotExplorer(); w")
    card.slide("Yaw", 30)
    before = card.pixels("browser")
    lab.command("docmanager:save")
    lab.page.reload()
    lab.wait_for_kernel()
    assert (Card(lab.cards.first).pixels("browser") == before).all()


def test_markup_stays_text_live_and_exported(lab, exported):
    code = f"sphereviz.show({{{MARKUP!r}: np.zeros(12, int)}}, title={MARKUP!r}, classes=[{MARKUP!r}])"
    for card in (lab.show(code), exported(eval(code))):
        card.hover(0, 0.5, 0.5)
        for part in ("title", "panel-title", "key", "tooltip"):
            assert card.text(part).startswith(MARKUP), part
        assert card.root.locator("img, script").count() == 0
        assert card.page.evaluate("window.injected") is None


def test_the_card_follows_the_theme(lab, exported):
    def paper_and_ink(card):
        colours = card.root.evaluate("e => ['backgroundColor', 'color'].map(c => getComputedStyle(e)[c])")
        return [int(colour[4:].split(",")[0]) for colour in colours]

    card = lab.show("sphereviz.show(np.zeros(12))")
    light = paper_and_ink(card)
    lab.theme(dark=True)
    dark = paper_and_ink(card)
    lab.theme(dark=False)
    assert light[0] > 200 > 60 > light[1] and dark[0] < 60 < 200 < dark[1]
    assert paper_and_ink(exported(sphereviz.show(np.zeros(12)), dark=True)) == dark


def test_edges_and_arrows_are_drawn_where_they_belong(exported):
    points = so3.icosphere(2).points
    white = np.ones((42, 3))
    fields = {"mesh": Globe(sphereviz.Colours(white), edges="mesh"), "plain": white}
    card = exported(sphereviz.show({**fields, "wind": np.cross([0, 0, 1], points)}, view="map"))
    mesh, plain, wind = (card.pixels(name)[8:-8, 8:-8] for name in ("mesh", "plain", "wind"))
    assert plain.min() == 255 and 0.02 < (mesh.max(axis=-1) < 220).mean() < 0.2
    shafts = wind.min(axis=-1) > 200  # the wind blows east, so white runs along rows
    assert (shafts[:, 4:] & shafts[:, :-4]).sum() > 3 * (shafts[4:] & shafts[:-4]).sum() > 0


def test_a_saved_notebook_holds_one_picture_and_no_widget_state(lab):
    lab.show("sphereviz.show(np.random.default_rng(0).random((40962, 3)))")
    saved = lab.page.evaluate(
        """async () => {
            const { context } = jupyterapp.shell.currentWidget;
            await context.save();
            return JSON.stringify((await jupyterapp.serviceManager.contents.get(context.path)).content);
        }"""
    )
    assert "widget-view" in saved and "widget-state" not in saved and saved.count("base64,") == 1
    assert len(saved) < 150_000  # of noise, which hardly compresses


def test_classes_as_a_mapping_as_numpy_names_and_beside_a_colour_map():
    def field(**options):
        return sphereviz.show(np.arange(42) % 3, **options).frame.rows[0][0].field

    assert field(classes={0: "sea"}).names == ("sea", "", "")
    assert field(classes=np.array(["a", "b", "c"])).names == ("a", "b", "c")
    coloured = field(classes=["a", "b", "c"], cmap="tab10")
    assert coloured.names == ("a", "b", "c") and coloured.palette[1].tolist() == [255, 127, 14]
    with pytest.raises(ValueError, match="ids, from 0, to names"):
        field(classes={"sea": 0})


def test_small_vectors_are_never_taken_for_colours_and_features_get_their_components():
    points = so3.icosphere(2).points
    assert sphereviz.show(1e-5 * np.cross(points, [0, 0, 1])).frame.rows[0][0].marks
    with pytest.raises(ValueError, match=r"sphereviz\.vectors"):
        sphereviz.show(1e-5 * points)
    assert "of 9 channels" in sphereviz.show(np.tile(points, 3)).frame.rows[0][0].caption


@pytest.mark.browser
def test_close_values_read_apart_and_class_0_is_not_no_data_in_the_dark(exported):
    north = so3.icosphere(2).points[:, 2] > 0
    fields = {"kelvin": np.where(north, 288.01, 287.99), "labels": np.where(north, 0, 255)}
    card = exported(sphereviz.show(fields, view="map", classes=["sea"]), dark=True)
    for y, text in (0.2, "288.01"), (0.8, "287.99"):
        card.hover("kelvin", 0.5, y)
        assert text in card.settle().text("tooltip")
    pixels = card.pixels("labels")
    assert (pixels[-20, 50] - pixels[20, 50]).min() > 35
