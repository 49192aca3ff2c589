"""A widget for going from a distribution to the traces behind it."""

from dataclasses import replace
from typing import Any

import polars as pl

from evalkit.analysis.arguments import name_of
from evalkit.analysis.distribution import distributions
from evalkit.analysis.inputs import check_scores, listed, pick_scorer, pick_scorers
from evalkit.analysis.wording import counted
from evalkit.errors import ArgumentError
from evalkit.frames.boundary import Frame, like
from evalkit.stats.histogram import Distribution
from evalkit.widgets.charts import Axis, bin_range, strips
from evalkit.widgets.records import Records, last_page, unpack
from evalkit.widgets.rendering import picture
from evalkit.widgets.selection import Filters, Selector, within_range
from evalkit.widgets.view import View

_MOST_STRIPS = 6
_MOST_OPTIONS = 500
_STATUSES = {
    "ok": "scored",
    "error": "scorer failed",
    "skipped": "skipped",
    "unsampled": "unsampled",
}


def explore(
    scores: Any,
    traces: Frame | None = None,
    *,
    scorer: Any = None,
    variant: str | None = None,
    between: tuple[float, float] = (0, 1),
    disagrees_with: Any = None,
    thresholds: Any = None,
) -> "Explorer":
    """Browse scores: filter them, see their distribution, and open the traces behind it.

    `scores` is a frame, or a `Store`, run or dataset, which brings its own `traces`. The other
    arguments set the first view. Two scorers disagree where one clears its threshold and the other
    doesn't. `thresholds` is a number, a calibration, or a dict of them by scorer (0.5 by default).

    The widget's `selection` is the traces on show, as a frame.
    """
    scores, traces = unpack(scores, traces)
    frame = check_scores(scores)
    records = Records(frame, traces)
    selector = Selector(frame, records.traces, thresholds)
    info = pick_scorers(frame)[0] if scorer is None else pick_scorer(frame, scorer)
    first = next(name for name, one in selector.columns.items() if one.info == info)
    other = ""
    if disagrees_with is not None:
        wanted = pick_scorer(frame, disagrees_with, "disagrees_with")
        rivals = _rivals(selector, first)
        other = next((name for name in rivals if selector.columns[name].info == wanted), "")
        if not other:
            raise ArgumentError(f"{first!r} can be compared with: {listed(rivals) or 'nothing'}.")
    variants = frame["variant"].drop_nulls().unique(maintain_order=True).to_list()
    if (variant := name_of(variant)) is not None and variant not in variants:
        raise ArgumentError(f"No variant is named {variant!r}. There are: {listed(variants)}.")
    match between:
        case (int() | float() as low, int() | float() as high) if 0 <= low <= high <= 1:
            filters = Filters(first, other, variant or "", low=low, high=high)
            return Explorer(records, selector, filters, variants, scores)
    raise ArgumentError(f"`between` must be two scores from 0 to 1, lowest first, not {between!r}.")


def _rivals(selector: Selector, name: str) -> list[str]:
    step = selector.columns[name].step
    return [other for other, one in selector.columns.items() if other != name and one.step == step]


class Explorer(View):
    _template = "explore.html"

    def __init__(
        self,
        records: Records,
        selector: Selector,
        filters: Filters,
        variants: list[str],
        given: Frame,
    ) -> None:
        self._records, self._selector, self._filters = records, selector, filters
        self._variants, self._given = variants, given
        self._sliceable = selector.slicer.suggested()
        self._number, self._best_first = 0, False
        self._opened: str | None = None
        super().__init__()

    @property
    def selection(self) -> Frame:
        """The traces that the filters leave, in the order shown, with the scorer's columns.

        Once a filter is on, `drawn` is "picked", so that labelling these never biases an estimate.
        """
        assert self._records.scores is not None
        rows = self._records.scores[self._ordered(self._selector.pool(self._filters))["_row"]]
        if (traces := self._records.traces) is not None:
            own = [name for name in traces.columns if name not in rows.columns]
            rows = rows.join(
                traces.select("trace_id", *own), "trace_id", "left", maintain_order="left"
            )
        if self._filters.narrowed:
            rows = rows.with_columns(drawn=pl.lit("picked"))
        return like(rows, self._given)

    def __repr__(self) -> str:
        count = within_range(self._selector.pool(self._filters), self._filters).height
        return f"Explorer of {self._filters.scorer}: {counted(count, 'trace')} selected"

    def _handle(self, message: dict[str, Any]) -> None:
        if message["action"] in ("other", "variant", "slice", "status", "search"):
            self._change(**{message["action"]: message["value"]})
        else:
            super()._handle(message)

    def _change(self, **changes: Any) -> None:
        self._filters, self._number = replace(self._filters, **changes), 0

    def _on_scorer(self, name: str) -> None:
        other = self._filters.other if self._filters.other in _rivals(self._selector, name) else ""
        self._change(scorer=name, other=other, status="", low=0.0, high=1.0)

    def _on_column(self, column: str) -> None:
        self._change(column=column, slice="")

    def _on_low(self, value: str) -> None:
        low = 0.0 if float(value) <= self._axis.start else float(value)
        self._change(low=low, high=max(low, self._filters.high))

    def _on_high(self, value: str) -> None:
        high = 1.0 if float(value) >= self._axis.stop else float(value)
        self._change(low=min(high, self._filters.low), high=high)

    def _on_bar(self, index: str) -> None:
        ends = bin_range(self._selector.columns[self._filters.scorer].bins, int(index))
        low, high = (0.0, 1.0) if ends == (self._filters.low, self._filters.high) else ends
        self._change(low=low, high=high)

    def _on_clear(self, _: str) -> None:
        self._filters, self._number = Filters(self._filters.scorer), 0

    def _on_reverse(self, _: str) -> None:
        self._best_first, self._number = not self._best_first, 0

    def _on_turn(self, by: str) -> None:
        self._number = max(self._number + int(by), 0)

    def _on_open(self, trace_id: str) -> None:
        self._opened = None if self._opened == trace_id else trace_id

    @property
    def _axis(self) -> Axis:
        return Axis(*self._selector.columns[self._filters.scorer].bins.span)

    def _ordered(self, pool: pl.DataFrame) -> pl.DataFrame:
        rows = within_range(pool, self._filters)
        if not self._best_first:
            return rows
        return rows.sort("_rank", descending=True, nulls_last=True, maintain_order=True)

    def _context(self, live: bool) -> dict[str, Any]:
        filters = self._filters
        pool = self._selector.pool(filters)
        rows = self._ordered(pool)
        self._number = min(self._number, last_page(rows.height))
        page = self._records.page(rows, self._number, self._opened)
        assert self._records.scores is not None
        for row in page.rows if filters.other else ():
            theirs = self._records.scores.row(row["_their_row"], named=True)
            row.update(passed=row["_passed"], other={**theirs, "passed": row["_theirs"]})
        spread = self._spread(pool)
        return {
            **vars(filters),
            "page": page,
            "spread": spread,
            "strips": strips(spread, filters.low, filters.high),
            "axis": self._axis,
            "choices": self._choices(),
            "described": self._described(),
            "narrowed": filters.narrowed,
            "best_first": self._best_first,
            "picture": None if live or not spread.groups else picture(lambda: _plot(spread)),
        }

    def _spread(self, pool: pl.DataFrame) -> Distribution:
        name = self._filters.scorer
        column = self._selector.columns[name]
        info = column.info
        if pool.is_empty():
            return Distribution(name, info.kind, info.higher_is_better, column.bins, [], {"ok": 0})
        by = ["variant"] if 1 < len(self._variants) <= _MOST_STRIPS else []
        order = pool.sort("_row") if by else pool
        return replace(distributions(order, [info], by, column.bins)[0], name=name)

    def _choices(self) -> list[tuple[str, str, list[tuple[str, str]], str]]:
        filters, selector = self._filters, self._selector
        statuses = selector.columns[filters.scorer].rows["status"].unique().to_list()
        slices = selector.members(filters.column).names[:_MOST_OPTIONS] if filters.column else []
        rivals = _rivals(selector, filters.scorer)
        present = {key: text for key, text in _STATUSES.items() if key in statuses}
        variants = self._variants[:_MOST_OPTIONS] if len(self._variants) > 1 else []
        menus = [
            ("Disagrees with", "other", "–", [(name, name) for name in rivals]),
            ("Variant", "variant", "all", [(name, name) for name in variants]),
            ("Slice by", "column", "–", [(name, name) for name in self._sliceable]),
            ("Slice", "slice", "all", [(str(i), name) for i, name in enumerate(slices)]),
            ("Status", "status", "all", list(present.items()) if len(present) > 1 else []),
        ]
        return [
            ("Scorer", "scorer", [(name, name) for name in selector.columns], filters.scorer),
            *(
                (name, action, [("", unset), *options], getattr(filters, action))
                for name, action, unset, options in menus
                if options
            ),
        ]

    def _described(self) -> str:
        filters, columns = self._filters, self._selector.columns
        parts = []
        if filters.ranged:
            ends = dict.fromkeys(f"{end:.4g}" for end in (filters.low, filters.high))
            parts.append(f"scoring {' to '.join(ends)}")
        if filters.other:
            first, second = (
                f"{name} {'≥' if columns[name].info.higher_is_better else '≤'} "
                f"{columns[name].threshold:g}"
                for name in (filters.scorer, filters.other)
            )
            parts.append(f"where {first} and {second} disagree")
        if filters.variant:
            parts.append(f"of {filters.variant}")
        if filters.slice:
            name = self._selector.members(filters.column).names[int(filters.slice)]
            parts.append(f"with {filters.column} = {name}")
        return ", ".join(parts)


def _plot(spread: Distribution) -> Any:
    from evalkit.drawing.distribution import draw

    return draw([spread], "Scores by variant" if spread.groups[0].name else "Score distribution")
