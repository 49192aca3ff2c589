"""One HTML file that needs nothing else, and can fetch nothing."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader


@cache
def _templates() -> Environment:
    loader = PackageLoader("evalkit.sharing")
    return Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)


def render(template: str, **context: Any) -> str:
    return _templates().get_template(template).render(**context)
