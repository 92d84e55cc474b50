"""The `sphereviz` command."""

import subprocess
import sys

import nbformat
import pytest

from sphereviz import course
from sphereviz.cli import main
from tests.viewer.browser import Card, serving


@pytest.fixture
def lessons(tmp_path, monkeypatch):
    source = tmp_path / "source"
    source.mkdir()
    for name in ("00_tour.ipynb", "00_tour.py", "01_pictures.ipynb", "01_pictures.py"):
        (source / name).write_text(nbformat.writes(nbformat.v4.new_notebook()))
    (source / course.GLOSSARY).touch()
    monkeypatch.setattr(course, "NOTEBOOKS", source)
    return source


def test_copying_never_overwrites_or_hides_an_edit(lessons, tmp_path):
    mine = tmp_path / "cours é" / "lab"
    assert course.copy_notebooks(mine) == (["00_tour", "01_pictures"], [])
    assert (mine / "00_tour.py").stat().st_mtime >= (mine / "00_tour.ipynb").stat().st_mtime
    (mine / "00_tour.ipynb").write_text("my edit")
    for name in ("00_tour.py", "01_pictures.ipynb", "01_pictures.py"):
        (mine / name).unlink()
    assert course.copy_notebooks(mine) == (["01_pictures"], ["00_tour"])
    assert (mine / "00_tour.ipynb").read_text() == "my edit" and not (mine / "00_tour.py").exists()


@pytest.mark.parametrize(
    ("arguments", "folder", "options"),
    [
        ([], "so3uformer-lab", []),
        (["--port", "9000"], "so3uformer-lab", ["--port", "9000"]),
        (["my lab", "--no-browser", "--ip=127.0.0.1"], "my lab", ["--no-browser", "--ip=127.0.0.1"]),
    ],
)
def test_further_arguments_go_to_jupyter(lessons, tmp_path, monkeypatch, arguments, folder, options):
    opened = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(course, "open_lab", lambda where, flags: opened.append((str(where), list(flags))))
    assert main(["lab", *arguments]) == 0
    assert opened == [(folder, options)] and (tmp_path / folder / "00_tour.py").is_file()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["export", "globe", "a.html"], "rotation"),
        (["export", "gauge", "a.pdf"], "a.pdf"),
        (["lab", "a"], "a: "),
    ],
)
def test_bad_input_gets_one_line(tmp_path, monkeypatch, capsys, arguments, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a").touch()
    assert main(arguments) != 0
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("sphereviz: ") and cause in line


def test_help_is_light():
    heavy = "{'torch', 'numpy', 'ipywidgets', 'jupyterlab'}"
    code = (
        f"import sys; from sphereviz.cli import main; main(['--help']); assert not {heavy} & set(sys.modules)"
    )
    assert (
        "export"
        in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    )


@pytest.mark.browser
def test_export_writes_a_page_that_works_offline(tmp_path, exported):
    path = tmp_path / "für class" / "weights.html"
    assert main(["export", "area_weights", str(path)]) == 0
    assert exported(path).pixels().std() > 20


@pytest.mark.browser
def test_lab_opens_on_the_tour_ready_to_run(browser, tmp_path):
    assert (course.NOTEBOOKS / course.TOUR).is_file()
    with serving(browser, [sys.executable, "-m", "sphereviz", "lab", "my lab"], tmp_path, "") as lab:
        assert lab.page.evaluate("jupyterapp.shell.currentWidget.context.path") == course.TOUR
        lab.page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
        lab.cards.first.scroll_into_view_if_needed()
        lab.wait_until("'blind_guess' in globals()")  # the last cell has run
        demo = Card(lab.cards.first)
        before = [demo.pixels(panel) for panel in (0, 2)]
        assert before[0].std() > 20
        demo.drag(0, (0.5, 0.3), (0.5, 0.8))
        assert all(
            abs(demo.pixels(panel) - old).mean() > 5 for panel, old in zip((0, 2), before, strict=True)
        )
        assert lab.value("float(demo.rotation.magnitude())") > 0.5
