"""What a lesson is made of, and a run of one that stores its pictures."""

import ast
import os
import tempfile
from pathlib import Path
from typing import NamedTuple

import jupytext
from nbclient import NotebookClient
from nbformat import NotebookNode

from .course import NOTEBOOKS


class Exercise(NamedTuple):
    number: str
    """Such as "3.2"."""
    function: str
    """The name of the student's function, and of its check."""


def scripts() -> list[Path]:
    return sorted(NOTEBOOKS.glob("[0-9]*.py"))


def tagged(notebook: NotebookNode, tag: str) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if tag in cell.metadata.get("tags", ())]


def exercises(script: Path) -> list[Exercise]:
    cells = tagged(jupytext.read(script), "exercise")
    functions = (
        next(n.name for n in ast.parse(c.source).body if isinstance(n, ast.FunctionDef)) for c in cells
    )
    return [Exercise(f"{int(script.name[:2])}.{n}", name) for n, name in enumerate(functions, start=1)]


def run(script: Path, pages: Path | None = None) -> NotebookNode:
    """The lesson with its outputs, in which each view is a still. It is also exported to `pages`."""
    notebook = jupytext.read(script)
    environment = os.environ | {"SPHEREVIZ_STILLS": "1"}
    if pages is not None:
        pages.mkdir(parents=True, exist_ok=True)
        environment["SPHEREVIZ_PAGES"] = str(pages.resolve())
    with tempfile.TemporaryDirectory() as folder:
        client = NotebookClient(
            notebook, store_widget_state=False, record_timing=False, coalesce_streams=True
        )
        client.execute(cwd=folder, env=environment)
    return notebook
