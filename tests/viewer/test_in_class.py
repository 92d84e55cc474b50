"""The shared machinery under a lecturer's hands: real drags, real keys, and a kernel that goes away."""

import pytest

from tests.viewer.browser import jupyter_lab

pytestmark = pytest.mark.browser
DEMO = "from tests.viewer.patterns import *\nw = sphereviz.rotation(models=small_model()); w"


def test_a_slider_keeps_the_pointer_when_a_label_beside_it_changes(lab):
    card = lab.show("w = sphereviz.gauge(pooled=1); w")
    box = card.root.get_by_role("slider", name="Pooled rotations").bounding_box()
    lab.page.mouse.move(box["x"] + 6, middle := box["y"] + box["height"] / 2)
    lab.page.mouse.down()
    for part in 0.3, 0.6, 1:
        lab.page.mouse.move(box["x"] + part * box["width"], middle, steps=2)
        card.settle()
    lab.page.mouse.up()
    assert lab.value("w.pooled") == int(card.root.get_by_role("slider", name="Pooled").get_attribute("max"))


def test_arrow_keys_move_the_slider_and_an_angle_can_be_typed(lab):
    card = lab.show(DEMO)
    card.root.get_by_role("slider", name="Roll").click()
    start = card.settle() and lab.value("w.roll")
    for key in "ArrowRight", "ArrowUp", "ArrowUp", "ArrowLeft", "ArrowRight":
        lab.page.keyboard.press(key)
    assert card.settle() and lab.value("w.roll") == pytest.approx(start + 3)
    for text, pitch in ("-37,5", -37.5), ("nonsense", -37.5), ("500°", 90):
        card.root.get_by_label("Pitch, typed").click()
        lab.page.keyboard.press("Control+a")
        lab.page.keyboard.type(text + "\n")
        assert card.settle() and lab.value("w.pitch") == pytest.approx(pitch)
    assert lab.page.locator(".jp-Cell").count() == 1


def test_long_work_shows_and_does_not_blame_the_kernel(lab):
    card = lab.show(DEMO)
    lab.do("import time; draw = w.finish().draw; w.draw = lambda: time.sleep(2) or draw()")
    card.root.get_by_role("slider", name="Roll").fill("20")
    card.root.get_by_text("Working…").wait_for()
    assert not card.settle().text("status")


def test_after_a_restart_the_picture_says_so_and_does_not_turn(browser, tmp_path):
    with jupyter_lab(browser, tmp_path) as lab:
        card = lab.show("sphereviz.equivariance(lambda x: x, roll=0, rank=3)")
        lab.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        card.root.get_by_text("This picture is not live").wait_for()
        before = card.root.get_by_label("Roll, typed").input_value()
        for _ in range(2):
            card.root.get_by_role("button", name="Upside down").click()
            lab.page.wait_for_timeout(900)
        assert card.root.get_by_label("Roll, typed").input_value() == before == "0°"
