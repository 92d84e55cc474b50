"""The lessons as pages: Markdown for their headings and code, and HTML for all else."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, Self

import jupytext
import nbformat
from nbformat import NotebookNode

from sphereviz import course, slides, typeset

BRANCH = "gh-pages"
"""Where the workflow puts the site. Colab opens notebooks only from a repository."""
_HEADING = re.compile(r"^(#+ .*)$", re.MULTILINE)
_ON_A_PAGE = {
    r"Click the cell below and\s+press Shift\+Enter, then drag any globe": "Drag any globe below",
    r"and they run again each time you turn it": "however you turn it",
    r"before you run\. Click your answer.*?on your machine\.": "first. Click your answer to see the result.",
    r" \(open this after you have run the cells above\)": "",
    r" Go on, and see\.": "",
    r"\]\((\w+)\.(?:ipynb|md)\)": r"](\1.html)",
}


class Repository(NamedTuple):
    owner: str
    name: str

    @classmethod
    def at(cls, address: str) -> Self:
        found = re.fullmatch(
            r"(?:https://|git@)github\.com[/:]([\w.-]+)/([\w.-]+?)(?:\.git)?/?", address.strip()
        )
        if not found:
            raise ValueError(f"Colab needs an address like https://github.com/OWNER/NAME, not {address!r}")
        return cls(*found.groups())

    @property
    def install(self) -> str:
        return f'%pip install --quiet "so3uformer[lab] @ git+https://github.com/{self.owner}/{self.name}"'

    def colab(self, path: str) -> str:
        return f"https://colab.research.google.com/github/{self.owner}/{self.name}/blob/{BRANCH}/{path}"


def write_course(
    ran: Mapping[Path, NotebookNode], source: Path, site: Path, repository: Repository | None = None
) -> None:
    """Pages for Sphinx go into `source`; notebooks and slides go straight into `site`."""
    for folder in source, site:
        (folder / "notebooks").mkdir(parents=True, exist_ok=True)
    rows = []
    for script, notebook in ran.items():
        _write_students_copy(script, site / "notebooks", repository)
        parts = list(_parts(notebook, script.name[:2]))
        parts.insert(2, _ways_to_run(script.stem, repository))
        (source / "notebooks" / f"{script.stem}.md").write_text("\n\n".join(parts), encoding="utf-8")
        title, question = notebook.cells[0].source.splitlines()[0], notebook.cells[0].source.split("**")[1]
        rows.append(f"| [{title[2:]}](notebooks/{script.stem}.md) | {' '.join(question.split())} |")
    glossary = (course.NOTEBOOKS / course.GLOSSARY).read_text(encoding="utf-8")
    (source / "notebooks" / course.GLOSSARY).write_text("\n\n".join(_prose(glossary)), encoding="utf-8")

    by_number, decks = {int(script.name[:2]): notebook for script, notebook in ran.items()}, []
    for name, (_, plan) in slides.DECKS.items():
        if plan.keys() <= by_number.keys():
            slides.write_deck(site / f"slides-{name}.html", name, by_number, "notebooks")
            decks.append(f'<a href="slides-{name}.html">the {name}</a>')
    index = Path(__file__).with_name("index.md").read_text(encoding="utf-8")
    index = index.replace("LESSONS", "\n".join(rows)).replace("DECKS", " and ".join(decks))
    (source / "index.md").write_text(index, encoding="utf-8")


def _write_students_copy(script: Path, folder: Path, repository: Repository | None) -> None:
    notebook = jupytext.reads(course.blank(script.read_text(encoding="utf-8")), "py:percent")
    del notebook.metadata["jupytext"]  # it has no .py beside it
    if repository:
        notebook.cells.insert(1, nbformat.v4.new_code_cell(repository.install))
    nbformat.write(notebook, folder / f"{script.stem}.ipynb")


def _ways_to_run(stem: str, repository: Repository | None) -> str:
    links = [f'<a href="{stem}.ipynb" download>Download the notebook</a>']
    if repository:
        links.append(f'<a href="{repository.colab(f"notebooks/{stem}.ipynb")}">Open in Colab</a>')
    if live := {"00": "demo", "14": "digits"}.get(stem[:2]):
        links.append(f'<a href="../live/{live}.html">Run the models in this browser</a>')
    ways = _raw(f'<p class="ways">{"".join(links)}</p>')
    return f"{ways}\n\n{_code(repository.install, 'text')}" if repository else ways


def _parts(notebook: NotebookNode, pages: str) -> Iterator[str]:
    for cell in notebook.cells:
        tags = cell.metadata.get("tags", ())
        if cell.cell_type == "markdown":
            yield from _prose(cell.source)
        elif "claims" not in tags:
            outputs = _raw("".join(typeset.output(result, pages) for result in cell.outputs))
            if "exercise" in tags:
                yield _code(course.blank(cell.source))
                yield _raw("<details><summary>Solution</summary>")
                yield from (_code(cell.source), outputs, _raw("</details>"))
            else:
                yield from (_code(cell.source), outputs)


def _prose(source: str) -> Iterator[str]:
    for pattern, replacement in _ON_A_PAGE.items():
        source = re.sub(pattern, replacement, source, flags=re.DOTALL)
    # A comment in a fenced block of code is no heading.
    source = re.sub(r"```.*?```", lambda code: code[0].replace("\n#", "\n\0#"), source, flags=re.DOTALL)
    for part in _HEADING.split(source):
        if _HEADING.fullmatch(part):
            yield part
        elif part.strip():
            markup = typeset.prose(part.replace("\0", ""))
            yield _raw(markup.replace("<table>", '<table class="docutils">'))


def _raw(markup: str) -> str:
    return f"``````{{raw}} html\n\n{markup}\n``````" if markup else ""


def _code(source: str, language: str = "python") -> str:
    return f"````{language}\n{source}\n````"
