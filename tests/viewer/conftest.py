"""One JupyterLab, one kernel and one Chromium for all the browser tests."""

import os
import shutil

import pytest

from tests.viewer.browser import Card, Lab, chromium, jupyter_lab, offline_page


@pytest.fixture(scope="session")
def browser():
    if not (shutil.which("chromium") or os.environ.get("CI")):
        pytest.skip("needs chromium on the PATH")
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def running_lab(browser, tmp_path_factory):
    with jupyter_lab(browser, tmp_path_factory.mktemp("lab")) as lab:
        yield lab


@pytest.fixture
def lab(running_lab) -> Lab:
    """A notebook with `np`, `so3` and `sphereviz` imported. Its outputs are cleared after each test."""
    yield running_lab
    running_lab.clear()


@pytest.fixture
def exported(browser, tmp_path):
    """Exports an explorer (or takes an exported file) and opens it with the network blocked."""
    pages = []

    def open_page(explorer, dark=False) -> Card:
        path = explorer.export(tmp_path / f"{len(pages)}.html") if hasattr(explorer, "export") else explorer
        pages.append(offline_page(browser, path, dark))
        return pages[-1][0]

    yield open_page
    for card, faults in pages:
        card.page.context.close()
        assert not faults
