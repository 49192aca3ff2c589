"""Mastra: stored messages, score listings, and the LibSQL file that holds both."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

from evalkit.errors import ReadError
from evalkit.readers.carried import direction, one_per_scorer, score_row
from evalkit.readers.formats import Format
from evalkit.readers.messages import conversation_row, is_conversation, packed
from evalkit.readers.messages.values import Record, decoded, dig, first, microseconds, objects, text
from evalkit.readers.passes import each
from evalkit.readers.source import Source
from evalkit.readers.spans.declared import as_data, declared

_SQLITE = b"SQLite format 3\0"
_TABLES = ("mastra_messages", "mastra_scorers")
_Stored = tuple[Record, int]  # a row and its line


def _detect(source: Source) -> bool:
    if source.head.startswith(_SQLITE):
        return bool(_database(source, limit=0))
    row = _listed(source.peek()[0])[0]
    if "scorerId" in row:
        return "score" in row and ("runId" in row or "entityId" in row)
    return _thread(row) is not None and "role" in row and "createdAt" in row and "content" in row


def _listed(record: Record) -> list[Record]:
    listing = first(record, "scores", "messages") if "id" not in record else None
    return [record] if listing is None else objects(listing)


def _thread(row: Record) -> str | None:
    return text(row.get("threadId") or row.get("thread_id"))


def _database(source: Source, limit: int = -1) -> dict[str, list[Record]]:
    import apsw  # the standard library's SQLite may be too old to decode JSONB

    def cell(value: Any) -> Any:
        if type(value) is not bytes:
            return value
        return (
            apsw.jsonb_decode(value) if apsw.jsonb_detect(value) else value.decode(errors="replace")
        )

    tables = {}
    try:
        with closing(
            apsw.Connection(str(source.path), flags=apsw.SQLITE_OPEN_READONLY)
        ) as database:
            database.set_busy_timeout(5000)
            present = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name IN (?, ?)"
            for (table,) in database.execute(present, _TABLES).fetchall():
                cursor = database.execute(f"SELECT * FROM {table} LIMIT ?", (limit,))
                cursor.row_trace = lambda cursor, row: {
                    name: cell(value)
                    for (name, _), value in zip(cursor.get_description(), row, strict=True)
                    if value is not None
                }
                tables[str(table)] = list(cursor)
    except (apsw.Error, ValueError, RecursionError) as error:
        raise ReadError(f"{source.name} can't be read as a Mastra database: {error}") from error
    return tables


def _rows(source: Source) -> tuple[list[_Stored], list[_Stored]]:
    """The source's messages and its scores."""
    if source.head.startswith(_SQLITE):
        tables = _database(source)
        messages, scores = ([(r, n) for n, r in enumerate(tables.get(t, ()), 1)] for t in _TABLES)
        return messages, scores
    messages, scores = [], []
    for rows in each(source, lambda record, line: [(row, line) for row in _listed(record)]):
        for stored in rows:
            (scores if "scorerId" in stored[0] else messages).append(stored)
    return messages, scores


def _runs(scores: list[_Stored]) -> dict[str, list[_Stored]]:
    """Scores by what they scored: a run or, where its steps were scored apart, one of those."""
    runs: dict[str, dict[str | None, list[_Stored]]] = {}
    for row, line in scores:
        run_id = text(row.get("runId") or row.get("traceId") or row.get("id")) or f"line {line}"
        runs.setdefault(run_id, {}).setdefault(text(row.get("entityId")), []).append((row, line))
    return {
        run_id if len(entities) == 1 else f"{run_id}/{entity}": rows
        for run_id, entities in runs.items()
        for entity, rows in entities.items()
    }


def _read(source: Source) -> Iterator[Record]:
    messages, scores = _rows(source)
    rows: list[Record] = []
    scored: set[str | None] = set()
    for run_id, ((score, line), *_) in _runs(scores).items():
        with source.guard(line):
            given, returned = decoded(score.get("input")), decoded(score.get("output"))
            rows.append({"trace_id": run_id, **_run(score, given, returned)})
            scored.update(text(m.get("id")) for m in objects(dig(given, "inputMessages")))
            scored.update(text(m.get("id")) for m in objects(returned))
    scored.discard(None)
    threads: dict[str | None, list[_Stored]] = {}
    for stored in messages:
        threads.setdefault(_thread(stored[0]), []).append(stored)
    for thread, found in threads.items():
        with source.guard(found[0][1]):
            ordered = sorted([_decoded(message) for message, _ in found], key=_time)
            if rest := _unscored(ordered, scored) if scored else ordered:
                row = conversation_row(rest)
                row["trace_id"], row["started_at"] = thread, _time(rest[0]) or None
                rows.append(row)
    yield from sorted(rows, key=lambda row: row["started_at"] or 0) if messages else rows


def _decoded(message: Record) -> Record:
    content = message["content"]
    return {**message, "content": decoded(content)} if type(content) is str else message


def _time(message: Record) -> int:
    return microseconds(message.get("createdAt")) or 0


def _unscored(messages: list[Record], scored: set[str | None]) -> list[Record]:
    """A thread without the turns that are traces already, as scored runs."""
    turns: list[list[Record]] = []
    for message in messages:
        if not turns or (message.get("role") == "user" and turns[-1][-1].get("role") != "user"):
            turns.append([])
        turns[-1].append(message)
    kept = (turn for turn in turns if scored.isdisjoint(text(m.get("id")) for m in turn))
    return [message for turn in kept for message in turn]


def _run(score: Record, given: Any, returned: Any) -> Record:
    asked = objects(dig(given, "inputMessages"))
    if asked and is_conversation(returned):
        row = conversation_row([*objects(given.get("systemMessages")), *asked, *objects(returned)])
    else:  # a workflow or one of its steps
        row = {
            "input": declared(asked or given, "user") or as_data(given),
            "output": declared(returned, "assistant") or as_data(returned),
        }
    row["started_at"] = (_time(asked[0]) if asked else None) or _time(score) or None
    row["sample_id"] = text(score.get("datasetItemId"))
    row["entity_id"] = text(score.get("entityId"))
    return row


def _scores(source: Source) -> Iterator[Record]:
    for run_id, stored in _runs(_rows(source)[1]).items():
        for row in one_per_scorer(_score(score) for score, _ in stored):
            yield {**row, "trace_id": run_id}


def _score(row: Record) -> Record:
    name, has_judge = text(row.get("scorerId")), dig(decoded(row.get("scorer")), "hasJudge")
    if has_judge is None:
        has_judge = any(value for key, value in row.items() if key.endswith("Prompt"))
    kind = "judge" if has_judge else "rule"
    return score_row(
        name, row.get("score"), row.get("reason"), kind, higher_is_better=direction(name)
    )


FORMAT = Format("mastra", _detect, lambda source: packed(_read(source)), _scores)
