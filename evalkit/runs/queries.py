"""Which of a store's traces are meant."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, TypedDict

from evalkit.errors import ArgumentError
from evalkit.runs.values import as_json

Names = str | Iterable[str] | None
Time = datetime | date | timedelta | str | None


class Filters(TypedDict, total=False):
    run: Names
    variant: Names
    since: Time
    until: Time


@dataclass(frozen=True, kw_only=True)
class Selection:
    run: Names = None
    variant: Names = None
    since: Time = None
    until: Time = None

    def sql(self) -> tuple[str, list[Any]]:
        """A condition on the table `traces AS t`, and its parameters."""
        conditions: list[str] = ["t.superseded IS NOT 1"]
        parameters: list[Any] = []
        for column, names in (("run", self.run), ("variant", self.variant)):
            if names is not None:
                conditions.append(f"t.{column} IN (SELECT value FROM json_each(?))")
                parameters.append(as_json([names] if isinstance(names, str) else list(names)))
        for argument, test, moment in (("since", ">=", self.since), ("until", "<", self.until)):
            if moment is not None:
                conditions.append(f"t.started_at {test} ?")
                parameters.append(microseconds(moment, argument))
        return " AND ".join(conditions), parameters


def microseconds(moment: Time = timedelta(0), argument: str = "time") -> int:
    """A time as the store holds it. A timedelta means that long ago, and no zone means UTC."""
    given = moment
    if isinstance(moment, timedelta):
        moment = datetime.now(UTC) - moment
    elif isinstance(moment, str):
        with suppress(ValueError):
            moment = datetime.fromisoformat(moment.strip())
    if not isinstance(moment, date):
        raise ArgumentError(
            f"`{argument}` must be a datetime, a date, a timedelta or text such as "
            f"'2026-03-01 09:30', not {given!r}."
        )
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time())
    since_epoch = moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.fromtimestamp(0, UTC)
    return since_epoch // timedelta(microseconds=1)
