"""`evalkit lab`"""

import os
import subprocess
import sysconfig
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option


def lab(
    file: Annotated[Path | None, Argument(help="Your traces: a file or a folder.")] = None,
    folder: Annotated[Path, Option(help="Where the notebooks go.")] = Path("evalkit-notebooks"),
    browser: Annotated[bool, Option(help="Whether to open a browser.")] = True,
    port: Annotated[int | None, Option(help="JupyterLab's port.")] = None,
) -> None:
    """Copy the notebooks, never overwriting, and open the tour or a notebook for FILE."""
    from evalkit.sharing.lab import jupyter_command, prepare

    notebook = prepare(folder, file)
    typer.echo(f"Opening {notebook}")
    options = [*([] if browser else ["--no-browser"]), *([f"--port={port}"] if port else [])]
    command = jupyter_command(notebook, options)
    # So that `evalkit share` is found in JupyterLab's terminal, with no environment activated.
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    if os.name == "nt":  # there, exec would hand the console back while Jupyter still runs
        raise typer.Exit(subprocess.call(command))
    os.execv(command[0], command)
