"""Building and checking outcomes: the frames that scorers return."""

from collections.abc import Sequence

import polars as pl

from evalkit.errors import EvalkitError
from evalkit.frames.schemas import JUDGE_COLUMNS, Status
from evalkit.secrets import redact

OUTCOME = pl.Schema({"score": pl.Float64(), "status": pl.String(), "reason": pl.String()})
OPTIONAL = pl.Schema({"breakdown": pl.String(), **JUDGE_COLUMNS})
_SKIPPED_OR_OK = pl.Series(["skipped", "ok"])

Result = tuple[float | None, Status, str | None]  # one row of an outcome


def failure(error: Exception) -> Result:
    return None, "error", redact(f"{type(error).__name__}: {error}")[:2000]


def from_results(results: Sequence[Result]) -> pl.DataFrame:
    scores, statuses, reasons = ([result[n] for result in results] for n in range(3))
    # Half of an emoji, as JSON may leave in a user's text, can't go in a frame.
    reasons = [text and str(text).encode(errors="replace").decode() for text in reasons]
    return pl.DataFrame([scores, statuses, reasons], OUTCOME, orient="col")


def uniform(length: int, status: Status, reason: str, score: float | None = None) -> pl.DataFrame:
    """The same outcome for `length` rows."""
    return from_results([(score, status, reason)])[pl.zeros(length, pl.UInt32, eager=True)]


def spread(outcome: pl.DataFrame, mask: pl.Series) -> pl.DataFrame:
    """Put the outcome of `rows.filter(mask)` back in its rows' places, with nulls elsewhere."""
    if outcome.height == len(mask):
        return outcome
    places = pl.select(pl.when(mask).then(mask.cum_sum() - 1)).to_series()
    return outcome[places]


def checked(outcome: pl.DataFrame, length: int, scorer: str) -> pl.DataFrame:
    """Complete a scorer's outcome, so that only `ok` rows have a score and it is within 0 to 1."""
    if outcome.height != length:
        raise EvalkitError(f"Scorer {scorer!r} gave {outcome.height} results for {length} traces.")
    score = outcome["score"].cast(pl.Float64)
    if "status" in outcome.columns:
        status = outcome["status"].cast(pl.String)
        is_ok = status == "ok"
        score = score if is_ok.all() else score.set(~is_ok, None)
    else:
        is_ok = score.is_not_null()
        status = _SKIPPED_OR_OK[is_ok.cast(pl.UInt32)]
    reason = outcome["reason"] if "reason" in outcome.columns else score.clear(length)
    optional = {c.name: c.cast(OPTIONAL[c.name]) for c in outcome if c.name in OPTIONAL}
    outcome = pl.DataFrame(
        {"score": score, "status": status, "reason": reason.cast(pl.String), **optional}
    )
    values = score.to_numpy()
    invalid = is_ok & pl.Series(~((values >= 0) & (values <= 1)))
    if not invalid.any():
        return outcome
    returned = pl.col("score").cast(pl.String).fill_null("nothing")
    return outcome.with_columns(
        score=pl.when(~invalid).then("score"),
        status=pl.when(invalid).then(pl.lit("error")).otherwise("status"),
        reason=pl.when(invalid)
        .then(pl.format("The scorer gave {}; a score must be from 0 to 1.", returned))
        .otherwise("reason"),
    )
