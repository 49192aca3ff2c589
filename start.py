"""Set evalkit up in `.venv`, then run one command there. Needs nothing but Python 3.11+.

python start.py lab [FILE]   open the notebooks in JupyterLab
python start.py test [ARGS]  run the tests
python start.py COMMAND ...  any other `evalkit` command
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = Path(os.environ.get("EVALKIT_VENV") or ROOT / ".venv")
PYTHON = str(ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))


def install(extras: str) -> None:
    """Install the checkout, unless that has been done since its dependencies last changed."""
    stamp = ENVIRONMENT / f"installed{extras}"
    wanted = str(ROOT).encode() + (ROOT / "pyproject.toml").read_bytes()
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    print(f"Installing evalkit in {ENVIRONMENT}. This takes a few minutes, once.", flush=True)
    venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    command = [PYTHON, "-m", "pip", "install", "--quiet", "--no-compile", "-e", f".{extras}"]
    if subprocess.call(command, cwd=ROOT):
        sys.exit("The installation failed; pip's message is above.")
    stamp.write_bytes(wanted)


def main(arguments: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036 (this script may be run by any Python)
        sys.exit(f"evalkit needs Python 3.11 or later; this is {sys.version.split()[0]}.")
    if arguments[:1] in ([], ["-h"], ["--help"]):
        print(__doc__)
        return 0
    if arguments[0] == "test":
        install("[dev]")
        return subprocess.call([PYTHON, "-m", "pytest", "-n", "auto", *arguments[1:]], cwd=ROOT)
    install("")
    return subprocess.call([PYTHON, "-m", "evalkit.cli", *arguments])


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
