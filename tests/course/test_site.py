"""The static site's lesson pages. The viewer's tests cover the exported explorers."""

import re

import pytest

from scripts.build_site import EXPLORERS, write_lessons
from sphereviz import course


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    write_lessons(out := tmp_path_factory.mktemp("site"))
    return {path.name: path.read_text(encoding="utf-8") for path in out.iterdir()}


def test_every_link_stays_inside_the_site(pages):
    lessons = {f"{script.stem}.html" for script in course.NOTEBOOKS.glob("[0-9]*.py")}
    targets = {
        link for page in pages.values() for link in re.findall(r'(?:href|src)="(?!data:)([^"]*)"', page)
    }
    assert set(pages) == lessons | {"index.html"}
    assert targets == set(pages) | {f"explorers/{name}.html" for name in EXPLORERS}
    assert not any("<script" in page for page in pages.values())


def test_the_mathematics_is_typeset(pages):
    assert pages["04_gauge_pooling.html"].count('display="block"') >= 5
    for name, page in pages.items():
        prose = re.sub(r"<(pre|code|style)\b.*?</\1>", "", page, flags=re.DOTALL)
        assert not re.findall(r".{20}(?:\$|\\[a-zA-Z]).{20}", prose), name


def test_solutions_are_folded_away(pages):
    for page in pages.values():
        assert "SOLUTION" not in re.sub(r"<details>.*?</details>", "", page, flags=re.DOTALL)
    assert pages["01_pictures.html"].count("<details>") == 3
