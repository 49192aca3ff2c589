"""The forms that a judge's reply may take, and how each is read. Nothing is ever guessed."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    ValidationError,
    WithJsonSchema,
    create_model,
)

from evalkit.errors import ModelError
from evalkit.models.asking import UnusableReply
from evalkit.models.reply import Reply
from evalkit.scorers.judges.schema import sketch, strict_schema

# Below this share of the probability, the model was not about to give a verdict at all.
_LEAST_VERDICT_MASS = 0.2

AnyCase = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)

# Models write "no major issues" where an empty list is meant, and each entry costs marks.
_NOTHING = re.compile(
    r"((none|nothing|no (major |further |other )?(issue|gap|tool|call|tool call)s?)"
    r"( is| are| was| were)?( found| missing| needed| required)?|n/?a"
    r"|(暂?无|没有)(重大|主要)?(问题|缺失|遗漏)?|不需要|无需)?[.。 -]*",
    re.IGNORECASE,
)
Findings = Annotated[
    list[str], AfterValidator(lambda found: [one for one in found if not _NOTHING.fullmatch(one)])
]

_THOUGHT_END = re.compile(r"</think(?:ing)?>")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


class Part(NamedTuple):
    """One criterion, claim or turn of a score's breakdown."""

    part: str
    score: float | None
    weight: float = 1.0
    reason: str | None = None


class Grade(NamedTuple):
    """What a judge makes of one trace. Without a score, the trace is skipped."""

    score: float | None
    reason: str | None
    parts: Sequence[Part] = ()


class Form:
    instruction: str
    reminder = ""
    schema: dict[str, Any] | None = None
    one_token = False

    def read(self, reply: Reply) -> Any:
        raise NotImplementedError


class JsonForm(Form):
    """One JSON object, read as an instance of `shape`."""

    def __init__(self, shape: type[BaseModel]) -> None:
        self._shape = shape
        self._defaulted = {
            name
            for name, one in shape.model_fields.items()
            if not one.is_required() and one.default is not None
        }
        full = shape.model_json_schema()
        self.schema = strict_schema(full)
        outline = sketch(self.schema) if self.schema else f"JSON schema: {json.dumps(full)}"
        self.instruction = (
            "Keep reasons to one short sentence, in the language of the material. "
            f"Reply with one JSON object only, in this form:\n{outline}"
        )

    def read(self, reply: Reply) -> Any:
        try:
            answer = self._shape.model_validate(_json_object(reply.text))
        except ValidationError as error:
            problems = (
                f"{'.'.join(map(str, one['loc'])) or 'the reply'}: {one['msg']}"
                for one in error.errors()[:5]
            )
            raise UnusableReply("; ".join(problems)) from None
        # A default must not stand in for a verdict that the model never gave.
        given = answer.model_fields_set
        if unsaid := self._defaulted - given if given else set(self._shape.model_fields):
            raise UnusableReply(f"it left out {', '.join(sorted(unsaid))}")
        return answer


class ChoiceForm(JsonForm):
    """A reason and one of a few verdicts, read as a `Grade`."""

    def __init__(self, values: Mapping[str, float]) -> None:
        super().__init__(verdict_shape(tuple(values)))
        self._values = values

    def read(self, reply: Reply) -> Grade:
        answer = super().read(reply)
        return Grade(self._values[answer.verdict], answer.reason)


class TokenForm(Form):
    """A one-token verdict, read as a `Grade`: the verdicts' values weighted by probability."""

    one_token = True

    def __init__(self, values: Mapping[str, float]) -> None:
        self._values = values
        *others, last = values
        self.instruction = f"Reply with one word only: {', '.join(others)} or {last}."
        self.reminder = f"Your verdict ({', '.join(others)} or {last}):"

    def read(self, reply: Reply) -> Grade:
        if not reply.logprobs:
            if not reply.text.strip():
                raise UnusableReply(
                    "it was blank (a thinking model can't give a one-token verdict)"
                )
            raise ModelError(
                "The model gives no token probabilities. Use another, or drop `logprobs=True`."
            )
        mass = dict.fromkeys(self._values, 0.0)
        for token, logprob in reply.logprobs.items():
            if verdict := self._verdict(token.strip().lower()):
                mass[verdict] += math.exp(min(logprob, 0))
        whole = sum(mass.values())
        if not whole >= _LEAST_VERDICT_MASS:
            raise UnusableReply(f"only {whole:.0%} of its probability was on {'/'.join(mass)}")
        score = sum(self._values[verdict] * share for verdict, share in mass.items()) / whole
        shares = (f"{word} {share / whole:.0%}" for word, share in mass.items() if share >= 0.005)
        return Grade(min(score, 1.0), f"Verdict probabilities: {', '.join(shares)}.")

    def _verdict(self, token: str) -> str | None:
        if token in self._values:
            return token
        long_enough = len(token) >= (3 if token.isascii() else 1)  # a word may be several tokens
        begun = [word for word in self._values if long_enough and word.startswith(token)]
        return begun[0] if len(begun) == 1 else None


json_form = lru_cache(maxsize=512)(JsonForm)


@lru_cache(maxsize=128)
def choice_form(values: tuple[tuple[str, float], ...], logprobs: bool) -> Form:
    return (TokenForm if logprobs else ChoiceForm)(dict(values))


@lru_cache(maxsize=128)
def verdict_shape(words: tuple[str, ...]) -> type[BaseModel]:
    verdict: Any = Annotated[Literal[words], AnyCase]
    return create_model("Verdict", reason=(str, ...), verdict=(verdict, ...))


@lru_cache(maxsize=128)
def rating_shape(scale: int) -> type[BaseModel]:
    asked = WithJsonSchema({"type": "integer", "minimum": 0, "maximum": scale})
    rating = Annotated[float, Field(ge=0, le=scale), BeforeValidator(_no_boolean), asked]
    return create_model("Rating", reason=(str, ...), rating=(rating, ...))


class Keyed(BaseModel):
    """A reply with one entry for each id, so that entries are never paired by position."""

    def entries(self) -> list[Any]:
        return [value for name, value in self if name.startswith("entry_")]


@lru_cache(maxsize=512)
def keyed_form(ids: tuple[str, ...], entry: type[BaseModel], lists: tuple[str, ...] = ()) -> Form:
    """The form with an `entry` under each id, and a list of text under each of `lists`."""
    fields: dict[str, Any] = {f"entry_{n}": (entry, Field(alias=one)) for n, one in enumerate(ids)}
    fields |= dict.fromkeys(lists, (Findings, ...))
    return JsonForm(create_model("Verdicts", __base__=Keyed, **fields))


def _no_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("it should be a number")
    return value


def _json_object(text: str) -> Any:
    text = text.strip()
    if not text.startswith(("{", "```")):
        thought, *answer = _THOUGHT_END.split(text, maxsplit=1)
        text = answer[0].strip() if answer else "" if thought.startswith("<think") else text
    if not text:
        raise UnusableReply("it was blank")
    start, end = text.find("{"), text.rfind("}") + 1
    # In mid-sentence, it may be the judge quoting a verdict that the trace itself holds.
    before, after = text[:start].rpartition("\n")[2], text[end:].partition("\n")[0]
    if before.strip() and after.strip() and "```" not in before:
        raise UnusableReply("it was not one JSON object")
    try:
        found = _decode(text[start:end])
        if _SURROGATE.search(text):  # half of an escaped emoji, which no frame can hold
            found = json.loads(json.dumps(found, ensure_ascii=False).encode(errors="replace"))
        return found
    except (json.JSONDecodeError, RecursionError):
        raise UnusableReply("it was not one JSON object") from None


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs) and any(found[key] != value for key, value in pairs):
        raise UnusableReply("it gave two answers under one key")
    return found


_decode = json.JSONDecoder(object_pairs_hook=_unique, strict=False).decode
