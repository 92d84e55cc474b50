"""Work through the files of a dataset on every core, and name the bad ones."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from tqdm.auto import tqdm

from ..parallel import thread_count

Item = TypeVar("Item")
Result = TypeVar("Result")
_MOST_NAMED = 5
_MOST_THREADS = 16  # each holds a few decoded panoramas


def map_files(work: Callable[[Item], Result], items: Sequence[Item], activity: str) -> list[Result]:
    """`work` on each item, with a progress bar once it takes a while. Threads do: Pillow releases the GIL."""
    results, faults = [], []
    pool = ThreadPoolExecutor(min(thread_count(), _MOST_THREADS))
    try:
        jobs = [pool.submit(work, item) for item in items]
        for job in tqdm(jobs, desc=activity, unit="panorama", delay=1, leave=False):
            try:
                results.append(job.result())
            except ValueError as error:
                faults.append(str(error))
                if len(faults) == _MOST_NAMED:
                    faults.append("there may be more")
                    break
    finally:
        pool.shutdown(cancel_futures=True)
    if faults:
        raise ValueError(" | ".join(faults))
    return results
