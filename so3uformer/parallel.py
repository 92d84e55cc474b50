"""Run serial `nogil` kernels on as many threads as `torch.get_num_threads()` allows.

numba's own `parallel=True` starts a second OpenMP runtime, which aborts forked DataLoader workers. A Python
thread pool is safe, but has to fight for the cores with torch's OpenMP threads, which spin for milliseconds
after every operation. So the work runs on torch's own threads wherever its runtime offers them.
"""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

from .hooks import TeamTask, openmp_team

_CHUNKS_PER_THREAD = 4
_IMPORTING_PROCESS = os.getpid()
_local = threading.local()


def thread_count() -> int:
    """torch's thread count, or the number of usable cores while torch is not imported."""
    if torch := sys.modules.get("torch"):
        return int(torch.get_num_threads())
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def parallel_for(kernel: Callable[..., object], count: int, *args: Any, grain: int = 1) -> None:
    """Call `kernel(start, stop, *args)` on ranges that tile `range(count)`, of about `grain` items or more.

    The kernel must release the GIL, and write only to what belongs to its own range. A call from inside
    a kernel runs on that kernel's thread alone.
    """
    threads = min(thread_count(), count // grain)
    if threads <= 1 or getattr(_local, "working", False):
        kernel(0, count, *args)
        return

    chunks = min(threads * _CHUNKS_PER_THREAD, count // grain)
    pending, caller = deque(range(chunks)), threading.get_ident()
    errors: list[BaseException] = []

    def work(_: object = None) -> None:
        # Torch gives the caller the first part of an operation too, so that part is already in its cache.
        take = pending.popleft if threading.get_ident() == caller else pending.pop
        _local.working = True
        try:
            while (chunk := _next_chunk(take)) is not None:
                kernel(chunk * count // chunks, (chunk + 1) * count // chunks, *args)
        except BaseException as error:  # an interrupt too: nothing may escape into OpenMP
            errors.append(error)
        finally:
            _local.working = False

    # OpenMP's threads do not survive a fork.
    if "torch" in sys.modules and os.getpid() == _IMPORTING_PROCESS and (run_team := openmp_team()):
        run_team(TeamTask(work), None, threads, 0)
    else:
        others = [_pool(os.getpid(), thread_count()).submit(work) for _ in range(threads - 1)]
        work()
        for other in others:
            if not other.cancel():
                other.result()
    if errors:
        raise errors[0]


def _next_chunk(take: Callable[[], int]) -> int | None:
    try:
        return take()
    except IndexError:
        return None


@cache
def _pool(process: int, threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads - 1, thread_name_prefix=f"so3uformer-{process}")
