"""A notebook that is saved, reloaded, and opened again with no kernel."""

import base64
import io
import sys

import numpy as np
import pytest
from PIL import Image

from tests.viewer.browser import Card, serving

pytestmark = pytest.mark.browser
SAVED = """() => jupyterapp.shell.currentWidget.content.widgets
    .flatMap((cell) => cell.model.outputs?.toJSON() ?? [])
    .map((output) => String(output.data?.["text/html"]).match(/sv-saved.*?base64,([^"]+)/)?.[1])
    .find(Boolean)"""


def saved_picture(lab, unlike=None):
    lab.page.wait_for_function(f"old => ![old, undefined].includes(({SAVED})())", arg=unlike)
    return lab.page.evaluate(SAVED)


def pixels(picture):
    return np.asarray(
        Image.open(io.BytesIO(base64.b64decode(picture))).convert("L").resize((200, 100)), float
    )


def test_a_lesson_opens_clean_and_comes_back_live_or_as_its_last_picture(browser, tmp_path):
    command = [sys.executable, "-m", "sphereviz", "lab", "my lab"]
    with serving(browser, command, tmp_path, "", viewport={"width": 1280, "height": 720}) as lab:
        page = lab.page
        page.get_by_text("01_pictures.ipynb").wait_for()
        assert not [
            name for name in page.locator(".jp-DirListing-itemText").all_inner_texts() if ".py" in name
        ]
        page.locator(".jp-CodeCell .jp-InputPrompt").first.click()
        page.keyboard.press("Shift+Enter")
        card = Card(lab.cards.first)
        box = card.root.bounding_box()
        assert (
            box["y"] >= 0 and box["y"] + box["height"] < 720 and not page.locator(".Toastify__toast").count()
        )

        level = saved_picture(lab)
        lab.do("demo.finish()")
        card.press("Upside down")
        while abs(pixels(turned := saved_picture(lab, level)) - pixels(level)).mean() < 2:
            level = turned  # the curve was still growing
        assert not page.locator(".sv-saved").is_visible()

        lab.command("docmanager:save")
        page.reload()
        lab.wait_for_kernel()
        card = Card(lab.cards.first)
        card.press("Level")
        assert lab.value("demo.roll") == 0 and not page.locator(".sv-saved").is_visible()

        lab.command("docmanager:save")
        page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
        page.reload()
        page.get_by_text("A saved picture. Run this cell").scroll_into_view_if_needed()
        assert page.locator(".sv-saved img").is_visible()
        page.get_by_text("model not found").wait_for(state="attached")
        assert not page.get_by_text("model not found").is_visible()
