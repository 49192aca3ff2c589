import polars as pl
import pytest

import evalkit as ek
from evalkit import scorers as s
from tests.judges.server import failure

VECTORS = {"east": [2, 0], "west": [-1, 0], "north": [0, 1], "东北": [3, 4], "void": [0, 0]}


@pytest.fixture
def embedder(server):
    def behave(seen):
        texts = seen.body["input"]
        if "huge" in texts:
            return failure(400, "input is too long")
        data = [{"index": n, "embedding": VECTORS[text]} for n, text in enumerate(texts)]
        return {"data": data[::-1], "usage": {"prompt_tokens": 10 * len(texts)}}

    server.behave = behave
    return ek.Embedder("m", base_url=server.url, price=1)


def traces(*outputs, expected=("east", "north")):
    return pl.DataFrame({"output": outputs, "expected": [list(expected)] * len(outputs)})


def test_relevance_is_the_best_cosine_batched_and_cached(server, embedder, tmp_path):
    frame, scorer = traces("east", "东北", "west", " ", "east"), s.relevance(embedder)
    assert ek.estimate(frame, scorer)["calls"][0] == 1
    scores = ek.score(frame, scorer)
    assert scores["score"].to_list() == pytest.approx([1, 0.8, 0, 0, 1])
    assert (scores["kind"] == "embedding").all()
    assert scores["judge_input_tokens"].sum() == 40
    assert scores["judge_cost_usd"].sum() == pytest.approx(40e-6)
    assert [seen.path for seen in server.requests] == ["/v1/embeddings"]
    assert ek.score(frame, scorer)["judge_cached"].all()

    replayed = ek.Embedder("m", replies=ek.export_replies(scores, tmp_path / "replies.jsonl"))
    assert ek.score(frame, s.relevance(replayed))["score"].equals(scores["score"])
    assert s.relevance(replayed).run(output="new", expected="east").status == "error"
    assert len(server.requests) == 1


def test_a_negative_cosine_is_clipped(embedder):
    assert s.relevance(embedder).run(output="west", expected="east").score == 0


def test_one_bad_text_costs_one_row(embedder):
    scores = ek.score(traces("东北", "huge", "void", "west"), s.relevance(embedder))
    assert scores["status"].to_list() == ["ok", "error", "error", "ok"]


def test_a_function_gets_batches_and_must_answer_each_text():
    batches = []

    def encode(texts):
        batches.append(len(texts))
        return [VECTORS[text] for text in texts]

    scores = ek.score(traces("东北", "west"), s.relevance(ek.Embedder(encode, batch_size=3)))
    assert (scores["score"].to_list(), batches) == (pytest.approx([0.8, 0]), [3, 1])
    assert s.relevance(lambda texts: [[1, 0]]).run(output="a", expected="b").status == "error"
