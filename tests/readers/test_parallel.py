import os
import tempfile
import time
from functools import partial

import psutil
import pytest

from evalkit.readers.parallel import ordered_map


def square(parent, folder, fatal, job):
    """The first process waits until a helper has taken a job, so that both do some."""
    if os.getpid() != parent:
        (folder / "helped").touch()
        if fatal:
            os._exit(1)
    while not (folder / "helped").exists():
        time.sleep(0.01)
    return job * job, os.getpid()


@pytest.mark.parametrize("fatal", [False, True])
def test_results_keep_their_order_even_if_a_helper_dies(tmp_path, fatal):
    results = list(ordered_map(partial(square, os.getpid(), tmp_path, fatal), range(30), 1))
    assert [value for value, _ in results] == [job * job for job in range(30)]
    assert len({process for _, process in results}) == (1 if fatal else 2)


def test_stopping_early_leaves_no_process_and_no_file(tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    results = ordered_map(partial(square, os.getpid(), tmp_path, False), range(1000), 1)
    helper = next(process for _, process in results if process != os.getpid())
    assert len(list(scratch.glob("*/*.done"))) <= 3
    results.close()
    assert not psutil.pid_exists(helper) and not list(scratch.iterdir())
