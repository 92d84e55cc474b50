"""Every explorer fits a laptop's pane, fills a projector, and reads on a phone."""

from typing import get_args

import numpy as np
import pytest

import sphereviz
from sphereviz.cli import Widget
from tests.viewer.browser import VIEWPORT, offline_page

pytestmark = pytest.mark.browser
CALLS = {name: f"{name}()" for name in get_args(Widget)} | {
    "training": "training(train_briefly(small_model(), id))",
    "photograph": "rotation('hotel_room', roll=40)",
    "transport": "gauge(page='transport')",
    "resampling": "scales(page='resampling')",
    "features": "scales(page='features')",
}
CLIPPED = """card => [...card.querySelectorAll(".sv-panel-title, .sv-caption, .sv-control, button, table")]
    .filter((node) => node.scrollWidth > node.clientWidth + 1
        || node.getBoundingClientRect().right > card.getBoundingClientRect().right)
    .map((node) => node.innerText)"""
OVERLAPS = """card => {
    const texts = [...card.querySelectorAll("svg text")]
        .map((node) => [node.textContent, node.getBoundingClientRect()]);
    const meet = (a, b) => a.left < b.right - 1 && b.left < a.right - 1
        && a.top < b.bottom - 3 && b.top < a.bottom - 3;
    return texts.flatMap(([text, a], i) =>
        texts.slice(i + 1).filter(([, b]) => meet(a, b)).map(([other]) => [text, other]));
}"""


@pytest.fixture
def laptop(lab):
    lab.page.set_viewport_size({"width": 1280, "height": 720})
    yield lab
    lab.page.set_viewport_size(VIEWPORT)


@pytest.mark.parametrize("name", CALLS)
def test_an_explorer_fits_the_pane_in_every_view_and_reads_on_a_phone(laptop, name):
    card = laptop.show(f"from tests.viewer.patterns import *\nw = sphereviz.{CALLS[name]}; w")
    pane = laptop.page.locator(".jp-WindowedPanel-outer").bounding_box()
    box = card.root.bounding_box()
    assert pane["y"] <= box["y"] and box["y"] + box["height"] <= pane["y"] + pane["height"]
    for view in "map", "inside", "globe":
        laptop.do(f"w.view = {view!r}")
        assert card.settle().root.bounding_box()["height"] <= pane["height"]
        assert card.canvas().bounding_box()["height"] >= 45
    card.root.evaluate("card => { card.style.width = '366px' }")
    assert not card.settle().root.evaluate(CLIPPED) and not card.root.evaluate(OVERLAPS)


def test_full_screen_magnifies_and_a_click_still_finds_its_node(browser, tmp_path):
    page = sphereviz.show({"node": np.arange(42), "twice": 2 * np.arange(42)}, height=200).export(
        tmp_path / "a.html"
    )
    card, faults = offline_page(browser, page, viewport={"width": 1920, "height": 1080})
    small, text = (
        part.bounding_box()["height"] for part in (card.canvas(), card.root.locator(".sv-panel-title").first)
    )

    def point():
        box = card.canvas().bounding_box()
        card.hover(0, 0.5 - 0.25 * box["height"] / box["width"], 0.6)

    point()
    node = card.text("tooltip")
    card.press("Full screen")
    card.page.wait_for_function("document.fullscreenElement")
    box = card.settle().root.bounding_box()
    assert box["y"] >= 0 and box["y"] + box["height"] <= 1080 and box["width"] == pytest.approx(1920, abs=2)
    assert card.canvas().bounding_box()["height"] > 2 * small
    assert card.root.locator(".sv-panel-title").first.bounding_box()["height"] > 1.6 * text
    point()
    assert "node" in node and card.text("tooltip") == node and not faults
    card.page.context.close()
