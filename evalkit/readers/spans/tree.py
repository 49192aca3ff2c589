"""The shape of one trace: which spans are its model calls, its tools and its outer layers."""

from collections.abc import Iterable

from evalkit.errors import ReadError
from evalkit.readers.messages.values import Record, plus
from evalkit.readers.spans.span import Span

# What a span's descendants report. Shifted left by `_DIRECT`, the same facts about those that no
# tool separates from it: what runs inside a model call's tool is not part of that model call.
_TOKENS, _COST, _MODEL = 1, 2, 4
_DIRECT = 3
_ANYWHERE = _TOKENS | _COST | _MODEL


class Tree:
    """Walks without recursion, so that depth costs nothing. Graders are no part of the run."""

    def __init__(self, spans: dict[str, Span]) -> None:
        self.summary: Span | None = None
        self.children: dict[Span | None, list[Span]] = {None: []}
        _tidy_models(spans.values())
        for span in spans.values():
            if span.kind == "summary":
                self.summary = span
            else:
                self.children.setdefault(spans.get(span.parent_id or ""), []).append(span)
        self.models: list[Span] = []  # each model call once, however many spans wrap it
        self.own_models: list[Span] = []  # those that no tool made
        self.tools: list[Span] = []
        self.retrievers: list[Span] = []
        self.totals: Record = {}
        self._below: dict[Span | None, int] = {}
        self._descend(len(spans) - (self.summary is not None))
        self._ascend()

    def outer_layers(self) -> list[Span]:
        """The spans that enclose all of the work, outermost first."""
        layers = [self.summary] if self.summary else []
        span = None
        while inner := [s for s in self.children.get(span, ()) if s.kind != "grader"]:
            if len(inner) > 1:
                inner = [s for s in inner if s.kind == "model" or self._below.get(s, 0) & _MODEL]
            if len(inner) != 1 or (span is not None and inner[0].kind in ("tool", "retriever")):
                break
            layers.append(span := inner[0])
        return layers

    def _descend(self, expected: int) -> None:
        # Each span with its parent and the nearest tool above it, parents first.
        self._order: list[tuple[Span, Span | None, Span | None]] = []
        graded: list[Span] = []
        for root in self.children[None]:
            if root.kind == "grader":
                graded.append(root)
            else:
                self._order.append((root, None, None))
        for span, _, tool in self._order:
            if span.kind == "tool":
                if tool is None or not _same_call(span, tool):
                    self.tools.append(span)
                tool = span
            elif span.kind == "retriever":
                self.retrievers.append(span)
            for child in self.children.get(span, ()):
                if child.kind == "grader":
                    graded.append(child)
                else:
                    self._order.append((child, span, tool))
        for span in graded:
            graded.extend(self.children.get(span, ()))
        if len(self._order) + len(graded) < expected:
            raise ReadError("some spans of its trace are their own ancestors")
        self.tools = in_time_order(self.tools)
        self.run = [span for span, _, _ in self._order]

    def _ascend(self) -> None:
        below = self._below
        sent = received = cost = None
        priced: set[Span | None] = set()
        for span, parent, tool in reversed(self._order):
            facts = below.get(span, 0)
            hidden = facts >> _DIRECT if span.kind == "model" else facts
            own = 0
            if span.input_tokens is not None or span.output_tokens is not None:
                own = _TOKENS
                if not hidden & _TOKENS:
                    sent, received = (
                        plus(sent, span.input_tokens),
                        plus(received, span.output_tokens),
                    )
            if span.cost is not None:
                own |= _COST
                if not hidden & _COST:
                    cost = plus(cost, span.cost)
                    priced.add(span)
            if span.kind == "model":
                own |= _MODEL
                if not hidden & _MODEL:
                    self.models.append(span)
                    if tool is None:
                        self.own_models.append(span)
            facts |= own | own << _DIRECT
            if facts:
                passed = facts & _ANYWHERE if span.kind == "tool" else facts
                below[parent] = below.get(parent, 0) | passed
        self.own_models = in_time_order(reversed(self.own_models or self.models))
        if cost is not None and not self._all_priced(priced):
            cost = None  # the sum of some calls would pass for the cost of all
        if self.summary is not None and not self._order:
            cost = self.summary.cost
        self.totals = {"input_tokens": sent, "output_tokens": received, "cost_usd": cost}

    def _all_priced(self, priced: set[Span | None]) -> bool:
        for span, parent, _ in self._order:
            if parent in priced:
                priced.add(span)
        return all(span in priced or not span.input_tokens for span in self.models)

    def lend_content(self) -> None:
        """Give a model call the content that only the span wrapping it recorded."""
        for span, parent, _ in self._order:
            if parent is None or span.kind != "model" or parent.kind != "model":
                continue
            if span.input is None and span.output is None and self._only_call_in(parent):
                span.input, span.output = parent.input, parent.output

    def _only_call_in(self, parent: Span) -> bool:
        calls = (span for span in self.children[parent] if span.kind == "model")
        return next(calls, None) is not None and next(calls, None) is None


def in_time_order(spans: Iterable[Span]) -> list[Span]:
    return sorted(spans, key=lambda span: (span.start or 0, span.end or 0))


def _tidy_models(spans: Iterable[Span]) -> None:
    """Deal with the model spans that are not calls of their own."""
    latest: dict[tuple[str | None, str], Span] = {}
    for span in spans:
        if span.kind != "model":
            continue
        if span.input_tokens is None and "._prepare_" in (span.name or ""):
            span.kind = "other"  # LlamaIndex traces the building of a request as a model call
        elif span.call_id:
            twin = latest.get(key := (span.parent_id, span.call_id))
            latest[key] = span
            if twin is not None and twin.name != span.name:
                # A tracer and the provider's SDK each recorded the response, side by side.
                outer, inner = in_time_order((twin, span))
                if (inner.start or 0) < (outer.end or 0):
                    inner.parent_id = outer.id


def _same_call(span: Span, outer: Span) -> bool:
    """Two tracers, or a client and its server, can each record one call."""
    if span.call_id and outer.call_id:
        return span.call_id == outer.call_id
    return span.name == outer.name and (span.parent_id == outer.id or span.input == outer.input)
