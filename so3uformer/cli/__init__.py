"""The `so3uformer` command.

A subcommand is the function of that name in the module of that name. It imports torch only once called.
"""

import atexit
import gc
import os
import sys
from collections.abc import Sequence

from cyclopts import App, Parameter

from .errors import run

_COMMANDS = {
    "segment": "Label panoramas, and draw the labels over them.",
    "train": "Train a model, or resume a run.",
    "evaluate": "Score a model, level and under rotation.",
    "ablate": "Train and score the rows of the paper's Table 1.",
    "pose35": "Copy a dataset with every panorama tilted by up to 35°.",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments`, or else in `sys.argv`, and return its exit status."""
    if arguments is None:
        _tune_process(sys.argv[1:2])
    app = App(
        name="so3uformer",
        help="Rotation-robust segmentation of 360° panoramas.",
        default_parameter=Parameter(negative_iterable=(), negative_none=()),
    )
    for order, (name, summary) in enumerate(_COMMANDS.items()):
        app.command(f"{__name__}.{name}:{name}", name=name, help=summary, sort_key=order)
    return run(app, arguments)


def _tune_process(command: list[str]) -> None:
    """Settings for a process that is ours alone, made before NumPy and torch are imported."""
    # torch and numba make many lasting objects. Searching them for garbage, again and again while they load
    # and once more at exit, would take a third of the time of a short command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if command in (["segment"], ["pose35"]):
        # Idle threads of either library would spin on the cores that decode and encode the pictures.
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
