"""`python -m benchmarks.simulations REPETITIONS NAME ...` runs the simulations in those modules."""

import argparse
from importlib import import_module

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("repetitions", type=int)
parser.add_argument("names", nargs="+")

if __name__ == "__main__":
    asked = parser.parse_args()
    for name in asked.names:
        for row in import_module(f"benchmarks.simulations.{name}").simulate(asked.repetitions):
            missed = "" if row.met else " (missed)"
            print(f"| {row.name} | {row.value:.1f}{row.unit}{missed} |", flush=True)
