"""The calls that a scorer would make."""

from dataclasses import dataclass, field
from typing import Any

from evalkit.models.client import Client
from evalkit.models.reply import total
from evalkit.models.session import Session


@dataclass
class Forecast:
    client: Client
    cached: int = 0
    calls: list[tuple[str, int, int]] = field(default_factory=list)  # key, tokens in, tokens out

    def totals(self, foreseen: set[str]) -> dict[str, Any]:
        """Sums over the calls that are not among `foreseen`, to which they are then added."""
        new = {key: (read, written) for key, read, written in self.calls if key not in foreseen}
        foreseen.update(new)
        return {
            "model": self.client.name,
            "calls": len(new),
            "cached": self.cached + len(self.calls) - len(new),
            "input_tokens": sum(read for read, _ in new.values()),
            "output_tokens": sum(written for _, written in new.values()),
            "cost_usd": total([0.0, *(self.client.cost(*size) for size in new.values())]),
        }

    def announce(self, session: Session) -> None:
        """Let the session warn, before they are sent, if these calls will outrun its budget."""
        sums = self.totals(set())
        session.plan(sums["cost_usd"] or 0, sums["input_tokens"] + sums["output_tokens"])
