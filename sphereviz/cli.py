"""The `sphereviz` command. Its `--help` imports neither torch nor Jupyter."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, Parameter

from so3uformer.cli.errors import run

from . import course

Widget = Literal[
    "area_weights",
    "gauge",
    "attention",
    "scales",
    "rotation",
    "equivariance",
    "training",
    "upright",
    "digits",
    "harmonics",
    "convolution",
]


def lab(
    *arguments: Annotated[str, Parameter(allow_leading_hyphen=True, name="[DIR] [JUPYTER OPTIONS]")],
    student: Annotated[bool, Parameter(negative="")] = False,
    copy_only: Annotated[bool, Parameter(negative="")] = False,
) -> None:
    """Copy the course to a folder, and open JupyterLab on the tour.

    The folder is ./so3uformer-lab unless you name one. Notebooks that are already there are left as they
    are. Any further options go to Jupyter, such as --no-browser or --port 8890.

    Parameters
    ----------
    student
        Copy the lessons with their solutions blanked and their outputs cleared.
    copy_only
        Do not start Jupyter.
    """
    has_folder = bool(arguments) and not arguments[0].startswith("-")
    folder = Path(arguments[0] if has_folder else "so3uformer-lab").expanduser()
    copied, kept = course.copy_notebooks(folder, student)
    print(f"{folder}: {len(copied)} lessons copied, {len(kept)} left as they were", flush=True)
    if student and (solved := course.with_solutions(folder, kept)):
        print(
            f"{len(solved)} of those hold their solutions, so this folder is not one to hand out.", flush=True
        )
    if not copy_only:
        course.open_lab(folder, arguments[has_folder:])


def grade(folder: Path, /, *, out: Path | None = None, seconds: float = 120) -> None:
    """Run handed-in notebooks, and write a mark for each exercise as CSV.

    The students' code runs with your rights. Use a container or a spare account if you do not trust it.

    Parameters
    ----------
    folder
        It holds the .ipynb files, under any names and in any subfolders.
    out
        The new file to write; by default marks.csv in that folder.
    seconds
        The time limit for each notebook.
    """
    from .grading import grade

    out = (out or folder / "marks.csv").expanduser()
    marks = grade(folder.expanduser(), out, seconds)
    notebooks, right = len({mark.notebook for mark in marks}), sum(mark.mark for mark in marks)
    print(f"{out}: {notebooks} notebooks, {right} of {sum(bool(m.exercise) for m in marks)} exercises right")
    for mark in marks:
        if mark.status == "unreadable":
            print(f"{mark.notebook!r}: {mark.message}")


def slides(folder: Path, /, *, deck: Literal["demo", "lecture", "both"] = "both") -> None:
    """Write the 20-minute demo and the 90-minute lecture as slide decks that work offline.

    It runs their lessons, which takes a minute or two for the demo, and about ten for the lecture.

    Parameters
    ----------
    folder
        Where to write them. Keep its contents together.
    """
    from .slides import DECKS, write_decks

    print(*write_decks(folder.expanduser(), list(DECKS) if deck == "both" else [deck]), sep="\n")


def export(widget: Widget, out: Path, /, *, steps: int = 300) -> None:
    """Write an explorer as one HTML file that needs no kernel and no network.

    Parameters
    ----------
    widget
        The explorer.
    out
        The file to write, such as demo.html.
    steps
        For the training monitor, the length of the run that it records: a tiny baseline, on generated rooms.
    """
    import sphereviz

    from .page import checked_page

    out = checked_page(out.expanduser())
    explorer = getattr(sphereviz, widget)()
    if widget == "training":
        import so3uformer as so3

        rooms, validation = so3.Rooms(2000), so3.Rooms(8, split="val")
        so3.train(so3.build("baseline", "tiny"), rooms, steps=steps, validation=validation, callback=explorer)
    explorer.export(out)
    print(f"{out} ({out.stat().st_size / 1e6:.1f} MB)")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. Returns the exit status: 1 for bad input, 2 for bad usage, 130 for an interrupt."""
    app = App(name="sphereviz", help="The course and the explorers of SO3UFormer Lab.")
    app.command(lab, sort_key=0)
    app.command(export, sort_key=1)
    app.command(slides, sort_key=2)
    app.command(grade, sort_key=3)
    if find_spec("anywidget") is None or find_spec("jupyterlab") is None:
        app.error_console.print(
            "sphereviz: the viewers are an extra: pip install 'so3uformer[lab]'", markup=False
        )
        return 1
    return run(app, arguments)
