"""Progress bars that suit a terminal, a notebook and a log file."""

import sys
from typing import Any

from tqdm.auto import tqdm

_LOG_SECONDS = 60


def progress_bar(*iterable: Any, **options: Any) -> tqdm:
    """tqdm's. In a log, where nothing is overwritten, it moves once a minute."""
    if not (sys.stderr.isatty() or "ipykernel" in sys.modules):
        options |= {"mininterval": _LOG_SECONDS, "maxinterval": _LOG_SECONDS}
    return tqdm(*iterable, **options)
