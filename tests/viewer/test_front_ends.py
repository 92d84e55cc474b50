"""The demo in other front ends than JupyterLab in Chromium."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.viewer.browser import SETTINGS, Card, jupyter_server, serving, write_notebook
from tests.viewer.patterns import changed

pytestmark = pytest.mark.browser
FIREFOX = shutil.which("firefox") or shutil.which("firefox-esr")
DEMO = "import sphereviz; sphereviz.rotation(models='baseline')"


def check_demo(card):
    picture, labels = card.pixels(0), card.pixels(2)
    assert picture.std() > 20
    card.drag(0, (0.5, 0.2), (0.5, 0.8))
    assert changed(picture, card.pixels(0)) > 0.1 and changed(labels, card.pixels(2)) > 0.1
    assert "From level to a tilt" in card.text("message") and not card.page.locator(".sv-saved").is_visible()


def test_notebook_7(browser, tmp_path):
    write_notebook(tmp_path)
    with serving(
        browser, [sys.executable, "-m", "notebook", "--allow-root"], tmp_path, "notebooks/test.ipynb"
    ) as lab:
        check_demo(lab.show(DEMO))


def test_voila(browser, tmp_path):
    write_notebook(tmp_path, DEMO)
    command = [sys.executable, "-m", "jupyterlab", "--allow-root"]
    with serving(browser, command, tmp_path, "voila/render/test.ipynb", wait=False) as lab:
        check_demo(Card(lab.page.locator(".sv-card")))


@pytest.mark.skipif(not (FIREFOX and shutil.which("xvfb-run")), reason="needs Firefox and Xvfb")
def test_firefox(tmp_path):
    """Playwright drives only its own build of Firefox, so Puppeteer does. Its WebGL needs a display."""
    write_notebook(tmp_path, DEMO)
    with jupyter_server([sys.executable, "-m", "jupyterlab", "--allow-root"], tmp_path, SETTINGS) as (
        address,
        token,
    ):
        script, page = (
            Path(__file__).parent.parent / "web/firefox.js",
            f"{address}lab/tree/test.ipynb?token={token}",
        )
        done = subprocess.run(
            ["xvfb-run", "-a", "node", script, FIREFOX, page, tmp_path],
            capture_output=True,
            text=True,
            check=False,
        )
    assert done.returncode == 0 and "From level to a tilt" in done.stdout, done.stdout + done.stderr
    before, after = (
        np.asarray(Image.open(tmp_path / f"{n}.png").convert("RGB"), int) for n in ("before", "after")
    )
    assert before.std() > 20 and changed(before, after) > 0.1
