"""`judge` with ready-made criteria."""

from typing import Any

from evalkit.scorers.judges.criteria import Criterion, judge
from evalkit.scorers.judges.scorer import Judge, ModelLike


def _preset(model: ModelLike, name: str, criteria: list[Criterion], settings: Any) -> Judge:
    return judge(model, criteria, **{"name": name, **settings})


def trajectory_quality(model: ModelLike, **settings: Any) -> Judge:
    """The agent's efficiency, tool fit and self-correction. Takes `judge`'s options."""
    criteria = [
        Criterion("efficiency", "It reaches the goal with no needless or repeated steps."),
        Criterion("tool_fit", "It uses the tools and arguments that the task calls for."),
        Criterion(
            "self_correction",
            "It notices failures and changes course. Give full marks if nothing went wrong.",
        ),
    ]
    return _preset(model, "trajectory_quality", criteria, settings)


def answer_completeness(model: ModelLike, **settings: Any) -> Judge:
    """The answer's coverage, actionability and honesty. Takes `judge`'s options."""
    criteria = [
        Criterion("coverage", "The output deals with every part of the request."),
        Criterion("actionability", "The user can act on the output without asking again."),
        Criterion("honesty", "The output is open about what is unknown or was not done."),
    ]
    return _preset(model, "answer_completeness", criteria, settings)


def prompt_alignment(model: ModelLike, **settings: Any) -> Judge:
    """How closely the output follows the user's request and any system prompt.

    Intent weighs 0.4, requirements 0.3, completeness 0.2 and appropriateness 0.1.
    """
    criteria = [
        Criterion("intent", "The output serves what the user was really after.", 0.4),
        Criterion("requirements", "It obeys each instruction of the user and the system.", 0.3),
        Criterion("completeness", "It leaves no part of the request undone.", 0.2),
        Criterion("appropriateness", "Its format and tone suit the request.", 0.1),
    ]
    return _preset(model, "prompt_alignment", criteria, settings)


def tone_judge(model: ModelLike, reference: str | None = None, **settings: Any) -> Judge:
    """Whether formality and style hold steady through the output, in any language.

    `reference`, a description or a sample of the wanted tone, is the one to hold to.
    """
    held = "never shifts. Any tone, casual or formal, earns full marks if it is kept up."
    if reference:
        held = f"matches this tone throughout: {reference}"
    criteria = [
        Criterion("steady_formality", f"The output's level of formality {held}"),
        Criterion("steady_style", f"The output's voice {held}"),
    ]
    return _preset(model, "tone_judge", criteria, {"show": ["output"], **settings})
