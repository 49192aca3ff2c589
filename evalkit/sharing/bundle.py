"""A notebook as a static page, and as a bundle that reruns with no key and no network."""

import io
import os
import re
import shutil
import zipfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell

from evalkit.files import save
from evalkit.models.recording import Recording
from evalkit.secrets import is_key_name
from evalkit.sharing.execution import Execution, NotebookError, execute, read_notebook
from evalkit.sharing.packing import PUBLIC_DATA, Packing, plan
from evalkit.sharing.page import render
from evalkit.sharing.scrubbing import (
    copy_scrubbed,
    note_keys_in_code,
    note_keys_in_file,
    scrubbed_notebook,
)
from evalkit.sharing.still import changed_cells, notebook_page, stilled

REPLIES = "evalkit-replies.jsonl"
_VERSIONED = ("evalkit", "polars", "numpy", "scipy")


@dataclass(frozen=True)
class Shared:
    page: Path
    bundle: Path | None = None
    packed: tuple[tuple[str, int], ...] = ()  # each file's name and size
    scrubbed: tuple[str, ...] = ()
    left_out: tuple[Path, ...] = ()
    replies: int = 0
    changed: tuple[int, ...] = ()  # cells whose numbers differed in the rerun


def share(
    path: Path,
    output: Path,
    *,
    text: bool = True,
    include: Iterable[Path] = (),
    say: Callable[[str], None] = lambda _: None,
) -> Shared:
    """Run the notebook, pack what it used, and make the page from a rerun of that bundle."""
    folder, notebook = Path(os.path.abspath(path)).parent, read_notebook(path)  # noqa: PTH100
    for cell in notebook.cells:
        note_keys_in_code(cell.source)

    def write_page(shown: NotebookNode) -> Path:
        page = notebook_page(shown, path.stem, str(folder))
        return save(output / f"{path.stem}.html", page.encode())

    say(f"Running {path.name}")
    if not text:
        run = execute(notebook, folder, os.environ, text=False)
        return Shared(write_page(scrubbed_notebook(stilled(run.notebook, text=False))))

    with TemporaryDirectory(prefix="evalkit-") as name:
        scratch = Path(name)
        stage, log = scratch / "bundle", scratch / "replies"
        first = _record(notebook, folder, log)
        packing = plan(first, folder, include)
        stage.mkdir()
        for source in packing.files.values():
            note_keys_in_file(source)
        scrubbed = [n for n, source in packing.files.items() if copy_scrubbed(source, stage / n)]
        notebook = packing.relocated(notebook)
        if scrubbed and log.stat().st_size:
            say("Running it on the files without their keys, since those make other prompts")
            _record(notebook, shutil.copytree(stage, scratch / "again"), log)
        if replies := len(_requests(log)):
            log.write_bytes(b"".join(sorted(set(log.read_bytes().splitlines(keepends=True)))))
            copy_scrubbed(log, stage / REPLIES)

        say("Checking that the bundle reruns with no key")
        notebook = _with_set_up(scrubbed_notebook(notebook), packing, replies > 0)
        rerun = _replay(notebook, stage, scratch, log)
        data = (file for file in packing.left_out if file.suffix != ".py")  # code may be installed
        if local := set(rerun.read) & {*packing.files.values(), *data}:
            raise NotebookError(
                f"The bundle would run only here, since it still reads {min(local)}, so nothing "
                "was written. Put that file in the notebook's folder, and open it by a relative "
                "path. If it holds a key, take that from the environment instead."
            )
        shown = scrubbed_notebook(stilled(rerun.notebook))
        changed = changed_cells(scrubbed_notebook(stilled(first.notebook)), shown)
        (stage / path.name).write_text(nbformat.writes(shown), encoding="utf-8")
        versions = {package: version(package) for package in _VERSIONED}
        note = render("bundle.txt", notebook=path.name, versions=versions)
        (stage / "HOW-TO-RUN.txt").write_text(note, encoding="utf-8")
        bundle, packed = _zipped(stage, path.stem)
    del shown.cells[: len(shown.cells) - len(first.notebook.cells)]  # the page needs no set-up
    return Shared(
        write_page(shown),
        save(output / f"{path.stem}.zip", bundle),
        packed,
        tuple(scrubbed),
        tuple(packing.left_out),
        replies,
        changed,
    )


def _record(notebook: NotebookNode, folder: Path, log: Path) -> Execution:
    log.write_bytes(b"")
    run = execute(notebook, folder, {**os.environ, "EVALKIT_RECORD": str(log)})
    return Execution(run.notebook, [path for path in run.read if path != log], run.written)


def _requests(log: Path) -> set[str]:
    return set(Recording(log).replies) if log.exists() else set()


def _replay(notebook: NotebookNode, stage: Path, scratch: Path, recorded: Path) -> Execution:
    """Run a copy of the bundle as its reader will: with no key, no cache and no other data."""
    used = scratch / "used"
    environment = {
        name: value
        for name, value in os.environ.items()
        if not is_key_name(name) and not name.startswith("EVALKIT_")
    } | {"EVALKIT_CACHE": str(scratch / "cache"), "EVALKIT_RECORD": str(used)}
    # Even if the first run made no call, a call that this one makes must not be sent.
    (scratch / "none").touch()
    environment["EVALKIT_REPLIES"] = str(scratch / "none")
    try:
        run = execute(notebook, shutil.copytree(stage, scratch / "check"), environment)
    except NotebookError as error:
        raise NotebookError(
            f"The bundle doesn't rerun, so nothing was written. {error}\n"
            "If it lacks a file, name that with --include."
        ) from None
    if unused := _requests(recorded) - _requests(used):
        raise NotebookError(
            f"The bundle's rerun didn't ask for {len(unused):,} of the recorded replies, so its "
            "numbers would differ, and nothing was written. Seed what is random in the notebook, "
            "and keep the time out of its prompts."
        )
    return run


def _with_set_up(notebook: NotebookNode, packing: Packing, has_replies: bool) -> NotebookNode:
    """Put first a cell that points evalkit at the bundle's files, if it needs one."""
    code = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
    keys = sorted(filter(is_key_name, set(re.findall(r"""environ\[["'](\w+)["']\]""", code))))
    lines = [f'os.environ.setdefault("{name}", "unused")' for name in keys]
    if has_replies:
        lines.append(f'os.environ["EVALKIT_REPLIES"] = os.path.abspath("{REPLIES}")')
    if any(name.startswith(f"{PUBLIC_DATA}/") for name in packing.files):
        lines.append(f'os.environ["EVALKIT_DATA"] = os.path.abspath("{PUBLIC_DATA}")')
    if lines:
        header = ["# Added by `evalkit share`, so that this runs with no key and no network."]
        cell = new_code_cell("\n".join([*header, "import os", "", *lines]) + ";")
        if notebook.nbformat_minor < 5:
            del cell["id"]
        notebook.cells.insert(0, cell)
    return notebook


def _zipped(stage: Path, top: str) -> tuple[bytes, tuple[tuple[str, int], ...]]:
    files = {p.relative_to(stage).as_posix(): p for p in sorted(stage.rglob("*")) if p.is_file()}
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, file in files.items():
            archive.write(file, f"{top}/{name}")
    return buffer.getvalue(), tuple((name, file.stat().st_size) for name, file in files.items())
