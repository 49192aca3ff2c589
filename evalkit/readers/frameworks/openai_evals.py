"""The record log of openai/evals: a spec, then one event a line."""

from collections import deque
from collections.abc import Iterator

from evalkit.readers.carried import one_per_scorer, score_row
from evalkit.readers.formats import Format
from evalkit.readers.messages import conversation_row, packed
from evalkit.readers.messages.values import Record, dig, mapping, text
from evalkit.readers.passes import drained, each
from evalkit.readers.source import Source
from evalkit.readers.spans.declared import declared


def _detect(source: Source) -> bool:
    record = source.peek()[0]
    is_event = record.keys() >= {"run_id", "event_id", "sample_id", "type", "data"}
    return is_event or "completion_fns" in mapping(record.get("spec"))


def _samples(source: Source) -> Iterator[tuple[Record, list[Record]]]:
    """Each sample's trace and scores."""
    samples: dict[str, tuple[Record, list[Record]]] = {}
    variant = None

    def read(event: Record, line: int) -> None:
        nonlocal variant
        if "spec" in event:
            variant = ",".join(map(str, dig(event, "spec", "completion_fns") or ())) or None
        elif "final_report" not in event:
            trace_id = f"{event['run_id']}:{event['sample_id']}"
            if (sample := samples.get(trace_id)) is None:
                ids = {
                    "trace_id": trace_id,
                    "sample_id": text(event["sample_id"]),
                    "variant": variant,
                }
                sample = samples[trace_id] = ids, []
            _add(sample[0], sample[1], event)

    deque(each(source, read), maxlen=0)
    return drained(list(samples.values()))


def _add(trace: Record, scores: list[Record], event: Record) -> None:
    kind, data = event["type"], mapping(event["data"])
    if kind == "sampling" and "output" not in trace:  # any later sampling is a grader's
        prompt, sampled = data.get("prompt"), data.get("sampled")
        output = text(sampled[0] if type(sampled) is list and sampled else sampled)
        messages = prompt if type(prompt) is list else [{"role": "user", "content": prompt}]
        reply = {"role": "assistant", "content": output, "usage": data.get("usage")}
        trace.update(conversation_row([*messages, reply]), started_at=event.get("created_at"))
        trace.update(input=declared(messages, "user"), output=output, steps=1)
    elif kind == "match":
        expected = data.get("expected")
        trace["expected"] = (
            expected if expected is None or type(expected) is list else [text(expected)]
        )
        scores.append(score_row("match", data.get("correct"), kind="rule"))
    elif kind == "metrics" and "choice" in data:
        value = None if data["choice"] == "__invalid__" else data.get("score")
        scores.append(score_row("modelgraded", value, f"Chose {data['choice']}.", "judge"))
    elif kind == "metrics":
        scores += (score_row(k, v) for k, v in data.items() if type(v) in (int, float, bool))
    elif kind == "error":
        trace["error"] = text(data.get("message")) or "error"


def _scores(source: Source) -> Iterator[Record]:
    for trace, scores in _samples(source):
        yield from ({**row, "trace_id": trace["trace_id"]} for row in one_per_scorer(scores))


FORMAT = Format(
    "openai_evals", _detect, lambda s: packed(trace for trace, _ in _samples(s)), _scores
)
