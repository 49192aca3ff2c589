"""wasmagent's events: one a line, an EventLog's dump, or rows that each hold an `events` list."""

from collections.abc import Iterator

from evalkit.readers.events.event import is_event
from evalkit.readers.formats import Format
from evalkit.readers.frameworks.wasmagent.logs import is_dump, read_logs
from evalkit.readers.frameworks.wasmagent.rows import is_row, read_rows
from evalkit.readers.source import Source
from evalkit.readers.table import Table


def detect(source: Source) -> bool:
    return any(is_event(value) or is_dump(value) or is_row(value) for value in source.peek())


def read_together(sources: list[Source]) -> Iterator[Table]:
    logs = []
    for source in sources:
        if any(isinstance(value, dict) and "events" in value for value in source.peek()):
            yield from read_rows(source)
        else:
            logs.append(source)
    yield from read_logs(logs)


FORMAT = Format(
    "wasmagent",
    detect,
    lambda source: read_together([source]),
    priority=50,
    read_together=read_together,
)
