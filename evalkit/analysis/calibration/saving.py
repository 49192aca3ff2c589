"""The JSON file that holds a calibration."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import numpy as np
import polars as pl

from evalkit.analysis.calibration.cuts import Outcome
from evalkit.analysis.calibration.target import Target
from evalkit.errors import StoreError

if TYPE_CHECKING:
    from evalkit.analysis.calibration.result import Calibration

FORMAT, FORMAT_VERSION = "evalkit.calibration", 1
_CURVE_ROWS = 201
_MOST_BYTES = 5_000_000
_CURVE = (
    "threshold",
    "false_pass",
    "false_fail",
    "balanced_accuracy",
    "precision",
    "share_cleared",
)
_NEEDED = {"n_good", "n_bad", "n_error", "n_skipped"} | {
    name + end for name in (*_CURVE[1:], "kappa", "auc") for end in ("", "_low", "_high")
}


class _Header(msgspec.Struct):
    format: str
    format_version: int


class _Saved(msgspec.Struct):
    finding: str
    scorer: str
    version: str | None
    higher_is_better: bool
    scale: tuple[float, float] | None
    step: str | None
    target: Target
    threshold: Annotated[float, msgspec.Meta(ge=-0.1, le=1.1)] | None
    threshold_in_units: float | None
    outcome: Outcome
    labels_needed: int | None
    stability: tuple[float, float] | None
    notes: tuple[str, ...]
    counts: dict[str, int]
    metrics: dict[str, float | None]
    probabilities: tuple[tuple[float, float], ...]
    curve: dict[str, list[float | None]]


def write(calibration: "Calibration", path: str | PathLike[str]) -> None:
    curve = calibration.sweep_table
    kept = np.linspace(0, curve.height - 1, min(curve.height, _CURVE_ROWS)).round().astype(int)
    curve = curve[kept].with_columns(pl.exclude("threshold").round(6))
    fields = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        **{name: getattr(calibration, name) for name in _Saved.__struct_fields__[:-1]},
        "curve": curve.to_dict(as_series=False),
    }
    # The two long series each stay on one line, so that the rest can be read and diffed.
    lines = [
        b'  "%s": %s' % (name.encode(), _encoded(value, name not in ("probabilities", "curve")))
        for name, value in fields.items()
    ]
    file = Path(path).expanduser()
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(b"{\n%s\n}\n" % b",\n".join(lines))
    except OSError as error:
        raise StoreError(f"Can't write {file}: {error.strerror}. Choose another path.") from error


def _encoded(value: object, indented: bool) -> bytes:
    text = msgspec.json.format(msgspec.json.encode(value), indent=2 if indented else 0)
    return text.replace(b"\n", b"\n  ")


def read(path: str | PathLike[str]) -> dict[str, Any]:
    """The fields of the `Calibration` saved at `path`."""
    file = Path(path).expanduser()
    try:
        if file.stat().st_size > _MOST_BYTES:
            raise ValueError(f"it is over {_MOST_BYTES // 10**6} MB")
        text = file.read_text(encoding="utf-8-sig")
        header = msgspec.json.decode(text, type=_Header)
        if header.format != FORMAT:
            raise ValueError(f"its format is {header.format!r}")
        if header.format_version > FORMAT_VERSION:
            raise StoreError(
                f"{file} was saved by a newer evalkit (format version {header.format_version}; "
                f"this one reads up to {FORMAT_VERSION}). Upgrade evalkit to load it."
            )
        fields = msgspec.structs.asdict(msgspec.json.decode(text, type=_Saved))
        if missing := _NEEDED - {*fields["metrics"], *fields["counts"]}:
            raise ValueError(f"its metrics and counts lack {min(missing)!r}")
        curve = pl.DataFrame(fields.pop("curve"), dict.fromkeys(_CURVE, pl.Float64))
    except OSError as error:
        raise StoreError(f"Can't read {file}: {error.strerror}. Check the path.") from error
    except (ValueError, RecursionError, pl.exceptions.PolarsError) as error:
        raise StoreError(
            f"{file} is not a calibration that `save` wrote: {error}. Calibrate and save again."
        ) from error
    return {**fields, "sweep_table": curve}
