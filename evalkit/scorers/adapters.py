"""Another library's scorer, run as one of ours."""

import dis
import json
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from evalkit.errors import ArgumentError
from evalkit.frames.schemas import TRACES, Kind
from evalkit.scorers.rules import arguments
from evalkit.scoring.functions import from_function, read_result
from evalkit.scoring.outcome import Result
from evalkit.scoring.protocol import Scorer

_Reply = tuple[Any, str | None]


def adapt(
    foreign: Any,
    *,
    name: str | None = None,
    higher_is_better: bool = True,
    kind: Kind | None = None,
    needs: arguments.Texts | None = None,
    parse: Callable[[str], Any] | None = None,
    pick: str | None = None,
    concurrency: int = 16,
    timeout: float | None = 300,
) -> Scorer:
    """Wrap an autoevals scorer or a pydantic-evals evaluator.

    It is tried against each accepted answer, and the best score is kept. Any model calls that it
    makes are its own: they are outside evalkit's cache, budget and cost columns.

    Args:
        kind: By default, "judge" or "embedding" if it holds a model, else "rule".
        needs: Columns without which a trace is skipped. By default, those that its code reads.
        parse: Turns the output and each accepted answer from text into what it takes, such as
            `float` or `json.loads`.
        pick: Which result to use, if the evaluator returns several.
    """
    if isinstance(foreign, type):
        raise ArgumentError(f"`adapt` takes an instance: write adapt({foreign.__name__}(...)).")
    libraries = {base.__module__.partition(".")[0] for base in type(foreign).__mro__}
    if "autoevals" in libraries:
        call, title, reads = _call_autoevals, foreign._name(), _autoevals_reads(foreign)
    elif "pydantic_evals" in libraries:
        call, title = _call_pydantic, foreign.get_default_evaluation_name()
        reads = _pydantic_reads(foreign)
    else:
        raise ArgumentError(
            f"`adapt` takes an autoevals scorer or a pydantic-evals evaluator, not "
            f"{type(foreign).__name__}. Call anything else from a function under @ek.scorer."
        )
    return from_function(
        _Adapter(call, foreign, parse, pick, higher_is_better),
        name=name or title,
        higher_is_better=higher_is_better,
        declared_kind=arguments.one_of(
            "kind", kind or _kind(foreign), "rule", "judge", "embedding"
        ),
        requires=("output", *(reads if needs is None else arguments.texts("needs", needs))),
        read=_unchanged,
        concurrency=concurrency,
        timeout=timeout,
    )


def _unchanged(result: Result) -> Result:
    return result


def _kind(foreign: Any) -> Kind:
    lineage = " ".join(base.__name__ for base in type(foreign).__mro__)
    if "Embedding" in lineage:
        return "embedding"
    return "judge" if "OpenAI" in lineage or hasattr(foreign, "model") else "rule"


def _names_loaded(function: Any) -> set[str]:
    loads = [op.argval for op in dis.get_instructions(function) if "LOAD_" in op.opname]
    names = [name for load in loads for name in (load if isinstance(load, tuple) else [load])]
    return {name for name in names if isinstance(name, str)}


def _autoevals_reads(foreign: Any) -> list[str]:
    if hasattr(foreign, "messages"):  # a prompt template, which may or may not show the reference
        return [column for column in ("expected",) if "{expected}" in json.dumps(foreign.messages)]
    loaded = _names_loaded(foreign._run_eval_sync)
    return [column for column in ("expected", "context") if column in loaded]


def _pydantic_reads(foreign: Any) -> list[str]:
    loaded = _names_loaded(getattr(foreign, "function", foreign.evaluate))
    if not getattr(foreign, "include_expected_output", True):
        loaded.discard("expected_output")
    columns = {"expected_output": "expected", "duration": "duration_ms"}
    return [column for attribute, column in columns.items() if attribute in loaded]


@dataclass(frozen=True)
class _Adapter:
    call: Callable[..., Awaitable[Any]]
    foreign: Any
    parse: Callable[[str], Any] | None
    pick: str | None
    higher_is_better: bool

    async def __call__(self, **trace: Any) -> Result:
        parse = self.parse or str
        answers = [parse(answer) for answer in trace["expected"] or ()] or [None]
        output = parse(trace["output"])
        results = []
        for answer in answers:
            value, reason = await self.call(self, trace, output, answer)
            results.append(
                read_result((value, reason or f"{type(self.foreign).__name__} gave {value}."))
            )
        scored = [result for result in results if result[0] is not None] or results[:1]
        return (max if self.higher_is_better else min)(scored, key=lambda result: result[0] or 0)


async def _call_autoevals(
    adapter: _Adapter, trace: dict[str, Any], output: Any, answer: Any
) -> _Reply:
    given = {column: trace[column] for column in ("input", "context") if trace[column] is not None}
    result = await adapter.foreign.eval_async(output, answer, **given)
    if result.error is not None:
        raise RuntimeError(result.error)
    return result.score, (result.metadata or {}).get("rationale")


async def _call_pydantic(
    adapter: _Adapter, trace: dict[str, Any], output: Any, answer: Any
) -> _Reply:
    from pydantic_evals.evaluators import EvaluatorContext
    from pydantic_evals.otel._errors import SpanTreeRecordingError

    usage = ("input_tokens", "output_tokens", "cost_usd", "steps")
    context = EvaluatorContext(
        name=trace["trace_id"],
        inputs=trace["input"],
        metadata={column: value for column, value in trace.items() if column not in TRACES},
        expected_output=answer,
        output=output,
        duration=float("nan") if trace["duration_ms"] is None else trace["duration_ms"] / 1000,
        _span_tree=SpanTreeRecordingError("A trace in evalkit holds tool_calls, not spans."),
        attributes={},
        metrics={column: trace[column] for column in usage if trace[column] is not None},
    )
    result = await adapter.foreign.evaluate_async(context)
    if isinstance(result, Mapping):
        if not result:
            return None, "The evaluator returned no result."
        key = adapter.pick or (next(iter(result)) if len(result) == 1 else None)
        if key not in result:
            raise ArgumentError(f"the evaluator returned {list(result)}; choose one with pick=")
        result = result[key]
    return getattr(result, "value", result), getattr(result, "reason", None)
