"""What a gate's rules decide, and how. `evalkit.gates` builds them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import polars as pl

from evalkit.analysis.inputs import ORIENTED
from evalkit.analysis.pairing import FEWEST_SAMPLES, Difference, Pairing
from evalkit.analysis.wording import counted, sentence

Verdict = Literal["pass", "fail", "inconclusive"]
Span = tuple[float, float]

_ROUNDING = 1e-12  # so that a mean of 0.7999999999999999 meets a bound of 0.8


@dataclass(frozen=True)
class Bounds:
    """The range that a value must lie in, ends included."""

    at_least: float | None = None
    at_most: float | None = None

    def __str__(self) -> str:
        ends = (("at least", self.at_least), ("at most", self.at_most))
        return " and ".join(f"{words} {end:g}" for words, end in ends if end is not None)

    @property
    def span(self) -> Span:
        low = -2.0 if self.at_least is None else self.at_least
        high = 2.0 if self.at_most is None else self.at_most
        return low - _ROUNDING, high + _ROUNDING

    def verdict(self, *spans: Span) -> Verdict:
        """Pass if every value in `spans` is within bounds, and fail if all miss on one side."""
        low, high = min(span[0] for span in spans), max(span[1] for span in spans)
        floor, ceiling = self.span
        if floor <= low and high <= ceiling:
            return "pass"
        return "fail" if high < floor or low > ceiling else "inconclusive"


@dataclass(frozen=True)
class Outcome:
    """One rule's verdict on one variant and step. `worst` finds the score rows to look at."""

    verdict: Verdict
    reason: str
    variant: str | None = None
    step: str | None = None
    value: float | None = None
    low: float | None = None
    high: float | None = None
    bounds: Bounds = Bounds()
    rows: pl.DataFrame | None = None
    worst: pl.LazyFrame | None = None


@dataclass(frozen=True)
class Rule:
    """One condition of a gate. Make it with a function from `evalkit.gates`."""

    name: str
    decide: Callable[[pl.DataFrame], Iterator[Outcome]] = field(repr=False)


def weigh(
    what: str, value: float, spans: Sequence[Span], bounds: Bounds, n_error: int, exact: bool
) -> Outcome:
    """The outcome for a value whose range is `spans[0]`, and the rest with errors at each end."""
    verdict = bounds.verdict(*spans)
    low, high = spans[0]
    seen = f"{what} is {_figure(value, bounds)}"
    if not exact:
        seen += f" (95% interval {_figure(low, bounds)} to {_figure(high, bounds)})"
    if verdict != "inconclusive":
        reason = f"{seen}, {'which is' if verdict == 'pass' else 'but it should be'} {bounds}"
    elif bounds.verdict(spans[0]) != verdict:
        reason = (
            f"{seen} and should be {bounds}, but {counted(n_error, 'scorer error')} could change "
            "the verdict: score those traces again"
        )
    else:
        reason = f"{seen}, which may or may not be {bounds}: more evidence would settle it"
    outcome = Outcome(verdict, sentence(reason), value=value, bounds=bounds)
    return outcome if exact else replace(outcome, low=low, high=high)


def _figure(value: float, bounds: Bounds) -> str:
    """Three decimals, or more where those would make a miss look like the bound itself."""
    ends = [end for end in (bounds.at_least, bounds.at_most) if end is not None]
    return (
        f"{value:.6g}" if any(_ROUNDING < abs(value - e) < 5e-4 for e in ends) else f"{value:.3f}"
    )


def worst_rows(rows: pl.DataFrame) -> pl.LazyFrame:
    """Rows short of the best score, worst first, and then those that the scorer failed on."""
    best = pl.col("higher_is_better").cast(pl.Float64)
    short = rows.lazy().filter((pl.col("score") != best) | (pl.col("status") == "error"))
    return short.sort(ORIENTED - best, nulls_last=True, maintain_order=True)


def judge_change(
    pairing: Pairing, baseline: str, bounds: Bounds, *, exact: bool, paired: bool
) -> Outcome:
    """Whether the change from baseline to candidate is within `bounds`."""

    def span(difference: Difference) -> Span:
        ends = (difference.delta,) * 2 if exact else (difference.low, difference.high)
        return (-1.0, 1.0) if ends[0] is None or ends[1] is None else (ends[0], ends[1])

    seen = pairing.difference(paired)
    left_out = {
        "changed between the runs": pairing.n_changed,
        "had a score in one run only": pairing.n_unpaired if paired else 0,
    }
    notes = [f"{counted(n, 'sample')} {why}" for why, n in left_out.items() if n]
    if seen.delta is None or (not exact and seen.low is None):
        reason = f"only {counted(seen.n_samples, 'sample')} can be compared"
        if not seen.n_samples:
            reason = f"no sample has a score to compare with {baseline}"
        elif not exact:
            reason += f" and {FEWEST_SAMPLES} are needed: add more, or use `exact=True`"
        return Outcome("inconclusive", sentence(reason, *notes), value=seen.delta, bounds=bounds)
    ends = [pairing.extreme(end) for end in (0, 1)] if pairing.n_error else []
    spans = [span(seen), *(span(end.difference(paired)) for end in ends)]
    outcome = weigh(
        f"the change from {baseline}", seen.delta, spans, bounds, pairing.n_error, exact
    )
    # A fixed set is only cleared in full, or dropping its hard cases would clear it.
    filled = ends[0] if ends else pairing
    lost = pairing.n_changed + int(
        ((filled.baseline.n_ok > 0) & (filled.candidate.n_ok == 0)).sum()
    )
    if exact and paired and lost and outcome.verdict == "pass":
        reason = "an exact rule needs every case of the baseline in the candidate too, unchanged"
        return replace(outcome, verdict="inconclusive", reason=sentence(reason, *notes))
    return replace(outcome, reason=sentence(outcome.reason.removesuffix("."), *notes))


def placed(
    outcome: Outcome, key: dict[str, Any], rows: pl.DataFrame, worst: pl.LazyFrame
) -> Outcome:
    """`outcome`, told which rows it is about."""
    return replace(
        outcome, variant=key.get("variant"), step=key.get("step"), rows=rows, worst=worst
    )
