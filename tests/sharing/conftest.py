import os
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def install(tmp_path_factory):
    """Install evalkit in a new environment, and give that environment's `bin` folder.

    Its dependencies are borrowed from this one, so that the tests need no network.
    """

    def install(requirement):
        folder = tmp_path_factory.mktemp("environment")
        venv.create(folder, symlinks=True)
        [packages] = folder.glob("lib/*/site-packages")
        (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
        pip = [sys.executable, "-m", "pip", "--python", folder / "bin" / "python", "install", "-q"]
        pip += ["--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed"]
        subprocess.run([*pip, "--no-compile", requirement], check=True)
        return folder / "bin"

    if os.name == "nt":
        pytest.skip("the layout of a Windows environment isn't handled here")
    return install


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    return next(folder.glob("*.whl"))
