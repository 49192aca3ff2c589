"""Rules on what an output must and must not hold."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from evalkit.errors import ArgumentError
from evalkit.scorers.rules import arguments
from evalkit.scorers.rules.arguments import Texts
from evalkit.scorers.rules.calls import calls_made
from evalkit.scorers.rules.folding import fold_text
from evalkit.scorers.rules.patterns import verdicts
from evalkit.scorers.rules.text import TextRule, folded_output, output_length
from evalkit.scoring.protocol import Need, Rule, Scorer
from evalkit.scoring.rows import Rows


def constraints(
    *,
    must_contain: Texts | None = None,
    must_not_contain: Texts | None = None,
    must_use_tool: Texts | None = None,
    must_not_use_tool: Texts | None = None,
    min_length: int | None = None,
    max_length: int | None = None,
    ignore_case: bool = True,
    name: str = "constraints",
) -> Scorer:
    """1 if every constraint holds, else 0. The reason lists each violation.

    Each of the first four takes a text or several; tools may be globs. Lengths count characters.
    """
    rule = Constraints(
        name=name,
        must_contain=arguments.texts("must_contain", must_contain),
        must_not_contain=arguments.texts("must_not_contain", must_not_contain),
        must_use_tool=arguments.texts("must_use_tool", must_use_tool),
        must_not_use_tool=arguments.texts("must_not_use_tool", must_not_use_tool),
        min_length=None if min_length is None else arguments.whole_number("min_length", min_length),
        max_length=None
        if max_length is None
        else arguments.whole_number("max_length", max_length, min_length or 0),
        ignore_case=ignore_case,
    )
    if not rule.reads and not rule.needs:
        raise ArgumentError("constraints needs at least one, such as must_contain=['refund'].")
    return rule


@dataclass(frozen=True, kw_only=True)
class Constraints(Rule):
    is_self_contained = True

    must_contain: tuple[str, ...] = ()
    must_not_contain: tuple[str, ...] = ()
    must_use_tool: tuple[str, ...] = ()
    must_not_use_tool: tuple[str, ...] = ()
    min_length: int | None = None
    max_length: int | None = None
    ignore_case: bool = True

    @property
    def needs(self) -> tuple[Need, ...]:
        return ("tool_calls",) if self.must_use_tool or self.must_not_use_tool else ()

    @property
    def ignores_call_details(self) -> bool:
        return True

    @property
    def reads(self) -> tuple[str, ...]:
        on_length = self.min_length is not None or self.max_length is not None
        return ("output",) if self.must_contain or self.must_not_contain or on_length else ()

    def evaluate(self, rows: Rows) -> pl.DataFrame:
        findings = list(self._findings(rows))
        if len(findings) == 1:
            return verdicts(*findings[0])
        broken = [pl.when(~held).then(pl.lit(otherwise)) for held, _, otherwise in findings]
        reason = pl.select(pl.concat_str(broken, separator=" ", ignore_nulls=True)).to_series()
        return pl.DataFrame(
            {"score": reason == "", "reason": reason.set(reason == "", "Every constraint holds.")}
        )

    def _findings(self, rows: Rows) -> Iterator[tuple[pl.Series, str, str]]:
        """Where each constraint holds, what to say there, and what to say elsewhere."""
        for text in self.must_contain:
            yield self._contains(rows, text), f'Contains "{text}".', f'Lacks "{text}".'
        for text in self.must_not_contain:
            yield ~self._contains(rows, text), f'Avoids "{text}".', f'Contains "{text}".'
        for tool in self.must_use_tool:
            yield _uses(rows, tool), f"Called {tool}.", f"Never called {tool}."
        for tool in self.must_not_use_tool:
            yield ~_uses(rows, tool), f"Never called {tool}.", f"Called {tool}."
        if (least := self.min_length) is not None:
            yield output_length(rows) >= least, "Long enough.", f"Under {least} characters."
        if (most := self.max_length) is not None:
            yield output_length(rows) <= most, "Short enough.", f"Over {most} characters."

    def _contains(self, rows: Rows, text: str) -> pl.Series:
        outputs = folded_output(rows, self.ignore_case)
        return outputs.str.contains(fold_text(text, self.ignore_case), literal=True)


def _uses(rows: Rows, tool: str) -> pl.Series:
    calls = calls_made(rows)
    return pl.Series(calls.count(calls.named(tool)) > 0)


@dataclass(frozen=True, kw_only=True)
class Equals(TextRule):
    text: str
    ignore_case: bool

    def evaluate(self, rows: Rows) -> pl.DataFrame:
        outputs = folded_output(rows, self.ignore_case).str.strip_chars()
        equal = outputs == fold_text(self.text, self.ignore_case).strip()
        return verdicts(equal, f'Equals "{self.text}".', f'Differs from "{self.text}".')
