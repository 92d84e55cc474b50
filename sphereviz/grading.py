"""Marks for handed-in notebooks. Each runs in a kernel of its own, with the rights of whoever grades."""

import csv
import io
import json
import os
import re
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import jupytext
import nbformat
from jupyter_client import LocalProvisioner
from nbclient import NotebookClient
from nbclient.exceptions import CellTimeoutError, DeadKernelError

from so3uformer.atomic import write_whole

from . import lessons

_CHECKS = re.compile(r"from sphereviz\.exercises import (\w+) as check")
_TOGETHER = 4
_GRACE_SECONDS = 2
# The check is imported afresh, so it does not matter what the notebook has done to its own last lines.
_MARKING = """
import json as _json
from sphereviz.exercises import {module} as _checks
_verdict = _checks.{function}({function})
with open({log!r}, "a", encoding="utf-8") as _file:
    print(_json.dumps([{function!r}, _verdict.status, _verdict.message]), file=_file)
"""


class Mark(NamedTuple):
    notebook: str
    exercise: str
    mark: int
    status: str
    """right, wrong, blank, missing, unfinished or unreadable."""
    message: str


class _Lesson(NamedTuple):
    exercises: list[lessons.Exercise]
    demonstrations: set[str]
    """The source of each cell that no exercise needs."""


def grade(folder: Path, out: Path, seconds: float) -> list[Mark]:
    """Marks every notebook under `folder`, each within `seconds`, and writes the marks to a new CSV file."""
    if not 1 <= seconds <= 86_400:
        raise ValueError(f"the time limit is from 1 to 86,400 seconds, not {seconds:g}")
    if out.exists():
        raise FileExistsError(f"{out} exists, and may hold your own changes; move it, or give another --out")
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.suffix.lower() == ".ipynb")
    names = sorted(
        path for path in found if not any(part.startswith((".", "__MACOSX")) for part in path.parts)
    )
    if not names:
        raise FileNotFoundError(f"{folder} holds no .ipynb file")
    out.parent.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(min(_TOGETHER, os.cpu_count() or 1)) as pool:
        each = pool.map(lambda name: _grade_one(folder / name, name.as_posix(), seconds), names)
        marks = [mark for of_one in each for mark in of_one]
    csv.writer(table := io.StringIO()).writerows([Mark._fields, *([*map(_as_text, mark)] for mark in marks)])
    write_whole(
        out, table.getvalue().encode("utf-8-sig")
    )  # Excel takes a file with no mark for another encoding
    return marks


def _as_text(value: object) -> object:
    """A spreadsheet would run a name that starts like a formula."""
    return (
        f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value
    )


@cache
def _course() -> dict[str, _Lesson]:
    """By the name of the module of checks."""
    found = {}
    for script in lessons.scripts():
        notebook = jupytext.read(script)
        needed = [*lessons.tagged(notebook, "setup"), *lessons.tagged(notebook, "exercise")]
        others = {cell.source.strip() for cell in notebook.cells if cell not in needed}
        found[_CHECKS.findall(needed[0].source)[0]] = _Lesson(lessons.exercises(script), others)
    return found


def _grade_one(path: Path, name: str, seconds: float) -> list[Mark]:
    try:
        cells = json.loads(path.read_bytes())["cells"]
        sources = ["".join(cell["source"]).strip() for cell in cells if cell["cell_type"] == "code"]
    except (ValueError, KeyError, TypeError, OSError):
        return [Mark(name, "", 0, "unreadable", "This is not a notebook, or it is damaged.")]
    module = next((module for module in _CHECKS.findall("\n".join(sources)) if module in _course()), None)
    if module is None:
        return [Mark(name, "", 0, "unreadable", "No lesson's first cell is in this notebook.")]

    lesson, deadline = _course()[module], time.monotonic() + seconds
    verdicts = _run([one for one in sources if one not in lesson.demonstrations], module, deadline)
    if any(
        "NameError" in message for _, message in verdicts.values()
    ):  # an answer may lean on a skipped cell
        verdicts |= _run(sources, module, deadline)
    marks = []
    for number, function in lesson.exercises:
        absent = ("missing", f"There is no function `{function}`.")
        if _last_definition(sources, function) is not None:
            absent = ("unfinished", f"Its cell failed, or did not end within the limit of {seconds:g} s.")
        status, message = verdicts.get(function, absent)
        marks.append(Mark(name, f"ex {number}", int(status == "right"), status, message))
    return marks


def _last_definition(sources: list[str], function: str) -> int | None:
    defines = re.compile(rf"^(def {function}\b|{function}\s*=)", re.MULTILINE)
    return max((index for index, source in enumerate(sources) if defines.search(source)), default=None)


def _run(sources: list[str], module: str, deadline: float) -> dict[str, tuple[str, str]]:
    """The status and the message for each function that was checked in time."""
    functions = [function for _, function in _course()[module].exercises]
    places = {function: _last_definition(sources, function) for function in functions}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        (log := Path(folder, "verdicts.jsonl")).touch()
        cells = []
        for index, source in enumerate(sources):
            here = [function for function in functions if places[function] == index]
            marking = (_MARKING.format(module=module, function=function, log=str(log)) for function in here)
            # One endless loop must leave time for the other exercises.
            share = 1 / (2 * len(functions)) if here else 1
            cells += [nbformat.v4.new_code_cell(one, metadata={"share": share}) for one in (source, *marking)]

        def limit(cell: nbformat.NotebookNode) -> int:
            if (left := deadline - time.monotonic()) <= 0:
                raise CellTimeoutError("out of time")
            return max(1, round(cell.metadata.share * left))

        client = NotebookClient(
            nbformat.v4.new_notebook(cells=cells),
            kernel_name="python3",
            allow_errors=True,
            timeout_func=limit,
            interrupt_on_timeout=True,
            shutdown_kernel="immediate",
        )
        # An interrupt does not stop code that catches it, or that is stuck outside Python.
        watchdog = threading.Timer(deadline + _GRACE_SECONDS - time.monotonic(), _kill, [client])
        watchdog.daemon = True
        watchdog.start()
        with suppress(CellTimeoutError, DeadKernelError):
            client.execute(cwd=folder, env=os.environ | {"OMP_NUM_THREADS": "1"})
        watchdog.cancel()
        records = map(json.loads, log.read_text(encoding="utf-8").splitlines())
        return {function: (status, message) for function, status, message in records}


def _kill(client: NotebookClient) -> None:
    if client.km is not None and isinstance(client.km.provisioner, LocalProvisioner):
        with suppress(AttributeError):  # it has just ended
            client.km.provisioner.process.kill()  # type: ignore[union-attr]
