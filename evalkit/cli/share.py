"""`evalkit share`"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option


def share(
    notebook: Annotated[Path, Argument(help="An .ipynb file. It is run, and left unchanged.")],
    output: Annotated[Path, Option("--output", "-o", help="The folder to write to.")] = Path(
        "shared"
    ),
    text: Annotated[
        bool, Option(help="With --no-text, trace text is left out, and so is the bundle.")
    ] = True,
    include: Annotated[list[Path] | None, Option(help="A further file or folder to pack.")] = None,
) -> None:
    """Write a notebook as a static page, and as a bundle that reruns with no key."""
    from evalkit.sharing import bundle

    shared = bundle.share(notebook, output, text=text, include=include or (), say=typer.echo)
    typer.echo(f"\nPage: {shared.page}")
    if shared.bundle is None:
        typer.echo("No bundle: a rerun needs the traces' text.")
        return
    typer.echo(f"Bundle: {shared.bundle}")
    for name, size in shared.packed:
        note = ", keys removed" if name in shared.scrubbed else ""
        note += f", {shared.replies:,} replies" if name == bundle.REPLIES else ""
        typer.echo(f"  {name} ({size / 1000:,.1f} kB{note})")
    for path in shared.left_out:
        typer.echo(f"Not packed, though the notebook uses it: {path}")
    if cells := ", ".join(map(str, shared.changed)):
        typer.echo(
            f"Warning: the rerun showed other numbers in cell {cells}. "
            "The page has the rerun's. Unless they are times or costs, seed what is random, "
            "or pack a missing file with --include.",
            err=True,
        )
