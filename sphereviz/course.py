"""The course's notebooks: the user's own copy of them, and JupyterLab opened on it."""

import os
import re
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from so3uformer.atomic import write_whole

_PACKAGE = Path(__file__).parent

# A wheel holds notebooks/ inside the package; a checkout holds it beside the package.
NOTEBOOKS = _PACKAGE / "notebooks" if (_PACKAGE / "notebooks").is_dir() else _PACKAGE.parent / "notebooks"
TOUR, GLOSSARY = "00_tour.ipynb", "glossary.md"
_SOLUTION = re.compile(r"^( *)# BEGIN SOLUTION\n.*?^ *# END SOLUTION$", re.MULTILINE | re.DOTALL)


def blank(source: str) -> str:
    """A lesson's source with each solution taken out."""
    return _SOLUTION.sub(r"\1raise NotImplementedError  # your code here", source)


def _student_pair(script: Path) -> dict[str, bytes]:
    """Both halves of a lesson, with no solutions, and no outputs to give the predictions away."""
    import jupytext

    source = blank(script.read_text(encoding="utf-8"))
    notebook = jupytext.writes(jupytext.reads(source, "py:percent"), "ipynb")
    return {f"{script.stem}.ipynb": notebook.encode(), script.name: source.encode()}


def copy_notebooks(folder: Path, student: bool = False) -> tuple[list[str], list[str]]:
    """Copies the lessons that `folder` lacks. Returns the names of those copied and of those left alone.

    A lesson is a jupytext pair, and is left alone if either half is there: Jupyter takes a notebook's cells
    from its .py, so a fresh .py would hide the edits in an .ipynb.
    """
    folder.mkdir(parents=True, exist_ok=True)
    copied: list[str] = []
    kept: list[str] = []
    # Sorting puts each .py last, which it must be: jupytext refuses a pair whose .ipynb is the newer.
    for lesson, group in groupby(sorted(NOTEBOOKS.glob("[0-9]*.*")), key=lambda path: path.stem):
        pair = list(group)
        if any(os.path.lexists(folder / f"{lesson}{suffix}") for suffix in (".ipynb", ".py")):
            kept.append(lesson)
            continue
        files = _student_pair(pair[-1]) if student else {source.name: source.read_bytes() for source in pair}
        for name, content in files.items():
            write_whole(folder / name, content)
        _trust(folder / f"{lesson}.ipynb")
        copied.append(lesson)
    if not os.path.lexists(folder / GLOSSARY):
        write_whole(folder / GLOSSARY, (NOTEBOOKS / GLOSSARY).read_bytes())
    return copied, kept


def with_solutions(folder: Path, lessons: Sequence[str]) -> list[str]:
    """Those of some lessons in `folder` that still hold their solutions."""
    files = (folder / f"{lesson}{suffix}" for lesson in lessons for suffix in (".ipynb", ".py"))
    return sorted(
        {file.stem for file in files if file.is_file() and b"# BEGIN SOLUTION" in file.read_bytes()}
    )


def _trust(notebook: Path) -> None:
    """Jupyter shows no widget in a saved notebook while any output in it is of unknown origin."""
    import nbformat
    from nbformat.sign import NotebookNotary

    notary = NotebookNotary()
    notary.sign(nbformat.read(notebook, as_version=4))
    notary.store.close()


def open_lab(folder: Path, options: Sequence[str]) -> None:
    """Serves `folder` until Jupyter is stopped. Where there is no browser, Jupyter prints the address."""
    from jupyter_server.services.contents.manager import ContentsManager
    from jupyterlab.labapp import LabApp

    # The browser shares the cores with the kernels that this server starts. By default torch's threads spin
    # while they wait for one that has lost its core, which can make a frame ten times slower.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    hidden = [*ContentsManager().hide_globs, *(path.name for path in NOTEBOOKS.glob("[0-9]*.py"))]
    flags = [
        "--allow-root",
        f"--ServerApp.root_dir={folder.resolve()}",
        f"--LabApp.app_settings_dir={_PACKAGE / 'lab_settings'}",
        f"--LabApp.workspaces_dir={folder.resolve() / '.workspaces'}",  # not the tabs of another project
        *(f"--ContentsManager.hide_globs={pattern}" for pattern in hidden),
    ]
    if (folder / TOUR).is_file():
        flags.append(f"--LabApp.default_url=/lab/tree/{TOUR}")
    LabApp.launch_instance([*flags, *options])
