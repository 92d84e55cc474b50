"""`sphereviz grade`, on notebooks as students hand them in."""

import csv

import jupytext
import nbformat

from sphereviz import course
from sphereviz.cli import main

LESSON = (course.NOTEBOOKS / "03_gauges.py").read_text(encoding="utf-8")


def hand_in(path, source):
    path.parent.mkdir(exist_ok=True)
    nbformat.write(jupytext.reads(source, "py:percent"), path)


def test_each_exercise_gets_its_mark_whatever_else_the_notebook_does(tmp_path, capsys):
    careless = LESSON.replace("return np.cos(alpha - beta)", "return alpha").replace(
        "check.opening(opening)", ""
    )
    hand_in(tmp_path / "=1+1, Zoë.ipynb", careless.replace("def angle(", "def my_angle("))
    hand_in(tmp_path / "Bo/week 2.ipynb", LESSON.replace("flat = q - (q @ p) * p\n", "while True: pass\n"))
    hand_in(tmp_path / "Bo/.ipynb_checkpoints/week 2-checkpoint.ipynb", LESSON)
    hand_in(tmp_path / "blank.ipynb", course.blank(LESSON))
    (tmp_path / "cut.ipynb").write_text('{"cells": [')
    assert main(["grade", str(tmp_path), "--seconds", "60"]) == 0

    with (tmp_path / "marks.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    statuses = {
        row["notebook"]: [r["status"] for r in rows if r["notebook"] == row["notebook"]] for row in rows
    }
    assert statuses == {
        "'=1+1, Zoë.ipynb": ["right", "missing", "wrong"],
        "Bo/week 2.ipynb": ["unfinished", "right", "right"],
        "blank.ipynb": ["blank"] * 3,
        "cut.ipynb": ["unreadable"],
    }
    assert all(row["mark"] == str(int(row["status"] == "right")) for row in rows)
    assert "3 of 9 exercises right" in capsys.readouterr().out
    assert main(["grade", str(tmp_path)]) == 1 and "exists" in capsys.readouterr().err


def test_code_that_survives_an_interrupt_is_ended_too(tmp_path):
    stubborn = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)\nwhile True: pass\nimport numpy"
    hand_in(tmp_path / "a.ipynb", LESSON.replace("import numpy", stubborn))
    assert main(["grade", str(tmp_path), "--seconds", "3"]) == 0
    assert (tmp_path / "marks.csv").read_text(encoding="utf-8").count("unfinished") == 3
