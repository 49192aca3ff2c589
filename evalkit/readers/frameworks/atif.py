"""Harbor's Agent Trajectory Interchange Format, with continuations and sub-agents."""

import re
import warnings
from collections.abc import Iterator
from itertools import repeat
from pathlib import Path

from xxhash import xxh3_64_hexdigest

from evalkit.errors import EvalkitWarning, ReadError
from evalkit.frames.literals import dumps, loads
from evalkit.readers.formats import Format
from evalkit.readers.messages import Conversation, packed
from evalkit.readers.messages.parts import add_parts, result_text
from evalkit.readers.messages.values import (
    Record,
    count,
    mapping,
    microseconds,
    number,
    objects,
    plus,
    text,
)
from evalkit.readers.passes import each
from evalkit.readers.source import Source
from evalkit.readers.streams import read_whole

_CONTINUATION = re.compile(r"\.cont-\d+\.json$")
_LONGEST_NAME = 255
_Part = tuple[Record, Path | None]  # a trajectory, and the file that it is in


def _detect(source: Source) -> bool:
    return str(source.peek()[0].get("schema_version")).startswith("ATIF-")


class _Files:
    """The trajectories that were asked for, and those that they refer to. Each is used once."""

    def __init__(self, given: dict[Path, Record]) -> None:
        self.given = given
        self.used: set[Path] = set()
        self.missing: list[str] = []

    def report(self, source: Source) -> None:
        if self.missing:
            listed = ", ".join(self.missing[:5]) + " ..." * (len(self.missing) > 5)
            message = f"{source.name} refers to trajectories that are not in its folder"
            warnings.warn(f"{message}, which are left out: {listed}", EvalkitWarning, stacklevel=2)

    def locate(self, reference: str, part: _Part) -> Path | None:
        trajectory, path = part
        if path is None or "\0" in reference or len(reference) > _LONGEST_NAME:
            return None
        target = (path.parent / reference).resolve()
        if target.is_relative_to(path.parent) and target.is_file():
            return target
        if suffix := _CONTINUATION.search(reference):  # both files were renamed alike
            stem = _CONTINUATION.sub("", path.name).removesuffix(".json")
            target = path.with_name(stem + suffix[0])
            if target in self.given and self.given[target].get("session_id") == trajectory.get(
                "session_id"
            ):
                return target
        return None

    def follow(self, reference: str, part: _Part) -> _Part | None:
        path = self.locate(reference, part)
        if path is None:
            self.missing.append(reference)
        if path is None or path in self.used:
            return None
        self.used.add(path)
        try:
            return self.given.get(path) or dict(loads(read_whole(path))), path
        except (ValueError, TypeError) as error:
            raise ReadError(f"{path}, which {part[1]} refers to, can't be read: {error}") from error


def _references(trajectory: Record) -> list[str]:
    """The files of a trajectory's sub-agents, unless it holds them itself."""
    steps = trajectory.get("steps")
    references = [
        reference
        for step in (steps if type(steps) is list else ())
        if type(step) is dict and type(observation := step.get("observation")) is dict
        if type(results := observation.get("results")) is list
        for result in results
        if type(result) is dict and "subagent_trajectory_ref" in result
        if not step.get("is_copied_context")
        for reference in objects(result["subagent_trajectory_ref"])
    ]
    if not references:
        return []
    held = {
        text(sub.get("trajectory_id")) for sub in objects(trajectory.get("subagent_trajectories"))
    }
    return [
        str(reference["trajectory_path"])
        for reference in references
        if reference.get("trajectory_path")
        and (text(reference.get("trajectory_id")) or "") not in held
    ]


def _read(source: Source) -> Iterator[Record]:
    path = source.path.resolve() if source.path else None
    files = _Files({})
    files.used.update([path] if path else [])
    yield from _runs(source, path, files)
    files.report(source)


def _read_together(sources: list[Source]) -> Iterator[Record]:
    given: dict[Path, Record] = {}
    files, referred = _Files(given), set[Path | None]()
    paths = {source: source.path.resolve() for source in sources if source.path}
    for source, path in paths.items():
        given[path] = mapping(next(iter(source.peek()), None))
    for path, trajectory in given.items():
        names = [*_references(trajectory), text(trajectory.get("continued_trajectory_ref"))]
        referred.update(files.locate(name, (trajectory, path)) for name in names if name)
    # A file that another refers to comes last, by when it has been read as part of that one.
    for source, path in sorted(paths.items(), key=lambda item: item[1] in referred):
        if path not in files.used:
            files.used.add(path)
            yield from _runs(source, path, files)
    files.report(sources[0])


def _runs(source: Source, path: Path | None, files: _Files) -> Iterator[Record]:
    for rows in each(source, lambda trajectory, _: _family((trajectory, path), files)):
        yield from rows


def _family(root: _Part, files: _Files) -> list[Record]:
    """The row of a run, then the rows of its sub-agents."""
    rows: list[Record] = []
    queue: list[tuple[_Part, Record | None]] = [(root, None)]
    for first_part, parent in queue:
        parts, children = [first_part], []
        for part in parts:
            trajectory, path = part
            if held := trajectory.get("subagent_trajectories"):
                children += [(sub, path) for sub in objects(held)]
            if names := _references(trajectory):
                children += filter(None, [files.follow(name, part) for name in names])
            if name := text(trajectory.get("continued_trajectory_ref")):
                parts += filter(None, [files.follow(name, part)])
        trajectory = first_part[0]
        row = _row([trajectory for trajectory, _ in parts], has_children=bool(children))
        agent, trace_id = mapping(trajectory.get("agent")), text(trajectory.get("trajectory_id"))
        if parent is not None:
            trace_id = f"{rows[0]['trace_id']}/{len(rows)}"  # its own is unique only in its parent
            row.update(parent_id=parent["trace_id"], step=text(agent.get("name")) or "sub-agent")
        elif trace_id is None and children:
            trace_id = xxh3_64_hexdigest(dumps(trajectory).encode())
        named = "/".join([str(agent[key]) for key in ("name", "model_name") if agent.get(key)])
        row.update(trace_id=trace_id, variant=parent["variant"] if parent else named or None)
        rows.append(row)
        queue += zip(children, repeat(row))
    return rows


def _row(parts: list[Record], has_children: bool) -> Record:
    conversation, cost, times = Conversation(), None, []
    for part in parts:
        for step in part["steps"]:
            if step.get("is_copied_context"):
                continue
            _add_step(conversation, step)
            if metrics := step.get("metrics"):
                conversation.spend(metrics)
                if "cost_usd" in metrics:
                    cost = plus(cost, number(metrics["cost_usd"]))
            if stamp := step.get("timestamp"):
                times.append(stamp)
    row = conversation.fields()
    start, end = (microseconds(times[0]), microseconds(times[-1])) if times else (None, None)
    duration = (end - start) / 1e3 if start and end and end > start else None
    row.update(cost_usd=cost, started_at=start, duration_ms=duration)
    # Final totals may include sub-agents and earlier files, so they serve only for a whole run.
    is_continuation = any(step.get("is_copied_context") for step in parts[0]["steps"][:2])
    if is_continuation and parts[0]["steps"][0].get("source") == "user":
        row["input"] = result_text(parts[0]["steps"][0].get("message"))
    totals = mapping(parts[0].get("final_metrics"))
    if (
        totals
        and len(parts) == 1
        and not (has_children or is_continuation or _references(parts[0]))
    ):
        for column, value in (
            ("input_tokens", count(totals.get("total_prompt_tokens"))),
            ("output_tokens", count(totals.get("total_completion_tokens"))),
            ("cost_usd", number(totals.get("total_cost_usd"))),
        ):
            row[column] = value if row[column] is None else row[column]
    return row


def _add_step(conversation: Conversation, step: Record) -> None:
    role = "assistant" if step["source"] == "agent" else str(step["source"])
    if type(message := step.get("message")) is list:
        add_parts(conversation, role, message)
    else:
        conversation.say(role, text(message) or "")
    calls = step.get("tool_calls") or ()
    for call in calls:
        conversation.call(
            call.get("tool_call_id"), call.get("function_name"), call.get("arguments")
        )
    for result in mapping(step.get("observation")).get("results") or ():
        call_id, content = result.get("source_call_id"), result_text(result.get("content"))
        if call_id or calls:
            conversation.answer(call_id, None, content)
        elif content:
            conversation.say("tool", content)


FORMAT = Format(
    "atif",
    _detect,
    lambda source: packed(_read(source)),
    read_together=lambda sources: packed(_read_together(sources)),
)
