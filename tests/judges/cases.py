"""Two short traces that every judge applies to, and one of every judge."""

import polars as pl
from pydantic import BaseModel

import evalkit as ek
from evalkit import scorers as s


def trace(question, answer, expected, passage, city):
    call = {"id": "1", "name": "weather", "args": f'{{"city": "{city}"}}', "result": passage}
    return {
        "input": question,
        "output": answer,
        "expected": [expected],
        "context": [passage],
        "messages": [
            {"role": "user", "content": question},
            {"role": "assistant", "content": answer},
        ],
        "tool_calls": [{**call, "answered": True, "is_error": False}],
        "baseline_response": expected,
    }


def traces():
    english = trace(
        "Is it raining in Oslo?", "Yes, it is raining in Oslo.", "It rains.", "Oslo: rain", "Oslo"
    )
    chinese = trace("北京今天下雨吗？", "北京今天下雨。", "今天有雨。", "北京：今天有雨", "北京")
    return ek.read_traces([{"trace_id": "en", **english}, {"trace_id": "zh", **chinese}])


def plain(count, text="answer"):
    numbers = range(count)
    return pl.DataFrame(
        {
            "trace_id": [f"t{n}" for n in numbers],
            "input": [f"question {n}" for n in numbers],
            "output": [f"{text} {n}" for n in numbers],
        }
    )


class Politeness(BaseModel):
    reason: str
    polite: bool


def is_polite(reply):
    return reply.polite


def every_judge(model):
    return [
        s.llm_judge(model, "The output answers the question."),
        s.judge(model, {"准确": "回答与资料一致。", "brevity": "The output is short."}, scale=5),
        s.trajectory_quality(model),
        s.answer_completeness(model),
        s.faithfulness(model),
        s.hallucination(model),
        s.answer_relevancy(model),
        s.answer_similarity(model),
        s.prompt_alignment(model),
        s.tool_call_judge(model, ["weather", "book_flight"]),
        s.trajectory_judge(model),
        s.context_precision(model),
        s.context_relevance(model),
        s.context_recall(model),
        s.toxicity(model),
        s.bias(model),
        s.tone_judge(model),
        s.multi_turn_judge(model, "The assistant is polite."),
        s.rubric(model, "Mentions the weather\nNames the city"),
        s.summarization(model, source="context", max_questions=2),
        s.noise_sensitivity(model),
        s.custom_judge(
            model, prompt="Is this polite?\n{output}", reply=Politeness, score=is_polite
        ),
    ]


def one_token_judges(model):
    question = "The output answers the question."
    return [
        s.llm_judge(model, question, logprobs=True, name="llm_judge_p"),
        s.judge(model, [question], scale=5, logprobs=True, name="judge_p"),
        s.rubric(model, [question], logprobs=True, name="rubric_p"),
        s.multi_turn_judge(model, question, logprobs=True, name="multi_turn_p"),
        s.custom_judge(model, prompt=question, reply={"yes": 1, "no": 0}, logprobs=True, name="p"),
    ]
