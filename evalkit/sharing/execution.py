"""Run a notebook in a kernel of this Python, and learn what it used."""

import copy
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell

from evalkit.errors import EvalkitError, ReadError
from evalkit.secrets import redact, remember

_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
_PROBE = "__import__('importlib').import_module('evalkit.sharing.probe')"


class NotebookError(EvalkitError):
    """A cell of a notebook failed."""


@dataclass(frozen=True)
class Execution:
    notebook: NotebookNode
    read: list[Path]
    written: list[Path]


def read_notebook(path: Path) -> NotebookNode:
    try:
        notebook: NotebookNode = nbformat.reads(path.read_text(encoding="utf-8-sig"), as_version=4)
    except OSError as error:
        raise ReadError(f"{path} can't be read: {error.strerror}.") from None
    except (ValueError, AttributeError, RecursionError, nbformat.ValidationError):
        raise ReadError(f"{path} is not a Jupyter notebook. Name an .ipynb file.") from None
    return notebook


def execute(
    notebook: NotebookNode, folder: Path, environment: Mapping[str, str], *, text: bool = True
) -> Execution:
    """Run a copy of `notebook` in `folder`. Keys that its models held are redacted from now on."""
    notebook = copy.deepcopy(notebook)
    # With no folders to search, the only kernel is the one that can import this evalkit.
    specs = KernelSpecManager(kernel_dirs=[])
    manager = AsyncKernelManager(
        kernel_name="python3", kernel_spec_manager=specs, transport_encryption="auto"
    )
    client = NotebookClient(
        notebook, manager, allow_errors=True, record_timing=False, store_widget_state=False
    )
    client.reset_execution_trackers()
    failure = None
    try:
        with client.setup_kernel(cwd=str(folder), env=dict(environment), cleanup_kc=True):
            _run_aside(client, f"{_PROBE}.start({text})")
            for index, cell in enumerate(notebook.cells):
                client.execute_cell(cell, index)
                if failure := _failure(cell, index):
                    break
            found = json.loads(_run_aside(client, f"{_PROBE}.findings()").splitlines()[-1])
    except DeadKernelError:
        raise NotebookError("The notebook's kernel died.") from None
    for secret in found["secrets"]:
        remember(secret)
    if failure:
        raise NotebookError(redact(failure))
    return Execution(notebook, list(map(Path, found["read"])), list(map(Path, found["written"])))


def _run_aside(client: NotebookClient, code: str) -> str:
    """What `code` prints. It takes no cell number and leaves no cell behind."""
    cell = new_code_cell(code)
    client.nb.cells.append(cell)
    client.execute_cell(cell, len(client.nb.cells) - 1, store_history=False)
    client.nb.cells.pop()
    if failure := _failure(cell, -1):
        raise NotebookError(redact(failure))
    return "".join(output.text for output in cell.outputs if output.get("name") == "stdout")


def _failure(cell: Any, index: int) -> str | None:
    errors = [output for output in cell.get("outputs", ()) if output.output_type == "error"]
    if not errors or "raises-exception" in cell.metadata.get("tags", ()):
        return None
    return f"Cell {index + 1} failed with {errors[0].ename}: {_COLOURS.sub('', errors[0].evalue)}"
