"""The `evalkit` command. Each subcommand is the function named like its module."""

import warnings
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperGroup

from evalkit.cli.hints import with_flags
from evalkit.errors import EvalkitError
from evalkit.secrets import redact

USAGE_ERROR = 2
_COMMANDS = ("lab", "report", "share", "run", "score", "summarize", "gate")


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    typer.echo(f"Warning: {redact(str(message))}", err=True)


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = _show_warning
                return super().invoke(ctx)
        except (EvalkitError, OSError) as error:
            command = self.commands.get(ctx.invoked_subcommand)
            flags = [flag for option in getattr(command, "params", ()) for flag in option.opts]
            typer.echo(f"Error: {with_flags(redact(str(error)), flags)}", err=True)
            raise typer.Exit(USAGE_ERROR) from None


app = typer.Typer(
    cls=_Commands,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # those tracebacks can print local variables, keys among them
    rich_markup_mode=None,
)


@app.callback()
def main() -> None:
    """Score LLM agents, learn whether to trust the scores, and find where to draw the line."""


for _name in _COMMANDS:
    app.command(_name)(getattr(import_module(f"evalkit.cli.{_name}"), _name))
