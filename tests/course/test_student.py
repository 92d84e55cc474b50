"""`sphereviz lab --student`."""

import jupytext
import pytest

from sphereviz import course
from sphereviz.cli import main


@pytest.fixture
def opened(tmp_path, monkeypatch):
    calls = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(course, "open_lab", lambda folder, flags: calls.append((str(folder), list(flags))))
    return calls


@pytest.mark.parametrize("arguments", ["--student week1 --port 9000", "week1 --port 9000 --student"])
def test_copies_have_no_solutions_and_no_outputs(opened, tmp_path, arguments):
    assert main(["lab", *arguments.split()]) == 0
    assert opened == [("week1", ["--port", "9000"])]
    for script in course.NOTEBOOKS.glob("[0-9]*.py"):
        copy = tmp_path / "week1" / script.name
        full, text, notebook = map(jupytext.read, (script, copy, copy.with_suffix(".ipynb")))
        assert copy.stat().st_mtime >= copy.with_suffix(".ipynb").stat().st_mtime
        for original, half, cell in zip(full.cells, text.cells, notebook.cells, strict=True):
            assert half.source == cell.source and "SOLUTION" not in cell.source and not cell.get("outputs")
            assert (cell.source != original.source) == ("exercise" in cell.metadata.get("tags", ()))


def test_a_students_work_is_kept(opened, tmp_path, capsys):
    (tmp_path / "01_pictures.ipynb").write_text("my answers")
    assert main(["lab", ".", "--student"]) == 0
    assert (tmp_path / "01_pictures.ipynb").read_text() == "my answers"
    assert not (tmp_path / "01_pictures.py").exists()
    assert main(["lab", ".", "--student"]) == 0 and "solutions" not in capsys.readouterr().out


def test_copying_alone_starts_nothing_and_a_folder_with_solutions_is_not_for_students(opened, capsys):
    assert main(["lab", "mine", "--copy-only"]) == main(["lab", "--student", "--copy-only", "mine"]) == 0
    assert not opened and "16 of those hold their solutions" in capsys.readouterr().out


def test_blanking_keeps_what_lies_between_solutions():
    solution = "    # BEGIN SOLUTION\n    secret = 1\n\n    # END SOLUTION\n"
    hole = "    raise NotImplementedError  # your code here\n"
    assert course.blank(f"def f():\n{solution}def g():\n{solution}") == f"def f():\n{hole}def g():\n{hole}"
