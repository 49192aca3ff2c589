"""The simulations of benchmarks/, with few enough repetitions for every commit."""

import pytest

from benchmarks.simulations import comparisons, drift, means, rates
from benchmarks.simulations.worlds import repeated


@pytest.mark.parametrize(
    ("module", "repetitions"), [(means, 150), (rates, 100), (comparisons, 100), (drift, 50)]
)
def test_intervals_cover_and_guarantees_hold(module, repetitions):
    rows = list(module.simulate(repetitions))
    assert rows
    assert [row for row in rows if not row.met] == []


def test_equal_variants_over_five_trials_give_at_most_6_percent_false_positives():
    table = repeated("equal", 1000, lambda rng: comparisons.redrawn(rng, 30), comparisons.compare)
    assert 0.02 < (table["p_uncorrected"] <= 0.05).mean() <= 0.06
