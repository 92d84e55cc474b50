"""The `so3uformer` command.

A subcommand is the function of that name in the module of that name. It imports torch only once called.
"""

import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from .errors import report

_COMMANDS = {
    "segment": "Label panoramas, and draw the labels over them.",
    "train": "Train a model, or resume a run.",
    "evaluate": "Score a model, level and under rotation.",
    "ablate": "Train and score the rows of the paper's Table 1.",
    "pose35": "Copy a dataset with every panorama tilted by up to 35°.",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. Returns the exit status: 1 for bad input, 2 for bad usage, 130 for an interrupt."""
    app = App(
        name="so3uformer",
        help="Rotation-robust segmentation of 360° panoramas.",
        default_parameter=Parameter(negative_iterable=(), negative_none=()),
        result_action="return_value",
    )
    for order, (name, summary) in enumerate(_COMMANDS.items()):
        app.command(f"{__name__}.{name}:{name}", name=name, help=summary, sort_key=order)
    try:
        return app(arguments, print_error=False, exit_on_error=False) or 0
    except CycloptsError as error:
        report(error)
        return 2
    except (ValueError, OSError) as error:
        report(error)
        return 1
    except KeyboardInterrupt:
        print("so3uformer: interrupted", file=sys.stderr)
        return 130
