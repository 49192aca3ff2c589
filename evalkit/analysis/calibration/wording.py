"""A calibration's finding, as one plain sentence."""

from typing import TYPE_CHECKING

from evalkit.analysis.calibration.cuts import Cut
from evalkit.analysis.calibration.target import Target
from evalkit.analysis.inputs import ScorerInfo
from evalkit.analysis.wording import percent

if TYPE_CHECKING:
    from evalkit.analysis.calibration.result import Calibration


def goal(target: Target) -> str:
    asked = [
        (target.max_false_pass, "at most {} of bad traces pass"),
        (target.max_false_fail, "at most {} of good traces fail"),
        (target.min_precision, "at least {} of the traces that pass are good"),
    ]
    text = " and ".join(words.format(f"{rate * 100:.4g}%") for rate, words in asked if rate)
    return (
        text.replace("good traces", "traces like the baseline's")
        if target.method == "baseline"
        else text
    )


def rule_text(scorer: ScorerInfo, threshold: float, in_units: float | None) -> str:
    """Such as "judge ≥ 0.7 (7 or more on its scale of 0 to 9)"."""
    text = f"{scorer.name} {'≥' if scorer.higher_is_better else '≤'} {_exact(threshold)}"
    if scorer.scale is None or in_units is None:
        return text
    own = f"{_exact(in_units)} or {'more' if scorer.higher_is_better else 'less'}"
    return f"{text} ({own} on its scale of {scorer.scale[0]:g} to {scorer.scale[1]:g})"


def _exact(value: float) -> str:
    return repr(value).removesuffix(".0")


def finding(result: "Calibration", cut: Cut) -> str:
    if result.threshold is None:
        return _refusal(result, cut)
    metrics, target = result.metrics, result.target
    rule = rule_text(result.info, result.threshold, result.threshold_in_units)
    passes, fails = percent(metrics["false_pass"]), percent(metrics["false_fail"])
    errors = f"about {passes} of bad traces pass and {fails} of good ones fail"
    if target.method == "by_eye":
        effect = (
            errors
            if result.counts["n_labels"]
            else f"{percent(metrics['share_cleared'])} of traces clear it"
        )
        return f"With {rule}, picked by eye and so with no guarantee, {effect}."
    if cut.outcome == "nothing_passes":
        return (
            f"The only cut that can yet promise that {goal(target)} is {rule}, which no trace "
            "clears, because some traces labelled bad have the best score: check those labels, "
            f"or add about {cut.labels_needed:,} more random ones."
        )
    if result.guaranteed:
        price = f", and about {fails} of good ones fail"
        if target.max_false_fail:
            price = f", and about {passes} of bad ones pass"
        if target.method == "baseline" or (target.max_false_fail and target.max_false_pass):
            price = ""
        return f"Pass a trace when {rule}: with 95% confidence {goal(target)}{price}."
    if (metrics["auc_low"] or 0) <= 0.5:
        return (
            f"The best cut so far is {rule}, but {result.counts['n_labels']:,} labels leave open "
            "that the scorer is no better than guessing: label more before you rely on it."
        )
    why = "costs least" if target.costs else "best balances the two kinds of mistake"
    return f"Pass a trace when {rule}, which {why}: {errors}."


def _refusal(result: "Calibration", cut: Cut) -> str:
    name, target, metrics = result.scorer, result.target, result.metrics
    aim = f"promise that {goal(target)}" if goal(target) else "place a threshold"
    more = "baseline traces" if target.method == "baseline" else "random labels"
    hope = f"add about {cut.labels_needed:,} more {more}" if cut.labels_needed else ""
    match cut.outcome:
        case "too_few_labels":
            detail = ""
            if cut.shortfall:
                side, have, need = cut.shortfall
                detail = f" (that takes {need:,} {side} samples, and there are {have:,})"
            return f"There are too few labels for {name} to {aim}{detail}: {hope}."
        case "not_random":
            return (
                f"No threshold is given for {name}, because the labelled traces score differently "
                "from the rest and so don't look like a random sample: label a random sample, or "
                "say how these were drawn with `drawn=`."
            )
        case "guessing":
            backwards = (metrics["auc_high"] or 1) < 0.5
            advice = (
                "it ranks traces backwards, so check its direction"
                if backwards
                else "try another scorer"
            )
            return (
                f"{name} is no better than guessing (AUC {metrics['auc']:.2f}, where a coin gets "
                f"0.50): {advice}."
            )
        case "too_many_errors":
            return (
                f"{name} gave no score to too many traces ({result.counts['n_error']:,} errors) "
                f"to {aim}: fix what its `reason` column reports, and score again."
            )
        case "too_coarse":
            return (
                f"{name} is too coarse to {aim}, as it gives good and bad traces the same score: "
                f"use a scorer with finer steps{hope and ', or ' + hope}."
            )
    if target.costs:
        return f"At these costs no cut on {name} beats failing every trace: try another scorer."
    ways = f"{hope}, loosen the target," if hope else "loosen the target"
    return f"On these labels no cut on {name} can {aim}: {ways} or try another scorer."
