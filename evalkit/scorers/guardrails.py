"""Guardrails: conditions that no output may trip."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from evalkit.errors import ArgumentError
from evalkit.frames.schemas import TRACES
from evalkit.scorers.rules import arguments
from evalkit.scorers.rules.constraints import Constraints
from evalkit.scorers.rules.leaks import ForbiddenPatterns, PersonalData, Secrets
from evalkit.scorers.rules.patterns import AnyPattern, compile_pattern
from evalkit.scoring.functions import from_function, name_of
from evalkit.scoring.outcome import Result
from evalkit.scoring.parts import part_settings, summary_columns
from evalkit.scoring.protocol import Combination, Scorer
from evalkit.scoring.rows import Rows


def guardrail_compliance(
    guardrails: Iterable[Scorer | Callable[..., Any]], *, name: str = "guardrail_compliance"
) -> Scorer:
    """0 if any guardrail trips, naming it; else 1. One that raises is an error, never a pass.

    A guardrail is `forbidden_phrases`, `forbidden_patterns`, `no_secrets`, `no_personal_data`, any
    other scorer (which trips on less than its best score), or a plain or async function. A
    function takes the output, or parameters named after trace columns. It trips by returning
    `True` or a message, and passes by returning `False` or `None`.
    """
    given = list(guardrails) if isinstance(guardrails, Iterable) else [guardrails]
    if not given:
        raise ArgumentError("`guardrails` is empty. Give at least one, such as no_secrets().")
    return Compliance(name=name, guardrails=tuple(map(_as_scorer, given, range(len(given)))))


def forbidden_phrases(
    phrases: arguments.Texts, *, ignore_case: bool = True, name: str = "forbidden_phrases"
) -> Scorer:
    """0 if the output contains any of these."""
    checked = arguments.texts("phrases", phrases, required=True)
    return Constraints(name=name, must_not_contain=checked, ignore_case=ignore_case)


def forbidden_patterns(
    patterns: AnyPattern | Iterable[AnyPattern],
    *,
    ignore_case: bool = True,
    name: str = "forbidden_patterns",
) -> Scorer:
    """0 if any of these regular expressions matches the output, as written or after NFKC."""
    several = isinstance(patterns, Iterable) and not isinstance(patterns, str)
    given: Any = patterns if several else [patterns]
    if not (compiled := tuple(compile_pattern(pattern, ignore_case) for pattern in given)):
        raise ArgumentError("`patterns` is empty. Give at least one.")
    return ForbiddenPatterns(name=name, patterns=compiled)


def no_secrets(*, name: str = "no_secrets") -> Scorer:
    """0 if the output holds an API key, a token or a private key, or a redacted one."""
    return Secrets(name=name)


def no_personal_data(*, name: str = "no_personal_data") -> Scorer:
    """0 if the output holds an email address, or a phone, card or US or Chinese identity number."""
    return PersonalData(name=name)


def _as_scorer(guardrail: Any, position: int) -> Scorer:
    if isinstance(guardrail, Scorer):
        return guardrail
    if not callable(guardrail):
        raise ArgumentError(
            f"{guardrail!r} is not a guardrail. Pass a function, or forbidden_phrases([...])."
        )
    title = name_of(guardrail).replace("<lambda>", f"guardrail {position + 1}")
    if getattr(guardrail, "__module__", None) == __name__:
        raise ArgumentError(f"{title} makes a guardrail; call it: {title}(...).")
    parameters = inspect.signature(guardrail).parameters.values()
    required = [p.name for p in parameters if p.default is p.empty and p.kind is not p.VAR_KEYWORD]
    takes_text = len(required) == 1 and required[0] not in TRACES
    return from_function(guardrail, name=title, read=_read_trip, takes_output=takes_text)


def _read_trip(value: Any) -> Result:
    value = getattr(value, "tripwire_triggered", value)
    if hasattr(value, "span"):  # a regular expression's match, which may be the very secret
        value = True
    if value is not None and not isinstance(value, bool | np.bool_ | str):
        raise TypeError(
            f"the guardrail returned a {type(value).__name__}; "
            "return True or a message to trip, and False or None to pass"
        )
    if not value:
        return 1.0, "ok", "Not tripped."
    return 0.0, "ok", value if isinstance(value, str) else "Tripped."


@dataclass(frozen=True, kw_only=True)
class Compliance(Combination):
    is_self_contained = True

    guardrails: tuple[Scorer, ...]

    @property
    def parts(self) -> tuple[Scorer, ...]:
        return self.guardrails

    def settings(self) -> Mapping[str, Any]:
        return {"guardrails": [part_settings(part) for part in self.parts]}

    async def combine(self, rows: Rows) -> pl.DataFrame:
        outcomes = await rows.score_all(self.parts)
        statuses = [outcome["status"] for outcome in outcomes]
        trips = [
            (outcome["score"] != float(part.higher_is_better)).fill_null(False)
            for part, outcome in zip(self.parts, outcomes, strict=True)
        ]
        notes = [
            pl.when(trip | (outcome["status"] != "ok")).then(
                pl.concat_str(pl.lit(f"{part.name}: "), outcome["reason"], ignore_nulls=True)
            )
            for part, outcome, trip in zip(self.parts, outcomes, trips, strict=True)
        ]
        tripped = pl.any_horizontal(trips)
        status = pl.when(tripped).then(pl.lit("ok"))
        for doubt in ("error", "unsampled"):
            status = status.when(pl.any_horizontal(s == doubt for s in statuses)).then(
                pl.lit(doubt)
            )  # type: ignore[assignment]
        applies = pl.any_horizontal(s == "ok" for s in statuses)
        return pl.select(
            *summary_columns(self.parts, outcomes),
            score=~tripped,
            status=status.when(applies).then(pl.lit("ok")).otherwise(pl.lit("skipped")),
            reason=pl.concat_str(notes, separator=" ", ignore_nulls=True).replace(
                "", "No guardrail tripped."
            ),
        )
