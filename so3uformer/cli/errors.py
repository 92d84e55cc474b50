"""How a command line ends: bad input gives one line that names the cause, and no traceback."""

import sys
from collections.abc import Sequence
from dataclasses import is_dataclass

from cyclopts import App, CoercionError, CycloptsError

INTERRUPTED = 130
_TORCH_IS_FULL = ("can't allocate memory", "not enough memory", "out of memory")


def run(app: App, arguments: Sequence[str] | None) -> int:
    """Run a command. Returns the exit status: 1 for bad input, 2 for bad usage, 130 for an interrupt."""
    app.suppress_keyboard_interrupt = False
    try:
        return app(arguments, print_error=False, exit_on_error=False, result_action="return_value") or 0
    except (CycloptsError, ValueError, OSError) as error:
        report(error, app.name[0])
        return 2 if isinstance(error, CycloptsError) and not _is_refused_value(error) else 1
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not any(words in str(error) for words in _TORCH_IS_FULL):
            raise
        print(f"{app.name[0]}: out of memory; use a smaller batch, model or picture", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(f"{app.name[0]}: interrupted", file=sys.stderr)
        return INTERRUPTED


def _is_refused_value(error: CycloptsError) -> bool:
    """Whether the words parsed, and a group of options then refused what they say."""
    return isinstance(error, CoercionError) and is_dataclass(error.target_type)


def report(error: Exception, program: str = "so3uformer") -> None:
    """Print the cause on one line of standard error."""
    if isinstance(error, OSError) and error.filename is not None:
        cause = f"{error.filename}: {error.strerror}"
    else:
        cause = " ".join(line.strip() for line in str(error).splitlines())
    print(f"{program}: {cause}", file=sys.stderr)
