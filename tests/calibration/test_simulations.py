"""The simulations of benchmarks/, with few enough repetitions for every commit."""

import pytest

from benchmarks.simulations import agreement, thresholds


@pytest.mark.parametrize("module", [thresholds, agreement])
def test_intervals_cover_and_guarantees_hold(module):
    rows = list(module.simulate(30))
    assert len(rows) > 30
    assert [row for row in rows if not row.met] == []
