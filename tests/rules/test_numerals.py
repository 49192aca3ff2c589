import pandas as pd
import polars as pl
import pytest

import evalkit as ek
from evalkit.scorers.rules.numerals import last_number

READINGS = {
    **dict.fromkeys(
        ["1万2千", "共1万2", "1万2000元", "1万两千", "1 万 2 千", "一万2千", "12k"], 12_000
    ),
    **dict.fromkeys(["3.5亿", "3.5 億元", "3亿5000万", "3亿5千万", "350 Million."], 3.5e8),
    "3 million": 3e6,
    "-$2.5bn": -2.5e9,
    "2 hundred thousand": 2e5,
    "3 millionaires": 3,
    "1 million 200 thousand": 1.2e6,
    "3千5百万": 3.5e7,
    "1.2万亿": 1.2e12,
    "5千元": 5000,
    "1万零2": 10_002,
    "1万2345": 12_345,
    "3万一年": 30_000,
    "1万-2万": 20_000,
    "3十万": 3e5,
    "涨了3百分点": 3,
    "5km": 5,
    "1,200万": 1.2e7,
    "no number": None,
    **dict.fromkeys(["1万25", "3万 5万", "5千 3万", "3万两年", "1万20000", "3 million 2024"]),
}


def test_scales_are_read_or_left_unread():
    assert (
        dict(zip(READINGS, last_number(pl.Series(list(READINGS)))["value"], strict=True))
        == READINGS
    )


@pytest.mark.parametrize(
    ("output", "expected", "score"),
    [
        ("1万2千", "2", 0),
        ("3 million", "3", 0),
        ("1.1亿", "110 million", 1),
        ("$3M", "3000000", 1),
        ("5m", "5", 1),
        ("5", "5m", 1),
        ("5m", "6", 0),
        ("3M", "3B", 0),
        ("1万25", "25", None),
        ("25", "1万25", None),
    ],
)
def test_verdicts(output, expected, score):
    verdict = ek.scorers.numeric_match().run(output=output, expected=expected)
    assert verdict.score == score and ("more than one" in verdict.reason) == (score is None)


@pytest.mark.parametrize("expected", [[4, 4.5], [[4], [4.5]]])
def test_a_whole_number_among_floats_is_expected_without_its_decimal(expected):
    traces = pd.DataFrame({"output": ["4", "4.5"], "expected": expected})
    assert ek.score(traces, [ek.scorers.exact_match()])["score"].to_list() == [1, 1]
