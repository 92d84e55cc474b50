"""The site, built with one lesson that is run and the stored outputs of the others."""

import re
from urllib.parse import unquote

import nbformat
import pytest

from scripts.site.course import Repository, write_course
from scripts.site.manual import build_pages, write_manual
from sphereviz import lessons, slides
from tests.viewer.browser import Card, visiting

pytestmark = pytest.mark.browser
RUN = 3
PHONE = {"width": 390, "height": 800}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    source, site = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("site")
    ran = {script: nbformat.read(script.with_suffix(".ipynb"), 4) for script in lessons.scripts()}
    ran[lessons.scripts()[RUN]] = lessons.run(lessons.scripts()[RUN], site / f"notebooks/{RUN:02}")
    write_manual(source)
    write_course(ran, source, site, Repository.at("https://github.com/owner/lab.git"))
    build_pages(source, site)
    return site


def test_every_link_holds_and_nothing_comes_from_elsewhere(site):
    for page in site.rglob("*.html"):
        text = page.read_text(encoding="utf-8")
        assert not re.findall(r'<(?:script|link|img|iframe)[^>]*(?:src|href)="(?:https?:)?//', text), page
        for link in re.findall(r'<(?:a|img|iframe) [^>]*(?:href|src)="(?!data:|https:)([^"#?]+)', text):
            assert "live/" in link or (page.parent / unquote(link)).exists(), (page.name, link)


def test_lessons_are_typeset_for_a_reader_with_no_jupyter(site):
    for page in (site / "notebooks").glob("*.html"):
        text = page.read_text(encoding="utf-8")
        prose = re.sub(r"<(pre|code|style|script)\b.*?</\1>", "", text, flags=re.DOTALL)
        assert not re.findall(r".{20}(?:\$|\\[a-zA-Z]|Shift\+Enter|cells? (?:above|below)).{20}", prose), (
            page.name
        )
        assert set(re.findall('mathvariant="(.*?)"', prose)) <= {"normal"}  # Chromium ignores any other
        assert "SOLUTION" not in re.sub(r"<details>.*?</details>", "", text, flags=re.DOTALL)


def test_colab_opens_a_students_copy_that_installs_the_lab(site):
    link = "https://colab.research.google.com/github/owner/lab/blob/gh-pages/notebooks/03_gauges.ipynb"
    assert link in (site / "notebooks/03_gauges.html").read_text(encoding="utf-8")
    cells = nbformat.read(site / "notebooks/03_gauges.ipynb", 4).cells
    assert "git+https://github.com/owner/lab" in cells[1].source
    assert not any("SOLUTION" in cell.source for cell in cells)
    with pytest.raises(ValueError, match="address like"):
        Repository.at('https://github.com/a/b"><script>')


def test_a_lesson_works_from_a_disk_on_a_phone_in_the_dark(browser, site):
    address = f"{site.as_uri()}/"
    with visiting(browser, address, "notebooks/03_gauges.html", viewport=PHONE, color_scheme="dark") as page:
        result = page.locator(".output", has_text="comes back turned by 90°")
        assert result.is_hidden()
        page.get_by_text("No, it points backwards").click()
        result.wait_for()

        view = page.locator("iframe[title*=auge], iframe[title*=arry]").first
        view.scroll_into_view_if_needed()
        card = Card(view.content_frame.locator(".sv-card"))
        assert card.root.get_by_role("slider", name="Walk", exact=True).is_enabled()
        assert view.content_frame.locator("html").get_attribute("theme") == "dark"

        for path in sorted([*site.glob("notebooks/*.html"), *site.glob("docs/*.html"), site / "index.html"]):
            page.goto(path.as_uri(), wait_until="domcontentloaded")
            assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], path.name


def test_search_finds_a_lesson_and_a_name(browser, site):
    with visiting(browser, f"{site.as_uri()}/", "search.html?q=icosphere") as page:
        for name in "so3uformer.icosphere", "Pictures":
            page.locator("#search-results a", has_text=name).first.wait_for()


def test_every_slide_fits_its_screen(browser, site):
    for name in slides.DECKS:
        with visiting(browser, f"{site.as_uri()}/", f"slides-{name}.html") as page:
            count = page.locator("main > section").count()
            for number in range(2, count + 1):
                page.keyboard.press("ArrowRight")
                page.get_by_text(f"{number} / {count}", exact=True).wait_for()
                slide = page.locator("main > section:visible")
                assert slide.evaluate("one => one.scrollHeight <= one.clientHeight + 1"), (name, number)
