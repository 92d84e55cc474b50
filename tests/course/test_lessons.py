"""What every lesson promises. nbval runs them."""

import ast
import json
import re
import sys
import tomllib
from importlib import metadata

import jupytext
import nbformat
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from sphereviz import course
from sphereviz.lessons import tagged
from tests.test_layers import imports

SCRIPTS = sorted(course.NOTEBOOKS.glob("[0-9]*.py"))
each_lesson = pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)


def verdict(cell, names):
    """Runs an exercise, and returns the value of its last line."""
    *statements, last = ast.parse(cell).body
    names = dict(names)
    exec(compile(ast.Module(statements, []), "exercise", "exec"), names)
    return eval(compile(ast.Expression(last.value), "exercise", "eval"), names)


def test_the_course_is_whole():
    assert [int(script.name[:2]) for script in SCRIPTS] == list(range(16))
    assert sorted(course.NOTEBOOKS.glob("*.ipynb")) == [script.with_suffix(".ipynb") for script in SCRIPTS]


@each_lesson
def test_the_halves_of_the_pair_agree(script):
    def cells(path):
        return [
            (cell.cell_type, cell.source, cell.metadata.get("tags")) for cell in jupytext.read(path).cells
        ]

    assert cells(script) == cells(script.with_suffix(".ipynb")), "run `make notebooks`"


@each_lesson
def test_the_stored_notebook_is_small_and_shows_its_pictures(script):
    text = script.with_suffix(".ipynb").read_text(encoding="utf-8")
    nbformat.validate(notebook := json.loads(text))
    outputs = [output for cell in notebook["cells"] for output in cell.get("outputs", ())]
    assert len(text.encode()) < 1e6 and "vnd.jupyter.widget" not in text
    assert any(kind.startswith("image/") for output in outputs for kind in output.get("data", ()))
    assert not any(output["output_type"] == "error" for output in outputs)


@each_lesson
def test_it_is_laid_out_as_a_lesson(script):
    notebook = jupytext.read(script)
    opening = " ".join(notebook.cells[0].source.split())
    assert re.match(
        rf"# {int(script.name[:2])}\. .*\*\*.+\?\*\*.*By the end you can.*About \d+ minutes", opening
    )
    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    assert "**Predict.**" in prose and "**Sources.**" in prose
    assert all((script.parent / link).is_file() for link in re.findall(r"\]\((\w+\.(?:ipynb|md))\)", prose))
    assert not re.search(r"(\.|import )_[a-z]", "\n".join(c.source for c in notebook.cells if "outputs" in c))


@each_lesson
def test_a_student_answers_first_and_then_sees_why(script):
    is_open = False
    for cell in jupytext.read(script).cells:
        if cell.source.startswith("<details><summary><b>Why"):
            assert is_open
            is_open = False
        elif "**Predict.**" in cell.source:
            options = cell.source.count("<details>")
            assert (
                not is_open
                and options >= 2
                and cell.source.count("✓") == options - cell.source.count("✗") == 1
            )
            is_open = True
        elif is_open and re.search(r"^ *assert ", cell.source, re.MULTILINE):
            assert cell.metadata.jupyter["source_hidden"], cell.source
    assert not is_open


@each_lesson
def test_every_assert_says_what_it_means_and_every_symbol_can_be_drawn(script):
    source = script.read_text(encoding="utf-8")
    assert all(node.msg for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Assert))
    assert not re.findall(r"\\math(?:cal|bf)", source)  # Chromium's MathML has neither


def test_each_blank_has_its_own_hint():
    hints = []
    for notebook in map(jupytext.read, SCRIPTS):
        exec(tagged(notebook, "setup")[0].source, names := {})
        hints += [verdict(course.blank(cell.source), names).message for cell in tagged(notebook, "exercise")]
    assert len(set(hints)) == len(hints) > 35


@each_lesson
def test_solutions_pass_and_blanks_do_not(script):
    notebook, names = jupytext.read(script), {}
    (setup,), exercises = tagged(notebook, "setup"), tagged(notebook, "exercise")
    exec(setup.source, names)
    assert len(exercises) >= 2
    for cell in exercises:
        assert "nbval-check-output" in cell.metadata.tags
        solved = verdict(cell.source, names)
        assert solved, solved
        assert verdict(course.blank(cell.source), names).status == "blank"


@each_lesson
def test_no_other_cell_needs_an_exercise(script):
    """So a student's copy runs to its end with the exercises undone."""
    notebook = jupytext.read(script)
    exercises = tagged(notebook, "exercise")
    answers = {
        node.name
        for cell in exercises
        for node in ast.parse(cell.source).body
        if isinstance(node, ast.FunctionDef)
    }
    others = "\n".join(c.source for c in notebook.cells if c.cell_type == "code" and c not in exercises)
    assert not answers & {node.id for node in ast.walk(ast.parse(others)) if isinstance(node, ast.Name)}


def test_the_lab_extra_brings_all_that_the_lessons_import():
    project = tomllib.loads((course.NOTEBOOKS.parent / "pyproject.toml").read_text(encoding="utf-8"))[
        "project"
    ]
    pending, installed = [*project["dependencies"], *project["optional-dependencies"]["lab"]], set()
    while pending:
        needed = Requirement(pending.pop())
        if (name := canonicalize_name(needed.name)) not in installed and (
            not needed.marker or needed.marker.evaluate()
        ):
            installed.add(name)
            pending += metadata.requires(name) or ()
    owners = metadata.packages_distributions()
    for path in *SCRIPTS, *(course.NOTEBOOKS.parent / "sphereviz").rglob("*.py"):
        modules = {name.split(".")[0] for name in imports(path)} - {
            "so3uformer",
            "sphereviz",
            *sys.stdlib_module_names,
        }
        assert not [m for m in modules if not installed & set(map(canonicalize_name, owners[m]))], path
