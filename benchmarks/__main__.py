"""`python -m benchmarks [SUITE ...]` prints each suite's figures as a Markdown table."""

import pkgutil
import sys
from importlib import import_module

from benchmarks import suites
from benchmarks.harness import Row


def target(row: Row) -> str:
    bounds = (("≤", row.at_most), ("≥", row.at_least))
    text = " ".join(f"{sign} {bound:,g}" for sign, bound in bounds if bound is not None)
    return text if row.met else f"{text} (missed)"


def main(chosen: list[str]) -> None:
    known = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    if unknown := set(chosen) - set(known):
        sys.exit(f"No suite named {', '.join(sorted(unknown))}. Choose from: {', '.join(known)}.")
    for name in chosen or known:
        print(f"\n### {name}\n\n| Figure | Measured | Target |\n|---|---|---|")
        for row in import_module(f"benchmarks.suites.{name}").measure():
            value = f"{row.value:,.0f}" if row.value >= 100 else f"{row.value:.3g}"
            print(f"| {row.name} | {value} {row.unit} | {target(row)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
