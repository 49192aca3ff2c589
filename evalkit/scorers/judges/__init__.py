"""Scorers that ask a model."""

from evalkit.scorers.judges.answers import answer_relevancy, answer_similarity, noise_sensitivity
from evalkit.scorers.judges.criteria import Criterion, judge, rubric
from evalkit.scorers.judges.custom import custom_judge
from evalkit.scorers.judges.embedding import relevance
from evalkit.scorers.judges.grounding import context_recall, faithfulness, hallucination
from evalkit.scorers.judges.presets import (
    answer_completeness,
    prompt_alignment,
    tone_judge,
    trajectory_quality,
)
from evalkit.scorers.judges.retrieval import context_precision, context_relevance
from evalkit.scorers.judges.safety import bias, toxicity
from evalkit.scorers.judges.steps import multi_turn_judge, tool_call_judge, trajectory_judge
from evalkit.scorers.judges.summary import summarization
from evalkit.scorers.judges.verdict import llm_judge
from evalkit.scorers.judges.voting import panel

__all__ = [
    "Criterion",
    "answer_completeness",
    "answer_relevancy",
    "answer_similarity",
    "bias",
    "context_precision",
    "context_recall",
    "context_relevance",
    "custom_judge",
    "faithfulness",
    "hallucination",
    "judge",
    "llm_judge",
    "multi_turn_judge",
    "noise_sensitivity",
    "panel",
    "prompt_alignment",
    "relevance",
    "rubric",
    "summarization",
    "tone_judge",
    "tool_call_judge",
    "toxicity",
    "trajectory_judge",
    "trajectory_quality",
]
