"""Comparing JSON as values, and the rule that checks an output's JSON."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec
import polars as pl

from evalkit.errors import ArgumentError
from evalkit.scorers.rules.patterns import SECONDS_PER_TEXT, TIMED_OUT, compile_pattern
from evalkit.scorers.rules.ragged import encode
from evalkit.scorers.rules.text import TextRule
from evalkit.scoring.outcome import Result, failure, from_results
from evalkit.scoring.protocol import Scorer
from evalkit.scoring.rows import Rows
from evalkit.secrets import known_secrets, redact


def _number(text: str) -> float:
    value = float(text)
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


_decode = msgspec.json.Decoder(float_hook=_number).decode
_encode = msgspec.json.Encoder(order="sorted").encode


def canonical(text: bytes) -> bytes | None:
    """Equal for JSON texts that differ only in key order, spacing, escapes or 1 against 1.0."""
    try:
        return _encode(_decode(text))
    except (ValueError, RecursionError):
        return None


def canonical_texts(texts: pl.Series) -> pl.Series:
    """`canonical` of each text. One that isn't JSON stays as it is."""
    distinct, code = encode(texts)
    forms = pl.Series(list(map(canonical, distinct.cast(pl.Binary).to_list())), dtype=pl.Binary)
    return forms.cast(pl.String).fill_null(distinct).gather(code)


def json_match(schema: Any = None, *, compare: bool = True, name: str = "json_match") -> Scorer:
    """1 if the output is valid JSON, fits `schema`, and equals an accepted answer if there is one.

    `schema` is a JSON Schema or a pydantic model. `compare=False` leaves `expected` out of it.
    """
    if hasattr(schema, "model_json_schema"):
        schema = schema.model_json_schema()
    if schema is not None:
        import jsonschema

        if not isinstance(schema, Mapping):
            raise ArgumentError(f"`schema` must be a dict or a pydantic model, not {schema!r}.")
        try:
            jsonschema.validators.validator_for(schema).check_schema(schema)
        except jsonschema.SchemaError as error:
            raise ArgumentError(f"`schema` is not a valid JSON Schema: {error.message}") from None
    return JsonMatch(name=name, schema=schema, compare=compare)


def _validator(schema: Any) -> Any:
    from jsonschema import ValidationError, validators
    from referencing import Registry

    def timed_pattern(validator: Any, pattern: str, value: Any, _: Any) -> Iterator[Exception]:
        if isinstance(value, str) and not compile_pattern(pattern).search(
            value, timeout=SECONDS_PER_TEXT
        ):
            yield ValidationError(f"{value!r} does not match {pattern!r}")

    timed = validators.extend(validators.validator_for(schema), {"pattern": timed_pattern})
    return timed(schema, registry=Registry())  # an empty registry never fetches a remote $ref


@dataclass(frozen=True, kw_only=True)
class JsonMatch(TextRule):
    schema: Any
    compare: bool

    @property
    def consults(self) -> tuple[str, ...]:
        return ("expected",)

    def evaluate(self, rows: Rows) -> pl.DataFrame:
        validator = None if self.schema is None else _validator(self.schema)
        answers = rows["expected"] if self.compare else rows["expected"].clear(len(rows))
        outputs = rows["output"].fill_null("").cast(pl.Binary).to_list()
        pairs = zip(outputs, answers.cast(pl.List(pl.Binary)).to_list(), strict=True)
        secrets = known_secrets()
        return from_results([_match(*pair, validator, secrets) for pair in pairs])


def _match(
    output: bytes, answers: list[bytes] | None, validator: Any, secrets: list[str]
) -> Result:
    try:
        value = _decode(output)
    except RecursionError:
        return None, "error", "The output is nested too deeply to read."
    except ValueError as error:
        fenced = output.lstrip().startswith(b"```")
        return 0.0, "ok", "Not JSON: it is inside a code fence." if fenced else f"{error}."
    if validator is not None:
        try:
            if problem := next(validator.iter_errors(value), None):
                said = redact(problem.message[:2000], secrets)  # it quotes the output
                return 0.0, "ok", f"Breaks the schema at {problem.json_path}: {said:.200}"
        except TimeoutError:
            return None, "error", TIMED_OUT
        except Exception as error:  # such as a $ref that leads nowhere
            return failure(error)
    answers = None if answers == [b""] else answers
    if isinstance(value, list) and answers is not None:
        # An expected array was read as a list of accepted answers, with each item as text.
        if len(value) == len(answers) and all(map(_is_item, value, answers)):
            return 1.0, "ok", "Equals the expected JSON."
        if not any(answer and answer.lstrip().startswith(b"[") for answer in answers):
            return 0.0, "ok", "Differs from the expected JSON at $."
    if not answers:
        return 1.0, "ok", "Valid JSON." if validator is None else "Fits the schema."
    problem = None
    for answer in filter(None, answers):
        try:
            wanted = _decode(answer)
        except (ValueError, RecursionError):
            continue
        if wanted == value and _encode(wanted) == _encode(value):  # to Python alone, true equals 1
            return 1.0, "ok", "Equals the expected JSON."
        problem = problem or f"${_first_difference(value, wanted):.200}"
    if problem is None:
        return None, "skipped", "`expected` isn't JSON. With compare=False it is left out."
    return 0.0, "ok", f"Differs from the expected JSON at {problem}."


def _is_item(value: Any, answer: bytes | None) -> bool:
    if isinstance(value, str):
        return value.encode() == answer
    return _encode(value) == canonical(b"null" if answer is None else answer)


def _first_difference(given: Any, wanted: Any) -> str:
    if isinstance(given, dict) and isinstance(wanted, dict):
        for key in wanted | given:
            if key not in given or key not in wanted:
                return f".{key}"
            if given[key] != wanted[key]:
                return f".{key}{_first_difference(given[key], wanted[key])}"
    return ""
