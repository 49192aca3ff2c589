"""evalkit as users get it: installed away from the checkout."""

import json
import os
import site
import subprocess
import time
import zipfile
from pathlib import Path

import httpx
import pytest

ROOT = Path(__file__).parents[2]


def test_the_wheel_carries_the_example_data_in_under_two_megabytes(wheel):
    with zipfile.ZipFile(wheel) as archive:
        sizes = [m.file_size for m in archive.infolist() if "datasets/support/" in m.filename]
    assert len(sizes) == 4 and sum(sizes) < 2_000_000


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_report_and_lab_work_once_installed(origin, install, wheel, tmp_path):
    if origin == "git" and not (ROOT / ".git").exists():
        pytest.skip("this copy is no git checkout")
    programs = install(str(wheel) if origin == "wheel" else f"git+{ROOT.as_uri()}")
    where = [programs / "python", "-c", "import evalkit; print(evalkit.__file__)"]
    assert str(programs.parent) in subprocess.check_output(where, cwd=tmp_path, text=True)

    subprocess.run([programs / "evalkit", "report"], cwd=tmp_path, check=True)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "with 95% confidence" in page and "Not available" not in page

    runtime, shared = tmp_path / "runtime", Path(site.getsitepackages()[0]).parents[2] / "share"
    environment = {
        **os.environ,
        "JUPYTER_RUNTIME_DIR": str(runtime),
        "JUPYTER_CONFIG_DIR": str(tmp_path / "config"),
        "JUPYTER_DATA_DIR": str(tmp_path / "data"),
        "JUPYTERLAB_DIR": str(shared / "jupyter" / "lab"),  # borrowed, like the packages
    }
    log = tmp_path / "lab.log"
    with log.open("w") as output:
        command = [programs / "evalkit", "lab", "--no-browser"]
        lab = subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 120
        while "is running at" not in log.read_text():
            assert lab.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        server = json.loads(next(runtime.glob("jpserver-*.json")).read_text())
        with httpx.Client(
            base_url=f"http://127.0.0.1:{server['port']}",
            headers={"Authorization": f"token {server['token']}"},
            trust_env=False,
            timeout=60,
        ) as client:
            assert "/lab/tree/1-tour.ipynb" in client.get("/").headers["location"]
            assert client.get("/lab/tree/1-tour.ipynb").status_code == 200
            assert len(client.get("/api/contents").json()["content"]) == 8
    finally:
        lab.terminate()
        lab.wait(60)
