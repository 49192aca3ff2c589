"""Versions of a data set: its fingerprint, what changed, stable splits, and new cases."""

from collections.abc import Iterable, Mapping
from itertools import accumulate
from math import isclose
from typing import Any

import polars as pl

from evalkit.errors import ArgumentError, DataError
from evalkit.frames.boundary import Frame, is_frame, like, to_polars
from evalkit.readers.traces import read_traces
from evalkit.runs.cases import OF_A_RUN, contents, digest, load_cases, version_of


def dataset_version(dataset: Any) -> str:
    """A fingerprint of the cases' content. Row order, column order and file format don't count."""
    return version_of(load_cases(dataset))


def diff_datasets(old: Any, new: Any) -> Frame:
    """One row per case that differs: `suite`, `sample_id`, `change`, `columns` and `input`.

    `change` is `added`, `removed` or `changed`, and `columns` lists what changed. Cases are matched
    by id. Without ids they are matched by their text, so a reworded one is removed and added.
    """
    before, after = _by_key(old), _by_key(new)
    rows = []
    for key in after | before:
        was, now = before.get(key), after.get(key)
        if was is None or now is None:
            change, columns = "added" if was is None else "removed", None
        elif columns := [
            name for name in now | was if digest(was.get(name)) != digest(now.get(name))
        ]:
            change = "changed"
        else:
            continue
        rows.append((*key[:2], change, columns, (now or was or {}).get("input")))
    schema: dict[str, Any] = dict.fromkeys(["suite", "sample_id", "change"], pl.String)
    schema |= {"columns": pl.List(pl.String), "input": pl.String}
    return like(pl.DataFrame(rows, schema, orient="row"), new)


def _by_key(dataset: Any) -> dict[tuple[Any, ...], dict[str, Any]]:
    cases = load_cases(dataset).sort("case_version")
    repeat = pl.int_range(pl.len()).over("suite", "sample_id")
    keys = cases.select("suite", "sample_id", repeat).rows()
    return dict(sorted(zip(keys, contents(cases), strict=True), key=lambda kv: str(kv[0])))


def split(data: Any, shares: Mapping[str, float], *, seed: int = 0) -> dict[str, Frame]:
    """Divide cases, traces or scores by sample, as in `split(cases, {"dev": 0.7, "test": 0.3})`.

    A sample's part depends on its id and `seed` alone. So it stays there as cases come and go, and
    all its variants, trials and steps go with it. The parts' sizes are near the shares, not exact.
    """
    sizes = list(shares.values()) if isinstance(shares, Mapping) else []
    if not (all(isinstance(s, int | float) and s >= 0 for s in sizes) and isclose(sum(sizes), 1)):
        raise ArgumentError(
            f"`shares` must add up to 1, as {{'dev': 0.7, 'test': 0.3}} does; it is {shares!r}."
        )
    rows = to_polars(data) if is_frame(data) else None
    if rows is None or "sample_id" not in rows.columns:
        rows = load_cases(data)
        if "output_original" in rows.columns and not isinstance(data, Mapping):
            rows = read_traces(data)  # traces keep their outputs and variants
    ids = rows["sample_id"].cast(pl.String)
    # Salted, or a sampled scorer would score only the first part.
    draws = {id_: int(digest(["split", seed, id_]), 16) / 2**48 for id_ in ids.unique()}
    draw = ids.replace_strict(draws, return_dtype=pl.Float64)
    edges = [0, *accumulate(sizes[:-1]), 1]
    return {
        name: like(rows.filter(draw.is_between(low, high, closed="left")), data)
        for name, low, high in zip(shares, edges, edges[1:], strict=False)
    }


def promote(
    traces: Any,
    trace_ids: str | Iterable[str] | None = None,
    *,
    into: Any = None,
    accept: bool = False,
) -> Frame:
    """Turn traces into test cases, one per sample, each naming its trace in `promoted_from`.

    Args:
        traces: Anything `read_traces` takes.
        trace_ids: The traces to take; by default all whole runs.
        into: A data set to add them to. A case that it has already stays as it is.
        accept: Make each trace's output `expected`, and its tools `expected_tools`. For traces that
            were right; without it, a case expects only what its trace already did.
    """
    rows = read_traces(traces)
    if trace_ids is None:
        rows = rows.filter(pl.col("parent_id").is_null())
    else:
        wanted = [trace_ids] if isinstance(trace_ids, str) else list(trace_ids)
        if unknown := set(wanted) - set(rows["trace_id"]):
            raise DataError(f"`traces` has no trace {min(map(str, unknown))!r}.")
        rows = rows.filter(pl.col("trace_id").is_in(wanted))
    if accept:
        rows = _accepted(rows)
    rows = rows.with_columns(promoted_from="trace_id").drop(OF_A_RUN, strict=False)
    cases = load_cases(rows).unique("sample_id", keep="first", maintain_order=True)
    # A lone question is the `input` again, and would go stale when that is edited.
    cases = cases.with_columns(messages=pl.when(pl.col("messages").list.len() > 1).then("messages"))
    if into is not None:
        held = load_cases(into)
        fresh = cases.join(held, on="sample_id", how="anti", maintain_order="left")
        cases = pl.concat([held, fresh], how="diagonal_relaxed")
    used = [c.name for c in cases.drop("case_version") if c.null_count() < len(c)]
    return like(cases.select(pl.col(name) for name in used), traces)


def _accepted(rows: pl.DataFrame) -> pl.DataFrame:
    unfit = rows.filter(pl.col("error").is_not_null() | (pl.col("output").fill_null("") == ""))
    if unfit.height:
        raise DataError(
            f"Trace {unfit['trace_id'][0]!r} failed or gave no answer, so it can't be accepted. "
            "Promote it without `accept=True`, and write its `expected` yourself."
        )
    call = pl.struct(pl.element().struct.field("name"), pl.element().struct.field("args"))
    return rows.with_columns(
        expected=pl.concat_list("output"), expected_tools=pl.col("tool_calls").list.eval(call)
    )
