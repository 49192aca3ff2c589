import pytest

import evalkit as ek
from benchmarks.simulations.worlds import inside
from benchmarks.suites import labelling
from evalkit.stats.intervals import wilson


@pytest.fixture(autouse=True)
def local_data(shared_data, monkeypatch):
    monkeypatch.setenv("EVALKIT_DATA", str(shared_data))


def test_tau_bench_interval_counts_tasks_and_not_runs():
    row = ek.summarize(ek.datasets.load("tau-bench-airline").scores).row(0, named=True)
    assert (row["mean"], row["n_ok"], row["n_samples"]) == (pytest.approx(0.42), 200, 50)
    assert (row["low"], row["high"]) == pytest.approx((0.32, 0.53), abs=0.01)
    assert wilson(0.42, 200) == pytest.approx((0.35, 0.49), abs=0.005)


def test_tau_bench_pass_hat_k_is_the_published_one():
    table = ek.pass_at_k(ek.datasets.load("tau-bench-airline").scores, [1, 2, 3, 4])
    assert table["pass_hat_k"].round(3).to_list() == [0.420, 0.273, 0.220, 0.200]


def test_nq301_with_100_labels():
    scores, labels = labelling.nq301()
    table = labelling.estimates(scores, labels, labelling.uniform, 300)
    assert inside(table, 816 / 1490).mean() >= 0.93
    assert (table["high"] - table["low"]).mean() <= 0.146
    assert (table["labels_high"] - table["labels_low"]).mean() == pytest.approx(0.190, abs=0.002)
