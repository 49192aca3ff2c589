"""Mastra: stored messages, score listings, and the LibSQL file that holds both."""

from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from evalkit.errors import ReadError
from evalkit.readers.carried import direction, one_per_scorer, score_row
from evalkit.readers.formats import Format
from evalkit.readers.messages import Packer, conversation_row, is_conversation
from evalkit.readers.messages.values import Record, decoded, dig, first, microseconds, objects, text
from evalkit.readers.passes import each, each_group
from evalkit.readers.source import Source
from evalkit.readers.spans.declared import as_data, declared
from evalkit.readers.table import Table

if TYPE_CHECKING:
    import apsw

_SQLITE = b"SQLite format 3\0"
_MESSAGES, _SCORES = "mastra_messages", "mastra_scorers"
_Stored = tuple[Record, int]  # a row and its line
_LINE = itemgetter(1)


def _detect(source: Source) -> bool:
    if source.head.startswith(_SQLITE):
        with _database(source) as (_, present):
            return bool(present)
    row = _listed(source.peek()[0])[0]
    if "scorerId" in row:
        return "score" in row and ("runId" in row or "entityId" in row)
    return _thread(row) is not None and "role" in row and "createdAt" in row and "content" in row


def _listed(record: Record) -> list[Record]:
    listing = first(record, "scores", "messages") if "id" not in record else None
    return [record] if listing is None else objects(listing)


def _stored(record: Record, line: int) -> list[_Stored]:
    if type(record) is dict and "id" in record:
        return [(record, line)]
    return [(row, line) for row in _listed(record)]


def _thread(row: Record) -> str | None:
    thread = row.get("threadId") or row.get("thread_id")
    return thread if type(thread) is str else text(thread)


@contextmanager
def _database(source: Source) -> Iterator[tuple["apsw.Connection", list[Any]]]:
    """A read-only connection, and those of Mastra's tables that it has."""
    import apsw  # the standard library's SQLite may be too old to decode JSONB

    try:
        with closing(
            apsw.Connection(str(source.path), flags=apsw.SQLITE_OPEN_READONLY)
        ) as database:
            database.set_busy_timeout(5000)
            present = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name IN (?, ?)"
            yield database, [table for (table,) in database.execute(present, (_MESSAGES, _SCORES))]
    except (apsw.Error, ValueError, RecursionError) as error:
        raise ReadError(f"{source.name} can't be read as a Mastra database: {error}") from error


def _table(source: Source, table: str) -> Iterator[_Stored]:
    import apsw

    def unpacked(value: bytes) -> Any:
        is_json = apsw.jsonb_detect(value)
        return apsw.jsonb_decode(value) if is_json else value.decode(errors="replace")

    with _database(source) as (database, present):
        if table not in present:
            return
        cursor, names = database.execute(f"SELECT * FROM {table}"), list[str]()
        for line, values in enumerate(cursor, 1):
            names = names or [name for name, _ in cursor.get_description()]
            row = {}
            for name, value in zip(names, values):  # noqa: B905 (`strict` slows each row)
                if value is not None:
                    row[name] = unpacked(value) if type(value) is bytes else value
            yield row, line


class _Rows:
    """A source's messages and scores. A file's `scores` are whole once `messages` has run out."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._is_database = source.head.startswith(_SQLITE)
        self._scores = dict(enumerate(_table(source, _SCORES))) if self._is_database else {}

    @property
    def scores(self) -> list[_Stored]:
        return sorted(self._scores.values(), key=_LINE)

    def messages(self) -> Iterator[_Stored]:
        if self._is_database:
            yield from _table(self._source, _MESSAGES)
            return
        records = each(self._source, _stored, together=("threadId", "thread_id"))
        for position, stored in enumerate(chain.from_iterable(records)):
            if "scorerId" in stored[0]:
                self._scores[position] = stored
            else:
                yield stored

    def threads(self, scored: set[str | None], packer: Packer) -> list[Record | None]:
        return each_group(
            self.messages,
            lambda stored: _thread(stored[0]),
            lambda found: _thread_row(found, scored, packer),
            lambda found: self._source.guard(found[0][1]),
        )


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


def _read(source: Source) -> Iterator[Table]:
    stored, packer = _Rows(source), Packer()
    threads = None if stored.scores else stored.threads(set(), packer)
    rows: list[Record] = []
    scored: set[str | None] = set()
    for run_id, ((score, line), *_) in _runs(stored.scores).items():
        with source.guard(line):
            given, returned = decoded(score.get("input")), decoded(score.get("output"))
            rows.append(packer.add({"trace_id": run_id, **_run(score, given, returned)}))
            scored.update(text(m.get("id")) for m in objects(dig(given, "inputMessages")))
            scored.update(text(m.get("id")) for m in objects(returned))
    scored.discard(None)
    if threads is None or (threads and scored):
        threads = stored.threads(scored, packer)
    if threads:
        rows = sorted([*rows, *filter(None, threads)], key=lambda row: row["started_at"] or 0)
    return packer.tables(rows)


def _thread_row(found: list[_Stored], scored: set[str | None], packer: Packer) -> Record | None:
    messages = sorted([_decoded(message) for message, _ in sorted(found, key=_LINE)], key=_time)
    if not (rest := _unscored(messages, scored) if scored else messages):
        return None
    row = conversation_row(rest)
    row["trace_id"], row["started_at"] = _thread(rest[0]), _time(rest[0]) or None
    return packer.add(row)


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
    rows = _Rows(source)
    deque(rows.messages(), maxlen=0)
    for run_id, stored in _runs(rows.scores).items():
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


FORMAT = Format("mastra", _detect, _read, _scores)
