"""Share pure-Python parsing among processes, since threads would only take turns.

The standard pools don't fit: a fork hangs polars, and a spawn runs the user's script again. So
helpers are plain interpreters. All parties claim jobs by creating files in a private folder,
which leaves this process free to do its share, and able to finish alone if a helper dies.
"""

import gc
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

Job = TypeVar("Job")
Done = TypeVar("Done")

_MAX_HELPERS = 5
_JOBS_A_HELPER = 2  # fewer don't repay its start
_AHEAD = 3  # results that each process may hold before they are asked for
_PAUSE_SECONDS = 0.002


def helpers_for(jobs: int) -> int:
    """Within polars' own allowance, so that `POLARS_MAX_THREADS=1` starts none."""
    import polars as pl  # not at the top, where each helper would import it too

    if getattr(sys, "frozen", False) or not sys.executable:
        return 0
    return min(pl.thread_pool_size() - 1, jobs // _JOBS_A_HELPER, _MAX_HELPERS)


def ordered_map(work: Callable[[Job], Done], jobs: Sequence[Job], helpers: int) -> Iterator[Done]:
    """`map(work, jobs)`, for a function that can be pickled."""
    with ExitStack() as stack:
        try:
            folder = Path(stack.enter_context(TemporaryDirectory(prefix="evalkit-")))
            (folder / "jobs").write_bytes(pickle.dumps((work, jobs)))
            processes = [stack.enter_context(_start(folder)) for _ in range(helpers)]
        except OSError:
            yield from map(work, jobs)
            return
        for process in processes:
            stack.callback(process.kill)
        held: dict[int, Done] = {}
        unclaimed = _claims(folder, len(jobs))
        for number, job in enumerate(jobs):
            result = folder / f"{number}.done"
            while number not in held and not result.exists():
                if len(held) < _AHEAD and (mine := next(unclaimed, None)) is not None:
                    held[mine] = work(jobs[mine])
                elif any(p.poll() for p in processes) or all(p.poll() == 0 for p in processes):
                    held[number] = work(job)
                else:
                    time.sleep(_PAUSE_SECONDS)
            if number not in held:
                held[number] = pickle.loads(result.read_bytes())
            result.unlink(missing_ok=True)
            yield held.pop(number)


def _start(folder: Path) -> "subprocess.Popen[bytes]":
    program = (
        f"import sys; sys.path[:] = sys.argv[2:]; import {__name__} as m; m.serve(sys.argv[1])"
    )
    return subprocess.Popen(
        [sys.executable, "-c", program, folder, *sys.path],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )


def _claims(folder: Path, count: int) -> Iterator[int]:
    for number in range(count):
        with suppress(FileExistsError):
            (folder / f"{number}.claimed").touch(exist_ok=False)
            yield number


def serve(place: str) -> None:
    """A helper's life. It ends when the jobs do, or with the process that started it."""
    gc.disable()
    folder, parent = Path(place), os.getppid()
    work: Callable[[Any], Any]
    work, jobs = pickle.loads((folder / "jobs").read_bytes())
    waiting: list[Path] = []
    for number in _claims(folder, len(jobs)):
        partial = folder / f"{number}.partial"
        with partial.open("wb") as file:
            pickle.dump(work(jobs[number]), file, pickle.HIGHEST_PROTOCOL)
        waiting.append(partial.rename(partial.with_suffix(".done")))
        while len(waiting) >= _AHEAD and waiting[-_AHEAD].exists():
            if os.getppid() != parent:
                return
            time.sleep(10 * _PAUSE_SECONDS)
