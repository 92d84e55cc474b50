"""The `so3uformer` command.

A subcommand is the function of that name in the module of that name. It imports torch only once called.
"""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence

from cyclopts import App, Parameter

from . import ablate, digits, evaluate, pose35, segment, train
from .errors import run


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments`, or else in `sys.argv`, and return its exit status."""
    if arguments is None:
        _tune_process(sys.argv[1:2])
    app = App(
        name="so3uformer",
        help="Rotation-robust segmentation of 360° panoramas.",
        default_parameter=Parameter(negative_iterable=(), negative_none=()),
    )
    for order, module in enumerate([segment, train, evaluate, ablate, digits, pose35]):
        name = module.__name__.rpartition(".")[2]
        app.command(getattr(module, name), name=name, sort_key=order)
    return run(app, arguments)


def _tune_process(command: list[str]) -> None:
    """Settings for a process that is ours alone, made before NumPy and torch are imported."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a file's name need not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    if command in (["segment"], ["pose35"]):
        # torch and numba make many lasting objects. Searching them for garbage, again and again while they
        # load and once more at exit, would take a third of the time of segmenting a photograph.
        gc.set_threshold(100_000)
        atexit.register(_skip_last_collection)
        # Idle threads of either library would spin on the cores that decode and encode the pictures.
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # whose bindings list every object left over as a leak
        gc.freeze()
