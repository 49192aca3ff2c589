"""Colours with fixed meanings, from Okabe and Ito's colour-blind-safe set."""

PASS = "#0072B2"  # good, labelled pass, better
FAIL = "#D55E00"  # bad, labelled fail, worse
UNSURE = "#E69F00"  # inconclusive, or a scorer's error
RULE = "#009E73"
JUDGE = "#AA4499"
EMBEDDING = "#56B4E9"
KIND = {"rule": RULE, "judge": JUDGE, "embedding": EMBEDDING}

INK = "#1F2933"  # text, thresholds and estimates
MUTED = "#66717E"  # notes and reference lines
NEUTRAL = "#9AA5B1"  # marks that carry no verdict
FAINT = "#E4E7EB"  # grids and bands
PAPER = "#FFFFFF"

# For groups with no meaning of their own, such as variants. Pass and fail keep their two colours.
SERIES = ("#332288", "#E69F00", "#44AA99", "#CC6677", "#88CCEE", "#117733", "#882255", "#999933")


def series(index: int) -> str:
    """The colour of the `index`-th group."""
    return SERIES[index % len(SERIES)]
