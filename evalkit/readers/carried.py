"""What the formats share in reporting the scores that their files carry."""

import re
from collections.abc import Iterable
from functools import lru_cache
from statistics import fmean
from typing import Any

from evalkit.readers.messages.values import Record, number, text

# The built-in evaluators of Langfuse, LangSmith, Mastra and Phoenix that count a fault.
_FAULT = re.compile(r"(hallucination|toxicity|bias)([-_ ]?(scorer|evaluator|score))?", re.I)


def score_row(
    scorer: Any, value: Any, reason: Any = None, kind: str | None = None, **more: Any
) -> Record:
    """One score. A value that is missing or not a single value makes an `error` row."""
    row = {"scorer": text(scorer), "score": value, "reason": text(reason), "kind": kind, **more}
    if type(value) is bool:
        row["score"] = float(value)
    elif value is None or type(value) in (list, dict):
        problem = "no score" if value is None else f"{text(value)}, which is not one score"
        row.update(score=None, status=row.get("status") or "error")
        row["reason"] = row["reason"] if value is None and reason else f"The scorer gave {problem}."
    return row


@lru_cache(maxsize=1024)
def direction(scorer: str | None) -> bool:
    """Whether higher is better, for tools that record only a scorer's name."""
    return _FAULT.fullmatch(scorer or "") is None


def one_per_scorer(rows: Iterable[Record]) -> list[Record]:
    """A trace's scores, with the mean standing for a scorer that scored it more than once."""
    grouped: dict[str, list[Record]] = {}
    for row in rows:
        grouped.setdefault(row["scorer"], []).append(row)
    return [group[0] if len(group) == 1 else _mean(group) for group in grouped.values()]


def _mean(rows: list[Record]) -> Record:
    values = [value for row in rows if (value := number(row["score"])) is not None]
    if len(values) < len(rows):
        if all(row["score"] == rows[0]["score"] for row in rows):
            return rows[0]
        failed = next(row for row in rows if number(row["score"]) is None)
        reason = f"Not all of its {len(rows)} scores are numbers. {failed['reason'] or ''}"
        return {**failed, "score": None, "status": "error", "reason": reason.strip()}
    reasons = " | ".join(dict.fromkeys(row["reason"] for row in rows if row["reason"]))
    reason = f"Mean of {len(rows)} scores. {reasons}"
    return {**rows[0], "score": fmean(values), "reason": reason.strip()}
