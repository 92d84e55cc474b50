"""Work through the files of a dataset on every core, and name the bad ones."""

from collections import deque
from collections.abc import Callable, Sequence

from ..parallel import parallel_for, thread_count
from ..progress import progress_bar

_MOST_NAMED = 5
_MOST_THREADS = 16  # each holds a few decoded panoramas


def map_files[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], activity: str
) -> list[Result]:
    """`work` on each item, with a progress bar once it takes a while. Threads do: Pillow releases the GIL.

    The `ValueError`s of the first few bad items are raised together. Any other error stops the work at once.
    """
    pending = iter(enumerate(items))
    results: dict[int, Result] = {}
    faults: dict[int, str] = {}

    def drain(*_: int) -> None:
        try:
            for index, item in pending:
                try:
                    results[index] = work(item)
                except ValueError as error:
                    faults[index] = str(error)
                progress.update()
                if len(faults) >= _MOST_NAMED:
                    break
        finally:
            deque(pending, maxlen=0)  # after an error or an interrupt, the other threads stop too

    # Inside parallel_for the sampling kernels run serially, rather than each starting a team of its own.
    with progress_bar(total=len(items), desc=activity, unit="panorama", delay=1, leave=False) as progress:
        parallel_for(drain, min(thread_count(), len(items), _MOST_THREADS))
    if faults:
        unseen = ["there may be more"] if len(results) + len(faults) < len(items) else []
        raise ValueError(" | ".join(sorted(faults.values()) + unseen))
    return [results[index] for index in range(len(items))]
