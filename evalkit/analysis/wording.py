"""The phrases that findings share."""

NAMED = 3  # how many scorers, variants or faults a finding spells out


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def sentence(*clauses: str) -> str:
    """One sentence from the clauses that aren't empty."""
    return "; ".join(clause for clause in clauses if clause) + "."


def percent(share: float | None) -> str:
    """A share that never rounds to none or all unless it is."""
    if share is None:
        return "an unknown share"
    if 0 < share < 0.01 or 0.99 < share < 1:
        return f"{min(max(share, 0.001), 0.999):.1%}"
    return f"{share:.0%}"


def gaps(errors: int) -> str:
    """The clause on error rows, or nothing if there are none."""
    return f"{counted(errors, 'scorer error')} left gaps" if errors else ""
