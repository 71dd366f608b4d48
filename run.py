"""Set up `.venv` beside this file, with nothing but Python, and then run pdforecast or its checks.

python run.py demo    any pdforecast command
python run.py test    lint, types, layers, tests, and the wheel in a clean environment
"""

import os
import subprocess
import sys
import tempfile
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
IMPORT_ALL = (
    "import pkgutil, pdforecast\n"
    "for module in pkgutil.walk_packages(pdforecast.__path__, 'pdforecast.'):\n"
    "    module.name.endswith('__main__') or __import__(module.name)"
)
FIRST_USE = (
    "simulate -o cohort --patients 40",
    "forecast starter cohort -o forecast.csv",
    "fit cohort -o model.zip --model boosting",
    "forecast model.zip cohort -o forecast.csv --report patients.html",
)


def program(environment: Path, name: str) -> Path:
    return environment / ("Scripts" if os.name == "nt" else "bin") / name


def call(*command: object, folder: Path | None = None) -> None:
    if status := subprocess.call(list(map(str, command)), cwd=folder):
        sys.exit(status)


def install(environment: Path, *requirement: object) -> None:
    pip_install = (program(environment, "python"), "-m", "pip", "install", "--quiet")
    if not (environment / "pyvenv.cfg").exists():
        venv.create(environment, with_pip=True)
        call(*pip_install, "--upgrade", "pip")  # the one that comes with Python 3.11 is much slower
    call(*pip_install, *requirement, folder=ROOT)


def set_up(extras: str, *options: str) -> None:
    """Install again only when the requirements have changed."""
    stamp, wanted = ENVIRONMENT / f"installed{extras}", (ROOT / "pyproject.toml").read_bytes()
    if not stamp.exists() or stamp.read_bytes() != wanted:
        print(f"Installing into {ENVIRONMENT}. This takes a minute or two, once.", flush=True)
        install(ENVIRONMENT, *options, "--editable", f".{extras}")
        stamp.write_bytes(wanted)


def check(*commands: str) -> None:
    for name, *arguments in map(str.split, commands):
        call(program(ENVIRONMENT, name), *arguments, folder=ROOT)


def check_wheel() -> None:
    """Away from the checkout and without the development tools, so that nothing missing can hide."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        install(folder / "clean", "--no-compile", ROOT)
        call(program(folder / "clean", "python"), "-c", IMPORT_ALL, folder=folder)
        for command in FIRST_USE:
            call(program(folder / "clean", "pdforecast"), *command.split(), folder=folder)
        if not (folder / "patients.html").stat().st_size:
            sys.exit("The wheel wrote an empty page.")


def check_all() -> None:
    """Installing and mypy each keep only one core busy, so each has company."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each process that a test starts compiles afresh
    with ThreadPoolExecutor() as pool:
        wheel = pool.submit(check_wheel)
        set_up("[dev]", "--no-compile")  # most of what is installed is never imported
        check("ruff check", "ruff format --check", "lint-imports")
        types = pool.submit(check, "mypy")
        check("pytest -q -n 2 --dist loadfile")
        types.result()
        wheel.result()


def main(arguments: list[str]) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036  (this script is what finds out)
        sys.exit("pdforecast needs Python 3.11 or later.")
    if arguments == ["test"]:
        check_all()
    else:
        set_up("")
        command = program(ENVIRONMENT, "pdforecast")
        if os.name == "posix":  # as a child it would be killed soon after Ctrl-C, before it had tidied up
            os.execv(command, [command, *arguments])
        call(command, *arguments)


if __name__ == "__main__":
    main(sys.argv[1:])
