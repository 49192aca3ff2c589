"""promptfoo's results, as one JSON document or one result a line."""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from typing import TypeVar

from evalkit.frames.literals import dumps
from evalkit.readers.carried import one_per_scorer, score_row
from evalkit.readers.formats import Format
from evalkit.readers.messages import conversation_row, packed
from evalkit.readers.messages.shapes import message_list
from evalkit.readers.messages.values import (
    Record,
    count,
    decoded,
    dig,
    mapping,
    number,
    objects,
    text,
)
from evalkit.readers.passes import drained, each
from evalkit.readers.source import Source
from evalkit.readers.spans.declared import declared
from evalkit.readers.table import Table

T = TypeVar("T")

_ERROR = 2  # a `failureReason`; promptfoo stores these results with a score of 0
_JUDGES = (
    *("llm-rubric", "model-graded", "factuality", "g-eval", "answer-relevance", "context-"),
    *("select-best", "conversation-relevance", "search-rubric", "promptfoo:redteam"),
)
# How the reason begins when a user's own check crashed, which promptfoo also stores as 0.
_CRASHES = (
    *("Custom function threw error:", "Python code execution failed:"),
    *("Ruby code execution failed:", "Webhook error:", "Scoring function error:"),
)


def _listed(record: Record) -> list[Record]:
    results = record.get("results", [record])
    return list(results["results"] if type(results) is dict else results)


def _detect(source: Source) -> bool:
    result = _listed(source.peek()[0])[0]
    return "success" in result and "namedScores" in result and "prompt" in result


def _results(source: Source, convert: Callable[[Record], T]) -> Iterator[tuple[T, Record]]:
    """What `convert` makes of each result, with the columns that identify it."""
    found: list[tuple[T | None, str | None, tuple[int, str], tuple[str, str, str]]] = []

    def read(record: Record, line: int) -> None:
        for result in _listed(record):
            get = result.get
            case, provider = mapping(get("testCase")), mapping(get("provider"))
            identity = dumps([get("vars"), case.get("description"), case.get("assert")])
            name, prompt = provider.get("label") or provider.get("id"), mapping(get("prompt"))
            column = (str(name), str(prompt.get("label")), str(get("promptIdx")))
            made = None  # a broken result still counts, so that traces and scores agree on ids
            with source.guard(line):
                made = convert(result)
            found.append((made, text(get("id")), (count(get("testIdx")) or 0, identity), column))

    deque(each(source, read), maxlen=0)
    # Repeats of a test have indexes of their own, so a sample is known by its content.
    samples: dict[str, str] = {}
    for _, identity in sorted({test for _, _, test, _ in found}):
        samples.setdefault(identity, str(len(samples)))
    variants = _variants({column for _, _, _, column in found})
    trials: Counter[tuple[str, str]] = Counter()
    for made, own_id, (_, identity), column in drained(found):
        sample, variant = key = samples[identity], variants[column]
        trace_id = own_id or f"{variant}:{sample}:{trials[key]}"
        ids = {"trace_id": trace_id, "sample_id": sample, "variant": variant, "trial": trials[key]}
        trials[key] += 1
        if made is not None:
            yield made, ids


def _variants(columns: set[tuple[str, str, str]]) -> dict[tuple[str, str, str], str]:
    """The shortest names that tell the columns of promptfoo's table apart."""
    for length in (1, 2, 3):
        names = {column: " | ".join(column[:length]) for column in columns}
        if len(set(names.values())) == len(columns):
            break
    return names


def _error(result: Record) -> str | None:
    """Why a result has no grade. `error` alone doesn't say: failed assertions fill it too."""
    ungraded = result.get("error") and not result.get("gradingResult")
    if result.get("failureReason") == _ERROR or ungraded or dig(result, "response", "error"):
        return text(dig(result, "response", "error") or result.get("error")) or "error"
    return None


def _row(result: Record) -> Record:
    response, prompt = mapping(result.get("response")), dig(result, "prompt", "raw")
    output, usage = response.get("output"), mapping(response.get("tokenUsage"))
    row: Record = {"input": text(prompt), "output": text(output)}
    if messages := message_list(decoded(prompt)):
        row["input"] = declared(messages, "user")
        reply = [{"role": "assistant", "content": row["output"]}] if output else []
        row["messages"] = conversation_row([*messages, *reply])["messages"]
    calls = objects(dig(output, "tool_calls") or output)
    if calls and all("function" in call for call in calls):
        fields = conversation_row([{"role": "assistant", "tool_calls": calls}])
        row["tool_calls"] = fields["tool_calls"]
    assertions = objects(dig(result, "testCase", "assert"))
    expected = [text(a.get("value")) for a in assertions if a.get("type") == "equals"]
    context = dig(result, "vars", "context")
    row.update(
        expected=expected or None,
        context=[context] if type(context) is str else None,
        input_tokens=count(usage.get("prompt")) or None,
        output_tokens=count(usage.get("completion")) or None,
        cost_usd=number(response.get("cost", result.get("cost") or None)),
        duration_ms=None if response.get("cached") else number(result.get("latencyMs")),
        error=_error(result) if output is None else None,  # or else a grader failed
        vars=text(result.get("vars")),
    )
    return row


def _read(source: Source) -> Iterator[Table]:
    return packed(ids | row for row, ids in _results(source, _row))


def _scores(source: Source) -> Iterator[Record]:
    for rows, ids in _results(source, _graded):
        yield from ({**row, "trace_id": ids["trace_id"]} for row in rows)


def _graded(result: Record) -> list[Record]:
    grading, error = mapping(result.get("gradingResult")), _error(result)
    parts = _parts(grading)
    if error:
        parts = [
            {"assertion": a, "reason": error} for a in objects(dig(result, "testCase", "assert"))
        ]
    rows = one_per_scorer(_assertion(part) for part in parts if dig(part, "assertion", "type"))
    named = {} if error else dict(mapping(result.get("namedScores")))
    are_means = "namedScoreWeights" in grading  # earlier releases store each metric's sum
    for row in rows:
        weighted = named.pop(row["scorer"], None)
        if are_means and row["score"] is not None and weighted is not None and 0 <= weighted <= 1:
            row["score"] = weighted
    rows += (score_row(name, value) for name, value in named.items())
    error = error or next((row["reason"] for row in rows if row.get("status") == "error"), None)
    if not error and (failed := next(filter(_failed, (*parts, grading)), None)):
        error = text(failed.get("reason")) or "error"
    overall = score_row(
        "promptfoo", None if error else result.get("score"), error or grading.get("reason")
    )
    if not error and not parts and grading.get("reason") == "No assertions":
        overall.update(score=None, status="skipped")
    return [overall, *rows]


def _parts(grading: Record) -> list[Record]:
    """Each assertion's result, without the details that follow it under the same assertion."""
    parts, owner, details = [], None, 0
    for part in objects(grading.get("componentResults")):
        if details:
            details -= 1
            if part.get("assertion") == owner:
                continue
        elif inner := part.get("componentResults"):
            owner, details = part.get("assertion"), len(inner)
        parts.append(part)
    return parts


def _failed(part: Record) -> bool:
    crashed = not part.get("score") and str(part.get("reason")).startswith(_CRASHES)
    return crashed or bool(dig(part, "metadata", "graderError"))


def _assertion(part: Record) -> Record:
    kind = str(part["assertion"]["type"])
    plain = kind.removeprefix("not-")
    return score_row(
        part["assertion"].get("metric") or kind,
        None if _failed(part) else part.get("score"),
        part.get("reason"),
        "judge" if plain.startswith(_JUDGES) else "embedding" if "similar" in plain else "rule",
    )


FORMAT = Format("promptfoo", _detect, _read, _scores)
