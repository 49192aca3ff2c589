"""Rules, judges and the ways to combine them. Judges are imported on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from evalkit.scorers.adapters import adapt as adapt
from evalkit.scorers.composite import composite as composite
from evalkit.scorers.guardrails import forbidden_patterns as forbidden_patterns
from evalkit.scorers.guardrails import forbidden_phrases as forbidden_phrases
from evalkit.scorers.guardrails import guardrail_compliance as guardrail_compliance
from evalkit.scorers.guardrails import no_personal_data as no_personal_data
from evalkit.scorers.guardrails import no_secrets as no_secrets
from evalkit.scorers.rules.accuracy import tool_call_accuracy as tool_call_accuracy
from evalkit.scorers.rules.accuracy import trajectory_accuracy as trajectory_accuracy
from evalkit.scorers.rules.answers import exact_match as exact_match
from evalkit.scorers.rules.answers import numeric_match as numeric_match
from evalkit.scorers.rules.answers import token_f1 as token_f1
from evalkit.scorers.rules.conduct import recovery as recovery
from evalkit.scorers.rules.conduct import trajectory_validity as trajectory_validity
from evalkit.scorers.rules.constraints import constraints as constraints
from evalkit.scorers.rules.coverage import completeness as completeness
from evalkit.scorers.rules.coverage import keyword_coverage as keyword_coverage
from evalkit.scorers.rules.json_values import json_match as json_match
from evalkit.scorers.rules.limits import efficiency as efficiency
from evalkit.scorers.rules.limits import final_answer_length as final_answer_length
from evalkit.scorers.rules.similarity import content_similarity as content_similarity
from evalkit.scorers.rules.similarity import textual_difference as textual_difference
from evalkit.scorers.rules.tone import tone_consistency as tone_consistency

if TYPE_CHECKING:
    from evalkit.scorers.judges import *  # noqa: F403


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return __dir__()
    if not name.startswith("_") and name != "judges":
        judges = import_module("evalkit.scorers.judges")
        if name in judges.__all__:
            return getattr(judges, name)
    raise AttributeError(f"module 'evalkit.scorers' has no attribute {name!r}")


def __dir__() -> list[str]:
    rules = [
        name
        for name, value in globals().items()
        if getattr(value, "__module__", "").startswith("evalkit.") and not name.startswith("_")
    ]
    return sorted([*rules, *import_module("evalkit.scorers.judges").__all__])
