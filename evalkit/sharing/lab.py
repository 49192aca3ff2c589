"""The example notebooks, copied to a working folder and opened in JupyterLab."""

import os
import re
import sys
from contextlib import suppress
from itertools import count
from pathlib import Path
from urllib.parse import quote

import nbformat

from evalkit.errors import ReadError
from evalkit.sharing.execution import read_notebook

TOUR, TEMPLATE = "1-tour.ipynb", "6-your-traces.ipynb"
# A wheel carries them here; in a checkout they are at the top.
_PACKED = Path(__file__).with_name("notebooks")
NOTEBOOKS = _PACKED if _PACKED.is_dir() else Path(__file__).parents[2] / "notebooks"


def prepare(folder: Path, traces: Path | None = None) -> Path:
    """Copy the notebooks that `folder` lacks, and return the one to open."""
    if traces is not None and not traces.exists():
        raise ReadError(f"There is no file or folder {traces}.")
    folder.mkdir(parents=True, exist_ok=True)
    for notebook in NOTEBOOKS.glob("*.ipynb"):
        with suppress(FileExistsError), (folder / notebook.name).open("xb") as copy:
            copy.write(notebook.read_bytes())
    return folder / TOUR if traces is None else _template_for(traces.resolve(), folder)


def _template_for(traces: Path, folder: Path) -> Path:
    """A notebook of its own for `traces`: the one made earlier, or else a new one."""
    setting = f"TRACES = {str(traces)!r}"
    stem = re.sub(r"[^\w-]+", "-", traces.name.partition(".")[0]).strip("-") or "traces"
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    while (path := folder / f"{next(names)}.ipynb").exists():
        with suppress(ReadError):
            if any(setting in cell.source for cell in read_notebook(path).cells):
                return path
    notebook = read_notebook(NOTEBOOKS / TEMPLATE)
    for cell in notebook.cells:
        if "parameters" in cell.metadata.get("tags", ()):
            labels = f"LABELS = {f'{path.stem}-labels.jsonl'!r}"
            cell.source = re.sub(r"(?m)^TRACES = None", lambda _: setting, cell.source)
            cell.source = re.sub(r'(?m)^LABELS = "[^"]*"', lambda _: labels, cell.source)  # noqa: B023
            cell.source = cell.source.replace('"report.html"', f'"{path.stem}-report.html"')
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
    with path.open("x", encoding="utf-8") as file:
        nbformat.write(notebook, file)
    return path


def jupyter_command(notebook: Path, options: list[str]) -> list[str]:
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0  # as in most containers
    return [
        *(sys.executable, "-m", "jupyterlab", str(notebook.absolute())),
        f"--ServerApp.root_dir={notebook.absolute().parent}",
        f"--LabApp.default_url=/lab/tree/{quote(notebook.name)}",
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        *(["--allow-root"] if as_root else []),
        *options,
    ]
