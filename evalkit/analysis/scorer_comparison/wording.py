"""A scorer comparison's finding, as one plain sentence."""

import polars as pl

from evalkit.analysis.inputs import ScorerInfo
from evalkit.analysis.scorer_comparison.raters import Ceiling
from evalkit.analysis.wording import counted, percent


def without_labels(pairs: pl.DataFrame, scorers: list[ScorerInfo]) -> str:
    shared = pairs.filter(pl.col("n") > 0).sort("kappa", descending=True, nulls_last=True)
    if shared.is_empty():
        return "No two of these scorers scored the same trace, so there is nothing to compare."
    kinds = {scorer.name: scorer.kind == "rule" for scorer in scorers}
    mixed = shared.filter(pl.col("a").replace_strict(kinds) != pl.col("b").replace_strict(kinds))
    best = (shared if mixed.is_empty() else mixed).row(0, named=True)
    agree = (
        f"give the same verdict on {percent(best['agreement'])} of the "
        f"{counted(best['n'], 'trace')} that both scored"
    )
    beyond = "" if best["kappa"] is None else f" (kappa {best['kappa']:.2f}, where chance gives 0)"
    names = f"{best['a']} and {best['b']}"
    if pairs.height > 1:
        names = f"The closest {'pair' if mixed.is_empty() else 'rule and judge'}, {names},"
    return f"{names} {agree}{beyond}; only labels can say which is right."


def with_labels(ranking: pl.DataFrame, tests: pl.DataFrame, measure: str) -> str:
    best = ranking.row(0, named=True)
    name, chance = best["scorer"], 0.5 if measure == "auc" else 0.0
    if not ranking["n"].sum():
        return "No labelled trace has a score, so nothing is ranked: see the `reason` column."
    if best[measure] is None:
        return "No scorer varies over enough labelled traces to be ranked: label more traces."
    word = "AUC" if measure == "auc" else "rank correlation"
    figure = f"{word} {best[measure]:.2f} on {best['n']:,} traces"
    if not (ranking[f"{measure}_low"] > chance).any():
        return (
            f"No scorer is shown to be better than guessing (the best, {name}, has {figure}): "
            "label more traces, or try another scorer."
        )
    if ranking.height == 1:
        verdicts = ""
        if best.get("accuracy") is not None:
            verdicts = f"gives the labelled verdict on {percent(best['accuracy'])} of traces and "
        return f"{name} {verdicts}ranks traces better than guessing would ({figure})."
    first = pl.col("a") == name
    rivals = (
        tests.filter(first | (pl.col("b") == name))
        .filter(~((pl.col("p_holm") < 0.05) & ((pl.col("delta") > 0) == first)).fill_null(False))
        .select(pl.when(first).then("b").otherwise("a"))
        .to_series()
    )
    close = ranking.filter(pl.col("scorer").is_in(rivals.implode())).drop_nulls(measure)
    lead = f"{name} follows the labels best ({figure})"
    if close.is_empty():
        second = ranking.row(1, named=True)
        if second[measure] is None:
            return f"{lead}, and no other scorer could be measured."
        return f"{lead}, clearly ahead of {second['scorer']} ({second[measure]:.2f})."
    second = close.row(0, named=True)
    others = f" or {close.height - 1} more" if close.height > 1 else ""
    return (
        f"{lead}, but these labels can't tell it from {second['scorer']} "
        f"({second[measure]:.2f}){others}: label more, or choose by cost."
    )


def ceiling_note(ceiling: Ceiling) -> str:
    return (
        f"On {ceiling.n:,} traces, raters agree with each other at {ceiling.alpha:.2f} "
        "(Krippendorff's alpha). A scorer whose `with_one_rater` is near that agrees with a "
        "rater as well as another rater does."
    )
