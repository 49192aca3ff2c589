"""Kill four writers at random, round after round. Prints every batch that was acknowledged.

Writers are forked from this process, which has imported evalkit and not yet used polars, so a round
costs no start-up.
"""

import itertools
import os
import random
import signal
import sqlite3
import sys
import time
import traceback
from contextlib import closing

import polars as pl

from evalkit import Store

BATCH = 20


def write_for_ever(path, name, acknowledgements):
    store = Store(path)
    for number in itertools.count():
        batch = f"{name}.{number}"
        ids = [f"{batch}/{row}" for row in range(BATCH)]
        store.add_traces(pl.DataFrame({"trace_id": ids, "sample_id": batch, "output": batch * 50}))
        os.write(acknowledgements, f"{batch}\n".encode())


def start_writer(path, name):
    reading, writing = os.pipe()
    if (pid := os.fork()) == 0:
        try:
            write_for_ever(path, name, writing)
        finally:
            traceback.print_exc()
            os._exit(1)
    os.close(writing)
    return pid, os.fdopen(reading)


def main(path, rounds):
    rng = random.Random(1)
    for round_ in range(int(rounds)):
        writers = [start_writer(path, f"{round_}.{n}") for n in range(4)]
        rng.shuffle(writers)
        try:
            print(writers[0][1].readline(), end="", flush=True)  # writing has begun
        finally:
            for pid, _ in writers:
                time.sleep(rng.uniform(0, 0.06))
                os.kill(pid, signal.SIGKILL)
        for pid, acknowledged in writers:
            assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == -signal.SIGKILL
            with acknowledged:
                print(acknowledged.read(), end="", flush=True)
        with closing(sqlite3.connect(path)) as db:
            assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


if __name__ == "__main__":
    main(*sys.argv[1:])
