"""One verdict for CI, from a list of rules."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import polars as pl

from evalkit.analysis import gate_reports
from evalkit.analysis.gate_rules import Outcome, Rule, Verdict
from evalkit.analysis.inputs import STATUSES, check_scores, status_counts
from evalkit.analysis.result import Result
from evalkit.analysis.trace_text import with_text
from evalkit.analysis.wording import counted
from evalkit.errors import ArgumentError, GateError
from evalkit.frames.boundary import Frame, like, to_polars

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_WORST_TRACES = 5
_SHOWN = ("trace_id", "sample_id", "scorer", "score", "status", "reason")
_COLUMNS: dict[str, Any] = {
    **dict.fromkeys(("rule", "variant", "step", "verdict"), pl.String),
    **dict.fromkeys(("value", "low", "high", "at_least", "at_most"), pl.Float64),
    **{f"n_{status}": pl.Int64 for status in STATUSES},
    "reason": pl.String,
}


@dataclass(frozen=True, repr=False, eq=False)
class Gate(Result):
    """`verdict` is `fail` if any rule failed, else `inconclusive` if any was, else `pass`.

    `table` has a row per rule, variant and step. `worst` has the worst traces behind each row
    that did not pass, with that row's position in `check`.
    """

    verdict: Verdict
    finding: str
    table: Frame
    worst: Frame

    def __bool__(self) -> bool:
        """True only for a pass, so that `assert gate(...)` can't succeed by accident."""
        return self.verdict == "pass"

    def check(self) -> None:
        """Raise `GateError`, showing the worst traces, unless the gate passed."""
        __tracebackhide__ = True
        if not self:
            raise GateError(self.to_text())

    def to_text(self) -> str:
        """Every rule's verdict and reason, with the worst traces, for a terminal."""
        return gate_reports.text(self.verdict, self._entries())

    def to_markdown(self) -> str:
        """A summary for a pull request or a CI job's page."""
        return gate_reports.markdown(self.verdict, self._entries())

    def to_junit(self) -> str:
        """JUnit XML, in which an inconclusive rule is an error and a failed one a failure."""
        return gate_reports.junit(self._entries())

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each rule's value and interval, against the range that it allows."""
        from evalkit.drawing import estimates

        names = [entry.name for entry in self._entries()]
        return estimates.gate(to_polars(self.table), names, self.verdict, ax)

    def _entries(self) -> list[gate_reports.Entry]:
        return gate_reports.entries(to_polars(self.table), to_polars(self.worst))


def gate(scores: Frame, rules: Rule | Iterable[Rule], *, traces: Frame | None = None) -> Gate:
    """Check `scores` against rules from `evalkit.gates`.

    Give `traces` to see the input and output of the worst ones beside their scores.
    """
    frame = check_scores(scores)
    chosen = list(rules) if isinstance(rules, Iterable) else [rules]
    if not chosen or not all(isinstance(rule, Rule) for rule in chosen):
        raise ArgumentError(
            "`rules` must be one or more rules from `evalkit.gates`, such as "
            "`[gates.mean('accuracy', at_least=0.8)]`."
        )
    outcomes = [(rule, outcome) for rule in chosen for outcome in rule.decide(frame)]
    table = pl.DataFrame([_row(rule, outcome) for rule, outcome in outcomes], _COLUMNS)
    table = table.drop(name for name in ("variant", "step") if table[name].is_null().all())
    worst = pl.concat(_worst(frame, index, *checked) for index, checked in enumerate(outcomes))
    if traces is not None:
        worst = with_text(worst, traces, frame, "input", "output")
    verdicts = table["verdict"]
    verdict: Verdict = (
        "fail" if "fail" in verdicts else "inconclusive" if "inconclusive" in verdicts else "pass"
    )
    finding = _finding(verdict, gate_reports.entries(table, worst))
    return Gate(verdict, finding, like(table, scores), like(worst, scores))


def _row(rule: Rule, outcome: Outcome) -> dict[str, Any]:
    counts = {} if outcome.rows is None else outcome.rows.select(status_counts()).row(0, named=True)
    cells = {"rule": rule.name, **vars(outcome), **vars(outcome.bounds), **counts}
    return {name: cells.get(name) for name in _COLUMNS}


def _worst(frame: pl.DataFrame, index: int, rule: Rule, outcome: Outcome) -> pl.DataFrame:
    """A few scored traces and a few errors, each from another sample."""
    rows = outcome.worst if outcome.verdict != "pass" else None
    return (
        (frame.clear().lazy() if rows is None else rows)
        .select(pl.lit(index, pl.Int64).alias("check"), pl.lit(rule.name).alias("rule"), *_SHOWN)
        .unique(["sample_id", "status"], keep="first", maintain_order=True)
        .filter(pl.int_range(pl.len()).over("status") < _WORST_TRACES)
        .collect()
    )


def _finding(verdict: Verdict, entries: list[gate_reports.Entry]) -> str:
    if verdict == "pass":
        return f"The gate passed: {len(entries):,} of {counted(len(entries), 'check')} met."
    first, *others = (entry for entry in entries if entry.verdict == verdict)
    more = f" and {counted(len(others), 'other check')}" if others else ""
    state = "failed" if verdict == "fail" else "is inconclusive"
    return f"The gate {state} on {first.name}{more}: {first.reason}"
