"""The demo and the lecture of the teaching guide, as slide decks that are cut from the lessons."""

import html
import re
import shutil
import string
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from nbformat import NotebookNode

from so3uformer.atomic import write_whole

from . import assets, lessons
from .typeset import output, prose

Plan = Mapping[int, Sequence[str]]
_END = "What to remember"
DECKS: dict[str, tuple[str, Plan]] = {
    "demo": ("Tilt the camera", {0: ("", "What you are looking at", "A shortcut", _END)}),
    "lecture": (
        "Rotation equivariance on the sphere",
        {
            0: ("", "What you are looking at", "A shortcut"),
            1: ("The icosphere", "Adding up a field"),
            2: ("Invariance and equivariance", "The rotations that lose nothing", _END),
            3: ("Carrying a vector", "Is any gauge smooth everywhere?", _END),
            4: ("A filter in polar coordinates", "Which modes survive", _END),
            7: ("The baseline takes it", "The paper's cure", "A cure that keeps gravity", "The verdict"),
            15: ("The three ways", "The upright model", "The evidence", _END),
        },
    ),
}
"""A title, and for each lesson the headings of its sections that are shown. "" is its opening."""
_FOLD = re.compile(r"<details><summary><b>Why.*?</summary>(.*)</details>", re.DOTALL)
_OURS = ".sphereviz-slides"


def write_decks(folder: Path, names: Sequence[str]) -> list[Path]:
    """Runs the lessons that the decks need, and writes FOLDER/NAME.html beside a folder of explorers."""
    pages = folder / "explorers"
    if folder.is_dir() and any(folder.iterdir()) and not (folder / _OURS).exists():
        raise FileExistsError(f"{folder} holds other files; name a new or an empty folder")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _OURS).touch()
    ran = {}
    for number in sorted({number for name in names for number in DECKS[name][1]}):
        print(f"Running lesson {number}", flush=True)
        shutil.rmtree(place := pages / f"{number:02}", ignore_errors=True)
        ran[number] = lessons.run(lessons.scripts()[number], place)
    return [write_deck(folder / f"{name}.html", name, ran, "explorers") for name in names]


def write_deck(path: Path, name: str, ran: Mapping[int, NotebookNode], pages: str) -> Path:
    """`ran` has the lessons from `lessons.run`, and the pages of lesson 3 are in `pages`/03."""
    title, plan = DECKS[name]
    slides = [f"<h1>{title}</h1><p>SO3UFormer Lab</p><p><small>→ and ← turn the slides.</small></p>"]
    for number, sections in plan.items():
        slides += _slides(ran[number], sections, f"{pages}/{number:02}")
    page = string.Template((assets.WEB / "deck.html").read_text(encoding="utf-8")).substitute(
        title=html.escape(title),
        style=assets.built("deck.css"),
        script=assets.built("deck.js"),
        slides="\n".join(f"<section>{slide}</section>" for slide in slides),
    )
    write_whole(path, page.encode())
    return path


def _slides(notebook: NotebookNode, sections: Sequence[str], pages: str) -> Iterator[str]:
    title, question, *_ = notebook.cells[0].source.split("\n\n")
    yield prose(f"{title}\n\n{question.split('**')[1]}")
    shown = [(heading, part) for heading, part in _parts(notebook, pages) if heading in sections]
    if missing := set(sections) - {heading for heading, _ in shown}:
        raise ValueError(f"{title[2:]} has nothing to show under {min(missing)!r}")
    for heading, part in shown:
        yield part if "<iframe" in part else f"<h2>{html.escape(heading)}</h2>{part}"


def _parts(notebook: NotebookNode, pages: str) -> Iterator[tuple[str, str]]:
    """What suits a slide, each with its section: questions, outputs, answers, equations, tables and lists."""
    heading = ""
    for cell in notebook.cells[1:]:
        if cell.cell_type == "code":
            shown = [
                output(result, pages)
                for result in cell.outputs
                if cell not in lessons.tagged(notebook, "exercise")
            ]
            views = [one for one in shown if "<iframe" in one]
            yield from ((heading, one) for one in (views or ["".join(shown)]) if one)
        elif why := _FOLD.fullmatch(cell.source):
            yield heading, prose(why[1])
        else:
            before = ""
            for block in cell.source.split("\n\n"):
                if block.startswith("#"):
                    heading, block = block.lstrip("# "), ""
                elif block.startswith((">", "- ")) and heading:
                    yield heading, prose(block)
                elif block.startswith(("$$", "|", "1. ")):
                    yield heading, prose(f"{before}\n\n{block}")
                before = "" if block.startswith(("$$", "|")) else block
