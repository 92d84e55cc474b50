"""Sets the project up in .venv, on any system, and runs one of:

python run.py lab [JUPYTER OPTIONS]   your own copy of the course, in JupyterLab
python run.py test                    the tests and every lesson
python run.py lint                    ruff, mypy, Biome and tsc
python run.py setup                   only install what those two need
"""

import hashlib
import os
import platform
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = str(VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))
TESTED = (ROOT / ".python-version").read_text(encoding="utf-8").strip()
LEAST_PYTHON, LEAST_MACOS = (3, 14), 14
KEEP_BYTECODE = {"PYTHONDONTWRITEBYTECODE": ""}
WARM_UP = "import so3uformer as so3; so3.load('steered').predict(so3.Rooms(1, rank=6)[0].rgb)"


def obstacle(python: tuple, system: str, machine: str, macos: str) -> str:
    """Why nothing can be installed on such a computer, or an empty text."""
    if python < LEAST_PYTHON:
        return "This is Python {}.{}, and the lab needs {}.{} or newer.".format(*python, *LEAST_PYTHON)
    if system == "Darwin" and machine != "arm64":
        return "PyTorch has no build for Intel Macs. On Apple silicon, use a Python that is built for arm64."
    if system == "Darwin" and int(macos.split(".")[0]) < LEAST_MACOS:
        return f"PyTorch needs macOS {LEAST_MACOS} or newer, and this is {macos}."
    if system == "Windows" and machine.lower() == "arm64":
        return "PyTorch has no build on PyPI for Windows on Arm. Use an x64 Python, which Windows emulates."
    return ""


def call(*command: str, **environment: str) -> None:
    if status := subprocess.call(command, cwd=ROOT, env=os.environ | KEEP_BYTECODE | environment):
        sys.exit(status)


def once(name: str, inputs: list, *commands: list) -> None:
    """Runs some commands, unless they have succeeded since these files last changed."""
    stamp, digest = VENV / f"{name}.done", hashlib.sha256(b"".join((ROOT / f).read_bytes() for f in inputs))
    if not stamp.exists() or stamp.read_bytes() != digest.digest():
        print(f"Setting up ({name}). The first time takes a few minutes.", flush=True)
        for command in commands:
            call(*command)
        stamp.write_bytes(digest.digest())


def version_of(python: str) -> str:
    ask = [python, "-c", "import sys; print(*sys.version_info[:2], sep='.')"]
    return subprocess.run(ask, capture_output=True, text=True, check=False).stdout.strip()


def install(for_checks: bool) -> None:
    """A user gets the newest libraries. The checks get the versions in constraints.txt, and their tools."""
    if not Path(PYTHON).exists():
        tested = shutil.which(f"python{TESTED}")
        call(tested if tested and version_of(tested) == TESTED else sys.executable, "-m", "venv", str(VENV))
    if tuple(map(int, (version := version_of(PYTHON)).split("."))) < LEAST_PYTHON:
        sys.exit(f"{VENV} holds Python {version}. Delete that folder, and run this again.")
    if for_checks and version != TESTED:
        sys.exit(
            f"The checks use ONNX Runtime, which has no build for Python {version} yet. "
            f"Delete {VENV}, and run this with Python {TESTED}."
        )
    pip = [PYTHON, "-m", "pip", "install", "--quiet", "--no-compile"]  # most of it is never imported
    if not for_checks:
        return once("lab", ["pyproject.toml"], [*pip, "-e", ".[lab,photo]"], [PYTHON, "-c", WARM_UP])
    pinned = [*pip, "-c", "constraints.txt", "-e", ".[lab,photo,site,dev]"]
    once("checks", ["pyproject.toml", "constraints.txt"], pinned, [PYTHON, "-c", WARM_UP])
    if not (ROOT / "node_modules").is_dir():
        (VENV / "npm.done").unlink(missing_ok=True)
    once("npm", ["package-lock.json"], [npm(), "ci", "--no-audit", "--no-fund", "--loglevel=error"])


def npm() -> str:
    return shutil.which("npm") or sys.exit("The checks and the site need Node.js 26. The lab does not.")


def lint() -> None:
    for tool in ["ruff", "check"], ["ruff", "format", "--check"], ["mypy"]:
        call(PYTHON, "-m", *tool)
    call(npm(), "run", "--silent", "lint")


def test() -> None:
    def pytest(*options: str) -> None:
        # Test processes share the cores, where OpenMP threads that spin while they wait only get in the way.
        call(PYTHON, "-m", "pytest", *options, OMP_WAIT_POLICY="PASSIVE")

    call(npm(), "test", "--silent")
    pytest("-n", "2", "--dist", "loadfile", "-m", "not browser")
    lessons = sorted(map(str, ROOT.glob("notebooks/*.ipynb")))
    # Each of these two leaves a core idle for much of its time.
    with ThreadPoolExecutor() as pool:
        jobs = ["-m", "browser"], ["-p", "no:cacheprovider", "--nbval-lax", "--nbval-current-env", *lessons]
        list(pool.map(lambda options: pytest(*options), jobs))


def main() -> None:
    task, *options = sys.argv[1:] or [""]
    if task not in ("lab", "test", "lint", "setup") or (options and task != "lab"):
        sys.exit(__doc__)
    if reason := obstacle(sys.version_info[:2], platform.system(), platform.machine(), platform.mac_ver()[0]):
        sys.exit(reason)
    install(for_checks=task != "lab")
    if task == "lab":
        with subprocess.Popen(
            [PYTHON, "-m", "sphereviz", "lab", "so3uformer-lab", *options], cwd=ROOT
        ) as lab:
            signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for Jupyter, which asks before it stops
        sys.exit(lab.returncode)
    elif task != "setup":
        (lint if task == "lint" else test)()


if __name__ == "__main__":
    main()
