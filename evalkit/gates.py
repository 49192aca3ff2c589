"""Rules for `evalkit.gate`.

A rule is statistical unless it says `exact=True`: it passes when the whole 95% interval is within
bounds, fails when all of it is outside, and is otherwise inconclusive. An exact rule judges the
number itself, which suits a fixed smoke set. Either kind passes only if it still would with every
error row at its worst.

Each rule is checked on every variant and step in the scores, unless `variant=` or `step=` names
one. A `scorer` is a name, a scorer or a calibration; an object must match the scores' version.
"""

from collections.abc import Iterable
from functools import partial
from typing import Any

from evalkit.analysis import gate_checks as checks
from evalkit.analysis.arguments import name_of, require_share, scorer_name
from evalkit.analysis.calibration import Calibration
from evalkit.analysis.gate_rules import Bounds, Rule
from evalkit.errors import ArgumentError

__all__ = ["Rule", "every", "mean", "no_regression", "pass_rate", "share_cleared"]


def mean(
    scorer: Any,
    *,
    at_least: float | None = None,
    at_most: float | None = None,
    exact: bool = False,
    variant: str | None = None,
    step: str | None = None,
) -> Rule:
    """Bound the scorer's mean: with `at_least`, or with `at_most` where lower is better."""
    check = partial(checks.mean, bounds=_bounds(at_least, at_most), exact=exact)
    return _rule("mean", scorer, variant, step, check)


def every(
    scorer: Any,
    *,
    at_least: float | None = None,
    at_most: float | None = None,
    variant: str | None = None,
    step: str | None = None,
) -> Rule:
    """Every scored trace must meet the bound. This rule is always exact.

    With no bound, each must clear the calibration given as `scorer`, or else get the best score.
    """
    bounded = at_least is not None or at_most is not None
    cut = None if bounded else _threshold(scorer, None)
    bounds = _bounds(at_least, at_most) if bounded else Bounds()
    check = partial(checks.every, bounds=bounds, calibration=cut)
    return _rule("every", scorer, variant, _step(step, cut), check)


def share_cleared(
    scorer: Any,
    *,
    at_least: float | None = None,
    at_most: float | None = None,
    threshold: Any = None,
    exact: bool = False,
    variant: str | None = None,
    step: str | None = None,
) -> Rule:
    """Bound the share of traces that clear `threshold`, or the calibration given as `scorer`.

    A strict threshold turns many good answers away, so this is no pass rate: see `pass_rate`.
    """
    cut, bounds = _threshold(scorer, threshold), _bounds(at_least, at_most)
    if at_least is None:
        raise ArgumentError(
            "The traces that clear a threshold are the good ones, even where lower is better, so "
            f"a share of {bounds} would let the worst agent through. To allow that share of "
            f"misses, use `at_least={1 - (bounds.at_most or 0):g}`."
        )
    check = partial(checks.share_cleared, threshold=cut, bounds=bounds, exact=exact)
    return _rule("share_cleared", scorer, variant, _step(step, cut), check)


def pass_rate(
    labels: Any,
    *,
    at_least: float | None = None,
    at_most: float | None = None,
    scorers: Any = None,
    pass_when: Any = None,
    drawn: str | None = None,
    seed: int = 0,
    variant: str | None = None,
    step: str | None = None,
) -> Rule:
    """Bound the true pass rate, as `evalkit.pass_rate` estimates it. Always statistical.

    Each variant needs 30 random labels on its own traces. Where the scores hold whole runs, the
    rule is about those, unless `step=` names a step.
    """
    several = isinstance(scorers, Iterable) and not isinstance(scorers, str)
    decide = partial(
        checks.pass_rate,
        labels=labels,
        bounds=_bounds(at_least, at_most),
        scorers=list(scorers) if several else [] if scorers is None else [scorers],
        variant=name_of(variant),
        step=name_of(step),
        options={"pass_when": pass_when, "drawn": drawn, "seed": seed},
    )
    return Rule("pass_rate", decide)


def no_regression(
    scorer: Any,
    *,
    baseline: str,
    candidate: str,
    margin: float | None = None,
    threshold: Any = None,
    exact: bool = False,
    paired: bool = True,
    step: str | None = None,
) -> Rule:
    """The candidate must not be worse than the baseline by more than `margin`.

    It compares means or, given a calibration or a `threshold`, shares cleared. `margin` is 0.05
    by default, and 0 for an exact rule. Finding no significant difference is not enough to pass:
    the interval has to rule the regression out.
    """
    if str(baseline) == str(candidate):
        raise ArgumentError(f"`baseline` and `candidate` are both {baseline!r}. Name two variants.")
    cut = _threshold(scorer, threshold)
    decide = partial(
        checks.no_regression,
        scorer=scorer,
        threshold=cut,
        variants=(str(baseline), str(candidate)),
        step=_step(step, cut),
        margin=(0.0 if exact else 0.05) if margin is None else require_share(margin, "margin"),
        exact=exact,
        paired=paired,
    )
    return Rule(f"no_regression({scorer_name(scorer)})", decide)


def _rule(
    kind: str, scorer: Any, variant: str | None, step: str | None, check: checks.Check
) -> Rule:
    variant, step = name_of(variant), name_of(step)
    decide = partial(checks.over_groups, scorers=[scorer], variant=variant, step=step, check=check)
    return Rule(f"{kind}({scorer_name(scorer)})", decide)


def _threshold(scorer: Any, threshold: Any) -> Any:
    if threshold is None:
        return scorer if isinstance(scorer, Calibration) else None
    return (
        threshold if isinstance(threshold, Calibration) else require_share(threshold, "threshold")
    )


def _step(step: str | None, threshold: Any) -> str | None:
    """A threshold that was calibrated on one step says nothing of the others."""
    return name_of(getattr(threshold, "step", None) if step is None else step)


def _bounds(at_least: float | None, at_most: float | None) -> Bounds:
    if at_least is None and at_most is None:
        raise ArgumentError("The rule has no bound. Give `at_least=` or `at_most=`.")
    low = None if at_least is None else require_share(at_least, "at_least")
    high = None if at_most is None else require_share(at_most, "at_most")
    if low is not None and high is not None and low > high:
        raise ArgumentError(f"`at_least` ({low:g}) is above `at_most` ({high:g}). Swap them.")
    return Bounds(low, high)
