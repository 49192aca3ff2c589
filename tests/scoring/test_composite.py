from dataclasses import dataclass

import polars as pl
import pytest

import evalkit as ek
from evalkit import checks
from evalkit import scorers as s
from evalkit.scoring.outcome import spread
from evalkit.scoring.protocol import Combination, Scorer
from tests.scoring.examples import StandInJudge, frame, one

TRACES = frame(
    {"output": "a", "expected": "a"}, {"output": "b"}, {"output": "bad", "expected": "a"}
)


def test_weights_skips_and_errors():
    judge = StandInJudge()
    scores = ek.score(TRACES, s.composite({s.exact_match(): 3, judge: 1}, name="all"))
    assert scores.select("kind", "score", "status", "reason", "judge_cost_usd").rows() == [
        ("judge", 3.5 / 4, "ok", "Weakest part: judge.", 1),
        ("judge", 0.5, "ok", "Weakest part: judge. Left out: exact_match.", 1),
        ("judge", None, "error", "judge: no reply", 1),
    ]


def test_decimal_weights_reach_a_decimal_cut():
    weights = {checks.includes("a"): 0.1, checks.includes("b"): 0.7, checks.includes("c"): 0.2}
    assert s.composite(weights).run(output="ab").score == 0.8


def test_a_list_is_equal_weights():
    parts = [s.exact_match(), checks.includes("b")]
    assert s.composite(parts) == s.composite(dict.fromkeys(parts, 1.0))
    assert ek.score(TRACES, s.composite(parts))["score"].to_list() == [0.5, 1, 0.5]


def test_a_lower_is_better_part_is_flipped():
    noise = ek.scorer(pl.lit(0.2), name="noise", higher_is_better=False)
    assert one(s.composite([noise]), output="a")["score"] == pytest.approx(0.8)


def test_weight_zero_is_reported_but_not_counted():
    scores = ek.score(TRACES, s.composite({checks.includes("a"): 1, StandInJudge(): 0}))
    assert scores["score"].to_list() == [1, 0, 1]
    assert ek.breakdown(scores).select("trace_id", "part", "score", "weight", "reason").rows()[
        -2:
    ] == [
        ("t2", "includes(a)", 1, 1, None),
        ("t2", "judge", None, 0, "no reply"),
    ]


def test_an_unsampled_part_makes_the_whole_unsampled():
    scores = ek.score(TRACES, s.composite([checks.includes("a"), s.token_f1().sample(0)]))
    assert scores["status"].to_list() == ["unsampled"] * 3


def test_a_part_that_no_trace_suits_gets_a_warning():
    with pytest.warns(ek.EvalkitWarning, match="recovery"):
        assert ek.score(TRACES, s.composite([s.recovery(), checks.includes("a")]))["score"][0] == 1
    with pytest.raises(ek.DataError, match="tool_calls"):
        ek.score(TRACES, s.composite([s.recovery()]))


@dataclass(frozen=True, kw_only=True)
class Only(Combination):
    part: Scorer
    output: str

    @property
    def parts(self):
        return (self.part,)

    async def combine(self, rows):
        mask = rows["output"] == self.output
        return spread(await rows.filter(mask).score(self.part), mask).select("score", "reason")


def test_a_part_is_computed_once_a_row_and_only_where_it_is_wanted():
    judge = StandInJudge()
    narrow = [Only(name=text, part=judge, output=text) for text in ("b", "a", "none")]
    assert ek.score(TRACES, narrow)["score"].to_list()[:6] == [None, 0.5, None, 0.5, None, None]
    assert sorted(judge.sent) == ["t0", "t1"]

    judge.sent.clear()
    nested = s.composite([s.composite([judge], name="inner"), judge])
    scores = ek.score(TRACES, [*narrow, nested, judge])
    assert sorted(judge.sent) == ["t0", "t1", "t2"]
    assert scores.filter(scorer="judge")["status"].to_list() == ["ok", "ok", "error"]


def test_breakdown_survives_csv_and_pandas(tmp_path):
    scores = ek.score(TRACES, [s.token_f1(), s.composite([checks.includes('"中\\'), s.token_f1()])])
    scores.write_csv(tmp_path / "scores.csv")
    parts = ek.breakdown(pl.read_csv(tmp_path / "scores.csv").to_pandas())
    assert parts["part"].tolist() == ['includes("中\\)', "token_f1"] * 3
    assert ek.breakdown(ek.score(TRACES, s.token_f1())).select("part", "score").is_empty()


def test_version_follows_weights_and_parts_but_not_names_or_order():
    a, b = s.token_f1(), s.exact_match()
    assert s.composite({a: 1, b: 2}).version == s.composite({b: 2, a.named("x"): 1}).version
    others = [{a: 1, b: 2}, {a: 2, b: 1}, {a: 1, b.where(pl.col("trial") == 0): 2}]
    assert len({s.composite(weights).version for weights in others}) == 3
