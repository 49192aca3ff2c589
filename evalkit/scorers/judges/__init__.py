"""Scorers that ask a model."""

from evalkit.scorers.judges.custom import custom_judge
from evalkit.scorers.judges.embedding import relevance
from evalkit.scorers.judges.verdict import llm_judge

__all__ = ["custom_judge", "llm_judge", "relevance"]
