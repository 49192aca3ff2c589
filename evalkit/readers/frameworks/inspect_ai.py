"""Inspect AI logs, as `.eval` archives or JSON. A trace is one epoch of one sample."""

import re
from collections.abc import Iterator
from typing import Any

from evalkit.errors import ReadError
from evalkit.frames.literals import dumps
from evalkit.readers.carried import score_row
from evalkit.readers.formats import Format
from evalkit.readers.messages import Packer, conversation_row
from evalkit.readers.messages.usage import tokens
from evalkit.readers.messages.values import Record, dig, first, mapping, number, objects, plus, text
from evalkit.readers.source import Source
from evalkit.readers.spans.declared import declared
from evalkit.readers.table import Table

_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_HEADERS = ("header.json", "_journal/start.json")  # an unfinished run has only the second
_FIRST_MEMBER = re.compile(rb"PK\x03\x04.{26}(_journal/|samples/|header.json|summaries.json)", re.S)
_ATTACHMENT = "attachment://"


def _detect(source: Source) -> bool:
    if _FIRST_MEMBER.match(source.head):
        return True
    log = source.peek()[0]
    return "status" in log and "task" in mapping(log.get("eval"))


def _samples(source: Source) -> Iterator[tuple[Record, Record, int]]:
    """Each sample with its log's `eval` record and its line, by epoch and then id."""
    if not source.head.startswith(b"PK"):
        for log, line in source.records():
            with source.guard(line):
                for sample in log.get("samples") or ():
                    yield log["eval"], sample, line
        return
    from evalkit.readers.archives import open_archive

    with open_archive(source) as archive:
        header = next((name for name in _HEADERS if name in archive.members), None)
        if header is None:
            raise ReadError(f"{source.name} has no {_HEADERS[0]}, so it is not an Inspect log.")
        spec: Record = {}
        with source.guard(0):
            spec = dict(archive.read_json(header)["eval"])
        names = [name for name in archive.members if re.match(r"samples/.*\.json$", name)]
        for name in sorted(names, key=_position):
            with source.guard(0):
                yield spec, archive.read_json(name), 0


def _position(name: str) -> tuple[str, str]:
    sample_id, _, epoch = name.removeprefix("samples/").removesuffix(".json").rpartition("_epoch_")
    return epoch.zfill(9), sample_id.zfill(20) if sample_id.isdecimal() else sample_id


def _trace_id(spec: Record, sample: Record) -> str:
    log = first(spec, "eval_id", "task_id", "run_id", "task")
    return f"{log}:{sample['id']}:{sample.get('epoch', 1)}"


def _read_together(sources: list[Source]) -> Iterator[Table]:
    rows, packer = [], Packer()
    for source in sources:
        for spec, sample, line in _samples(source):
            with source.guard(line):
                rows.append(packer.add(_row(spec, sample)))
    if len({row["task_name"] for row in rows}) > 1:  # every task has a sample 1
        for row in rows:
            row["sample_id"] = f"{row['task_name']}/{row['sample_id']}"
    return packer.tables(rows)


def _row(spec: Record, sample: Record) -> Record:
    get = sample.get
    row = conversation_row(get("messages"))
    output = mapping(get("output"))
    answer = output.get("completion") or declared(output, "assistant")
    task, target, seconds = get("input"), get("target"), number(get("total_time"))
    error = get("error")
    row.update(
        _usage(sample),
        trace_id=_trace_id(spec, sample),
        sample_id=text(sample["id"]),
        variant=text(spec.get("model")),
        trial=get("epoch"),
        input=task if type(task) is str else declared(task, "user") or row["input"],
        output=text(answer) or row["output"],
        expected=target if type(target) is list else [target] if target else None,
        duration_ms=None if seconds is None else seconds * 1e3,
        started_at=get("started_at") or dig((objects(get("events")) or [{}])[0], "timestamp"),
        error=text(dig(error, "message") or error or None),
        task_name=text(spec.get("task")),
    )
    if metadata := get("metadata"):
        row["metadata"] = metadata
    if attachments := mapping(get("attachments")):
        row.update({key: _resolved(row[key], attachments) for key in ("input", "output")})
        for message in row["messages"]:
            message.content = _resolved(message.content, attachments)
        for call in row["tool_calls"]:
            call.result = _resolved(call.result, attachments)
            if _ATTACHMENT in (call.args or ""):
                call.args = _resolved_json(call.args, attachments)
    return row


def _resolved(value: str | None, attachments: Record) -> str | None:
    if value and value.startswith(_ATTACHMENT):
        return text(attachments.get(value.removeprefix(_ATTACHMENT), value))
    return value


def _resolved_json(args: str, attachments: Record) -> str:
    def content(reference: re.Match[str]) -> str:
        return dumps(attachments[reference[1]]) if reference[1] in attachments else reference[0]

    return re.sub(rf'"{_ATTACHMENT}(\w+)"', content, args)


def _model_calls(sample: Record) -> Iterator[tuple[Record, str | None]]:
    """Each model event, with the name of the scorer that made it if one did."""
    scorer_of: dict[Any, str] = {}  # by span id
    step: str | None = None  # older logs bracket a scorer's events with steps
    events = objects(sample.get("events"))
    for event in events:
        kind = event.get("event")
        if kind == "model":
            scorer = scorer_of.get(event.get("span_id"), step)
            yield event, "" if scorer is None and event.get("origin") == "scorer" else scorer
        elif kind == "span_begin":
            if event.get("type") in ("scorers", "scorer"):
                scorer_of[event.get("id")] = str(event.get("name"))
            elif event.get("parent_id") in scorer_of:
                scorer_of[event.get("id")] = scorer_of[event["parent_id"]]
        elif kind == "step" and event.get("type") == "scorer":
            step = str(event.get("name")) if event.get("action") == "begin" else None
        elif event.get("events") and step is None:  # older logs nest a tool's own events
            for inner, _ in _model_calls(event):
                yield inner, None


def _usage(sample: Record) -> Record:
    """The agent's usage. The sample's own total includes its graders'."""
    calls = list(_model_calls(sample))
    usages = [dig(event, "output", "usage") for event, scorer in calls if scorer is None]
    steps = {"steps": len(usages)} if usages else {}
    if not sample.get("events") and not any(map(_is_graded, mapping(sample.get("scores")))):
        usages = list(mapping(sample.get("model_usage")).values())
    sent = received = None
    for usage in usages:
        more_sent, more_received = tokens(usage)
        sent, received = plus(sent, more_sent), plus(received, more_received)
    costs = [number(dig(usage, "total_cost")) for usage in usages if usage]
    cost = sum(filter(None, costs)) if costs and None not in costs else None
    return {"input_tokens": sent, "output_tokens": received, "cost_usd": cost, **steps}


def _is_graded(scorer: str) -> bool:
    return scorer.startswith("model_graded")


def _scores(source: Source) -> Iterator[Record]:
    rows: list[Record] = []
    failures: list[tuple[str, str, set[str]]] = []
    names: dict[str, None] = {}
    judges: set[str | None] = set()
    for spec, sample, line in _samples(source):
        with source.guard(line):
            trace_id, scored = _trace_id(spec, sample), list(_sample_scores(sample))
            judges.update(scorer for _, scorer in _model_calls(sample))
            rows += ({**row, "trace_id": trace_id} for row in scored)
            names.update(dict.fromkeys(row["scorer"] for row in scored))
            if error := sample.get("error"):
                reason = f"The sample failed: {dig(error, 'message') or error}"
                failures.append((trace_id, reason, {row["scorer"] for row in scored}))
                declared_names = [
                    str(scorer.get("name")) for scorer in objects(spec.get("scorers"))
                ]
    for trace_id, reason, scored_names in failures:
        rows += (
            score_row(name, None, reason, trace_id=trace_id)
            for name in names or declared_names
            if name not in scored_names
        )
    for row in rows:
        scorer = row["scorer"].partition("/")[0]
        row["kind"] = "judge" if scorer in judges or _is_graded(scorer) else "rule"
        yield row


def _sample_scores(sample: Record) -> Iterator[Record]:
    for scorer, score in mapping(sample.get("scores")).items():
        value, reason = score.get("value"), first(score, "explanation", "reason")
        parts = {f"{scorer}/{key}": part for key, part in mapping(value).items()} or {scorer: value}
        for name, part in parts.items():
            yield score_row(name, _GRADES.get(part, part) if type(part) is str else part, reason)


FORMAT = Format(
    "inspect", _detect, lambda source: _read_together([source]), _scores, 0, _read_together
)
