"""A real JupyterLab on loopback, and the notebooks that the browser tests open in it."""

import json
import os
import secrets
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import nbformat
from playwright.sync_api import expect

PATIENCE = 120  # seconds; only a failing test waits this long
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
_SETTINGS = {
    "@jupyterlab/apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "@jupyterlab/extensionmanager-extension/plugin": {"enabled": False},
    "@jupyterlab/notebook-extension/tracker": {"windowingMode": "none"},
}


@dataclass
class Server:
    url: str
    token: str
    folder: Path


@contextmanager
def jupyter_lab(home):
    folder = home / "notebooks"
    folder.mkdir()
    for name, values in _SETTINGS.items():
        file = home / "settings" / f"{name}.jupyterlab-settings"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(values))
    places = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    token = secrets.token_hex(16)
    environment = {
        **{name: value for name, value in os.environ.items() if name != "MPLBACKEND"},
        **{name: str(home / name.lower()) for name in (*places, "JUPYTERLAB_WORKSPACES_DIR")},
        "JUPYTERLAB_SETTINGS_DIR": str(home / "settings"),
        "JUPYTER_TOKEN": token,
        "PYTHONPATH": str(Path(__file__).parent),
    }
    options = [
        "--no-browser",
        "--ip=127.0.0.1",
        "--port=0",
        "--ServerApp.allow_root=True",
        "--LabApp.expose_app_in_browser=True",
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
        "--LanguageServerManager.autodetect=False",
    ]
    log = home / "server.log"
    with log.open("w") as output:
        command = [sys.executable, "-m", "jupyterlab", *options]
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=output, stderr=output
        )
    try:
        deadline = time.monotonic() + PATIENCE
        while "is running at" not in log.read_text():
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        (record,) = (home / "jupyter_runtime_dir").glob("jpserver-*.json")
        yield Server(f"http://127.0.0.1:{json.loads(record.read_text())['port']}", token, folder)
    finally:
        process.terminate()
        process.wait(PATIENCE)


class Notebook:
    """One open notebook, whose single cell is rewritten and run for each test."""

    def __init__(self, page, server):
        self.page, self.folder = page, server.folder
        kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
        cells = [nbformat.v4.new_code_cell(), nbformat.v4.new_code_cell()]
        notebook = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})
        nbformat.write(notebook, server.folder / "test.ipynb")
        page.goto(f"{server.url}/lab/tree/test.ipynb?token={server.token}")
        self._wait_for_kernel()
        self.command("application:toggle-left-area")

    def _wait_for_kernel(self):
        self.page.wait_for_function(
            """() => {
                const context = window.jupyterapp?.shell.currentWidget?.sessionContext;
                const kernel = context?.session?.kernel;
                return kernel?.connectionStatus === "connected" && kernel.status === "idle";
            }"""
        )

    def command(self, name, arguments=None):
        self.page.evaluate(
            "async ([name, args]) => { await jupyterapp.commands.execute(name, args); }",
            [name, arguments or {}],
        )

    def run(self, source, cell=0):
        """Run `source` in a cell, and return that cell's output area."""
        self.page.evaluate(
            """([source, cell]) => {
                const notebook = jupyterapp.shell.currentWidget.content;
                notebook.activeCellIndex = cell;
                notebook.activeCell.model.sharedModel.setSource(source);
            }""",
            [source, cell],
        )
        self.command("notebook:run-cell")
        output = self.page.locator(".jp-CodeCell").nth(cell).locator(".jp-OutputArea")
        error = output.locator('[data-mime-type="application/vnd.jupyter.stderr"]')
        assert not error.count(), error.first.inner_text()
        return output

    def widget(self, source):
        view = self.run(source).locator(".ek-live")
        expect(view).to_be_visible()
        return view

    def value(self, expression):
        """The value of a Python expression in the kernel, by way of JSON."""
        output = self.run(f"import json; print(json.dumps({expression}))", cell=1)
        expect(output).not_to_be_empty()
        return json.loads(output.inner_text())

    def restart(self):
        self.page.evaluate("() => jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        self._wait_for_kernel()
