"""Cuts that carry a guarantee. Scores are oriented (higher is better), and an error is -inf."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evalkit.stats.intervals import Floats

RISK = 0.05  # the chance that a guarantee is broken
_MOST_LABELS = 1e7
_PRECISION_CUTS = np.linspace(0.98, 0, 50)
_PRECISION_HEAD_START = 40 / 29  # the first cut tried passes this many times the fewest labels


class Gap(NamedTuple):
    """A cut: `below` fails, `above` passes, and any threshold in between does the same."""

    below: float
    above: float

    def threshold(self) -> float:
        """The shortest decimal that is above `below` and at most `above`."""
        for digits in range(17):
            middle = round((self.below + self.above) / 2, digits)
            if round(self.above, digits) == self.above:
                break
            if self.below < middle <= self.above:
                return float(middle)
        return float(self.above)


def gap_above(score: float, seen: Floats) -> Gap | None:
    """The cut strictly above `score`, or None if nothing in `seen` (sorted, finite) is higher."""
    position = np.searchsorted(seen, score, "right")
    if position == len(seen):
        return None
    return gap_below(seen[0], seen) if score == -np.inf else Gap(score, float(seen[position]))


def gap_below(score: float, seen: Floats) -> Gap:
    """The cut that passes `score`, and no lower score in `seen`."""
    position = np.searchsorted(seen, score, "left")
    return Gap(float(max(score - 0.01, seen[position - 1] if position else -np.inf)), float(score))


def allowed_errors(n: int, rate: float, risk: float = RISK) -> int:
    """The most errors in `n` that still show a true rate under `rate`; -1 if even none won't."""
    from scipy.special import bdtr

    typical = int(n * rate)
    counts = np.arange(max(0, typical - 10 - int(8 * math.sqrt(typical))), typical + 1)
    return int(counts[0] + np.count_nonzero(bdtr(counts, n, rate) <= risk) - 1) if n else -1


def fewest_labels(rate: float, risk: float = RISK, observed: float = 0.0) -> int | None:
    """Labels that show a rate under `rate` if errors come at `observed`. None if none would."""
    from scipy.special import bdtr

    fewest = math.ceil(math.log(risk) / math.log1p(-rate) - 1e-9)
    if not observed:
        return fewest
    sizes = np.ceil(np.geomspace(fewest, max(fewest, _MOST_LABELS), 600)).astype(int)
    enough = sizes[bdtr(np.ceil(sizes * observed), sizes, rate) <= risk]
    return int(enough[0]) if len(enough) else None


def more_labels(have: int, need: int, total: int) -> int:
    """Further random labels that bring a class from `have` to `need`, at its share of `total`."""
    share = have / total if have else 1 / (total + 2)
    return max(0, math.ceil((need - have) / share - 1e-9))


def labels_needed(
    n_pass: int,
    n_fail: int,
    *,
    max_false_pass: float | None = None,
    max_false_fail: float | None = None,
    min_precision: float | None = None,
    risk: float = RISK,
) -> int:
    """Further random labels before these targets can be met at all, at the class shares seen."""
    max_wrong = None if min_precision is None else 1 - min_precision
    targets = [
        (have, rate)
        for have, rate in ((n_fail, max_false_pass), (n_pass, max_false_fail), (n_pass, max_wrong))
        if rate is not None
    ]
    needs = [(have, fewest_labels(rate, risk / len(targets)) or 0) for have, rate in targets]
    return max((more_labels(have, need, n_pass + n_fail) for have, need in needs), default=0)


def lowest_but(scores: Floats, spared: int) -> float:
    """The lowest of `scores` once the `spared` lowest are set aside."""
    return float(np.partition(scores, spared)[spared])


class PrecisionSearch(NamedTuple):
    cut: float | None  # the lowest score that passes
    first_passed: int  # labelled rows that passed the first cut tried
    first_wrong: int  # and how many of them were bad


def precision_cut(
    scores: Floats, good: NDArray[np.bool_], seen: Floats, rate: float, risk: float = RISK
) -> PrecisionSearch:
    """The loosest cut at which at most `rate` of the passes are bad, by fixed-sequence testing.

    `seen` holds the sorted finite scores of all rows, labelled or not.
    """
    from scipy.special import bdtr

    cuts = np.unique(seen[(_PRECISION_CUTS * len(seen)).astype(int)])[::-1]
    shares = 1 - np.searchsorted(seen, cuts) / len(seen)
    # A quarter of the rows can't be nearly all good when good ones are rare: start higher there.
    start = max(
        (fewest_labels(rate, risk) or 0) * _PRECISION_HEAD_START,
        min(len(scores) / 4, good.sum() / 2),
    )
    first = min(int(np.searchsorted(shares * np.isfinite(scores).sum(), start)), len(cuts) - 1)
    if first and first == len(cuts) - 1:
        first -= 1  # the last cut passes everything, which is a poor place to start
    cuts = cuts[first:]
    passed, wrong = (len(x) - np.searchsorted(np.sort(x), cuts) for x in (scores, scores[~good]))
    held = np.logical_and.accumulate(bdtr(wrong, passed, rate) <= risk)
    cut = float(cuts[held.sum() - 1]) if held[0] else None
    return PrecisionSearch(cut, int(passed[0]), int(wrong[0]))


def one_per_sample(samples: NDArray[np.intp], rng: np.random.Generator) -> NDArray[np.intp]:
    """The position of one random row from each sample. `samples` holds small integers."""
    if not len(samples) or np.bincount(samples).max() == 1:
        return np.arange(len(samples))
    lots = rng.random(len(samples))
    best = np.zeros(samples.max() + 1)
    np.maximum.at(best, samples, lots)
    return np.flatnonzero(lots == best[samples])
