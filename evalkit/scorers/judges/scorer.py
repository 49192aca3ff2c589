"""The scorer that puts any method's questions to a model, for every row and repeat."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from statistics import fmean, pstdev
from typing import Any

import polars as pl

from evalkit.errors import ArgumentError, ModelError, StoreError
from evalkit.frames.schemas import TRACES, Kind
from evalkit.models.asking import Asker, run_all
from evalkit.models.client import check_count, checked_options
from evalkit.models.forecast import Forecast
from evalkit.models.model import Model
from evalkit.models.reply import CallFailed, Reply, total
from evalkit.models.session import Session
from evalkit.models.wire import Request
from evalkit.scorers.judges.forms import Grade
from evalkit.scorers.judges.material import Row
from evalkit.scorers.judges.method import DATA_NOTICE, Method, Question
from evalkit.scoring.outcome import OPTIONAL, OUTCOME
from evalkit.scoring.protocol import AsyncScorer, Need
from evalkit.secrets import redact_column

ModelLike = Model | str | Callable[..., Any]

# More rows than slots are under way, so that one waiting to retry leaves no slot idle.
_ROWS_PER_SLOT = 4
# Any other keyword goes to the server, and many servers ignore one that they don't know.
_MISPLACED = {
    word: advice
    for words, advice in {
        "base_url concurrency cache replies price requests_per_minute tokens_per_minute timeout "
        "retries": "it is a setting of the Model",
        " ".join(TRACES): "it is a column of the traces",
        "higher_is_better prompt reply score": "use custom_judge",
        "criteria scale persona examples weights rubric show": "use judge or llm_judge",
        "threshold": "cut the scores afterwards, with calibrate or a gate",
        "weight": "weights belong in composite",
        "repeat n": "write repeats=",
        "sample where": "call .sample(...) or .where(...) on the judge",
    }.items()
    for word in words.split()
}


@dataclass(slots=True)
class Draw:
    """One pass of a judge over one trace."""

    grade: Grade | None = None
    failure: str | None = None
    prompts: list[str] = field(default_factory=list)
    replies: list[Reply] = field(default_factory=list)
    keys: list[str] = field(default_factory=list)
    cached: bool = True


@dataclass(frozen=True, kw_only=True)
class Judge(AsyncScorer):
    model: Model
    method: Method
    repeats: int
    max_chars: int
    options: Mapping[str, Any]

    @property
    def kind(self) -> Kind:
        return "judge"

    @property
    def needs(self) -> tuple[Need, ...]:
        recorded = [one for one in self.method.reads if one in ("tool_calls", "messages")]
        return (*self.method.needs, *recorded)

    @property
    def reads(self) -> tuple[str, ...]:
        return self.method.reads

    def settings(self) -> Mapping[str, Any]:
        classes = reversed(type(self.method).__mro__)
        code = {k: v for cls in classes for k, v in vars(cls).items() if not k.startswith("_")}
        return {
            "method": code | vars(self.method),
            "notice": DATA_NOTICE,
            "model": self.model.version,
            "repeats": self.repeats,
            "options": self.options,
        }

    def prepare(self, session: Session) -> None:
        self.model.prepare(session)

    def estimate(self, rows: pl.DataFrame) -> Forecast:
        asker, forecast = Asker(self.model, Session(progress=False)), Forecast(self.model)

        def foresee(questions: list[Question], draw: int) -> list[Any] | None:
            found = [
                asker.foresee(self._request(one, draw), draw, one.form.read, forecast)
                for one in questions
            ]
            return [one.value for one in found if one] if all(found) else None

        for row in self._rows(rows):
            try:
                if not isinstance(questions := self._ask(row), Grade):
                    for draw in range(self.repeats):
                        foresee(self.method.follow_up(row, foresee(questions, draw)), draw)
            except (ModelError, StoreError):
                raise
            except Exception:  # this row would be an error, at no cost
                continue
        return forecast

    async def evaluate(self, rows: pl.DataFrame, session: Session) -> pl.DataFrame:
        if session.budget.capped:
            self.estimate(rows).announce(session)
        asker, traces = Asker(self.model, session), self._rows(rows)
        draws = [Draw() for _ in range(len(traces) * self.repeats)]
        session.expect(len(draws))

        async def fill(index: int) -> None:
            draw, (row, number) = draws[index], divmod(index, self.repeats)
            try:
                draw.grade = await self._grade(traces[row], number, draw, asker, session)
            except (ModelError, StoreError):
                raise
            except CallFailed as failure:
                draw.failure, draw.cached = str(failure), False
                draw.replies += filter(None, [failure.reply])
            except Exception as error:  # in a user's prompt or score function
                draw.failure = f"The judge raised {type(error).__name__}: {error}"
            if len(draw.prompts) != 1:
                session.expect(len(draw.prompts) - 1)

        await run_all(fill, range(len(draws)), _ROWS_PER_SLOT * self.model.limits.concurrency)
        by_row = (draws[at : at + self.repeats] for at in range(0, len(draws), self.repeats))
        return outcome_frame([self._outcome(one) for one in by_row])

    def _rows(self, rows: pl.DataFrame) -> list[dict[str, Any]]:
        needed = [one for need in self.needs for one in ([need] if isinstance(need, str) else need)]
        wanted = dict.fromkeys([*self.method.columns, *self.reads, *needed])
        present = [column for column in wanted if column in rows.columns]
        return rows.select(present).to_dicts() if present else [{}] * rows.height

    def _ask(self, row: Row) -> list[Question] | Grade:
        for need in self.method.needs:
            if isinstance(need, str) and _is_blank(row[need]):
                return Grade(None, f"The trace's `{need}` is blank.")
        return self.method.ask(row)

    def _request(self, question: Question, draw: int) -> Request:
        if len(question.material) > self.max_chars:
            raise CallFailed(
                f"The trace takes {len(question.material):,} characters, over "
                f"max_chars={self.max_chars}. Raise that if the model can read so much."
            )
        options = {**self.model.options, **self.options}
        if isinstance(options.get("seed"), int):  # or every repeat would be the same draw
            options["seed"] += draw
        return Request(question.messages(), options, question.form.schema, question.form.one_token)

    async def _grade(
        self, row: Row, number: int, draw: Draw, asker: Asker, session: Session
    ) -> Grade:
        async def answer(question: Question) -> Any:
            request = self._request(question, number)
            draw.prompts.append("\n\n".join(message["content"] for message in request.messages))
            found = await asker.ask(request, number, question.form.read)
            draw.replies.append(found.reply)
            draw.keys.append(found.key)
            draw.cached &= found.cached
            return found.value

        questions = self._ask(row)
        if isinstance(questions, Grade):
            return questions
        answers = [await answer(question) for question in questions]
        answers += [await answer(question) for question in self.method.follow_up(row, answers)]
        return self.method.grade(row, answers)

    def _outcome(self, draws: list[Draw]) -> dict[str, Any]:
        failed = next((draw for draw in draws if draw.failure), None)
        told = failed or draws[0]
        outcome: dict[str, Any] = {"status": "error", "reason": told.failure}
        if not failed:
            graded = [(d, d.grade.score) for d in draws if d.grade and d.grade.score is not None]
            scores = [score for _, score in graded]
            if scores:
                outcome["score"] = mean = round(fmean(scores), 12)  # 0.7 must not miss a cut of 0.7
                told = min(graded, key=lambda pair: abs(pair[1] - mean))[0]
            assert told.grade is not None
            outcome |= {"status": "ok" if scores else "skipped", "reason": told.grade.reason}
            if told.grade.parts:
                parts = [part._asdict() for part in told.grade.parts]
                outcome["breakdown"] = json.dumps(parts, ensure_ascii=False)
            if scores and self.repeats > 1:
                outcome |= {"judge_draws": json.dumps(scores), "judge_spread": pstdev(scores)}
        if told.prompts:
            replies = [reply for draw in draws for reply in draw.replies]
            outcome |= usage(self.model.name, replies, [key for d in draws for key in d.keys])
            outcome["judge_cached"] = all(draw.cached for draw in draws)
            outcome["judge_prompt"] = "\n\n---\n\n".join(told.prompts)
            if told.replies:
                outcome["judge_reply"] = "\n\n---\n\n".join(reply.text for reply in told.replies)
        return outcome


def _is_blank(value: Any) -> bool:
    """Only white space. An empty list is an answer: no tool was called, or none is expected."""
    if isinstance(value, list):
        return bool(value) and all(one is None or _is_blank(one) for one in value)
    return isinstance(value, str) and not value.strip()


def usage(model: str, replies: list[Reply], keys: list[str]) -> dict[str, Any]:
    return {
        "judge_model": model,
        "judge_input_tokens": total([reply.input_tokens for reply in replies]),
        "judge_output_tokens": total([reply.output_tokens for reply in replies]),
        "judge_cost_usd": total([reply.cost_usd for reply in replies]),
        "judge_keys": " ".join(keys) or None,
    }


def outcome_frame(outcomes: list[dict[str, Any]]) -> pl.DataFrame:
    frame = pl.DataFrame(outcomes, schema={**OUTCOME, **OPTIONAL})
    return frame.with_columns(redact_column(frame["judge_prompt"]))


def make_judge(
    model: ModelLike,
    method: Method,
    default_name: str,
    *,
    name: str | None = None,
    repeats: int = 1,
    max_chars: int = 400_000,
    **options: Any,
) -> Judge:
    """A judge, with the settings that every judge takes."""
    if isinstance(model, str) or callable(model):
        model = Model(model)
    if not isinstance(model, Model):
        raise ArgumentError(
            f"The first argument of {default_name} is a Model, not {type(model).__name__}."
        )
    check_count("repeats", repeats, 1)
    check_count("max_chars", max_chars, 1)
    if options.pop("logprobs", False):
        raise ArgumentError(
            f"{default_name} has no one-token verdict to weight. `logprobs=True` works with "
            "llm_judge, judge and its presets, rubric, multi_turn_judge and custom_judge."
        )
    if getattr(method, "logprobs", False) and model.provider.logprobs is None:
        raise ArgumentError(f"{model.provider.name} gives no token probabilities for `logprobs=`.")
    for option in filter(_MISPLACED.__contains__, options):
        raise ArgumentError(f"{default_name} takes no `{option}`: {_MISPLACED[option]}.")
    return Judge(
        name=default_name if name is None else name,
        higher_is_better=method.higher_is_better,
        model=model,
        method=method,
        repeats=repeats,
        max_chars=max_chars,
        options=checked_options(options),
    )


def checked_text(argument: str, value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ArgumentError(f"`{argument}` must be non-empty text, not {value!r}.")
    return value.strip()
