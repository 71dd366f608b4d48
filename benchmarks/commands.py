"""Time every command and its Python call, with peak memory, on fresh simulated cohorts.

    python benchmarks/commands.py [--cohorts 100,wide] [--jobs fit,forecast] [--data FOLDER]

A command is timed as a whole process. A call is timed inside its own process, after its function is imported.
Needs a POSIX system, for the peak memory.
"""

import argparse
import os
import secrets
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COHORTS = {
    "1": {"patients": 1},
    "25": {"patients": 25},
    "100": {"patients": 100},
    "1000": {"patients": 1000},
    "10000": {"patients": 10_000},
    "wide": {"patients": 500, "analytes": 5000},
    "long": {"patients": 100, "visits": 200},
    "100000": {"patients": 100_000, "analytes": 0},
}
# The command's arguments, the function, and its call. DATA stands for the cohort's folder.
JOBS = {
    "convert": ("convert DATA -o out", "convert", "convert(DATA, 'out')"),
    "profile": ("profile DATA -o out", "profile", "profile(DATA).save('out')"),
    "fit-kan": ("fit DATA -o kan.zip --model kan", "fit", "fit(DATA, 'kan').save('kan.zip')"),
    "fit": ("fit DATA -o model.zip", "fit", "fit(DATA).save('model.zip')"),
    "forecast": ("forecast model.zip DATA -o out.csv", "load", "load('model.zip').forecast(DATA)"),
    "starter": ("forecast starter DATA -o out.csv", "load", "load('starter').forecast(DATA)"),
    "adapt": ("adapt starter DATA -o adapted.zip", "adapt", "adapt('starter', DATA).save('adapted.zip')"),
    "evaluate-fitted": (
        "evaluate DATA --fitted starter -o out",
        "evaluate",
        "evaluate(DATA, fitted='starter').save('out')",
    ),
    "patient-view": (
        "forecast model.zip DATA -o out.csv --report out.html",
        "load, patient_report",
        "patient_report(load('model.zip'), DATA).save('out.html')",
    ),
    "milestones": ("milestones model.zip DATA -o out", "milestones", "milestones('model.zip', DATA).save('out')"),
    "explain": ("explain model.zip DATA -o out", "load, explain", "explain(load('model.zip'), DATA).save('out')"),
    "evaluate": ("evaluate DATA -o out", "evaluate", "evaluate(DATA).save('out')"),
    "biomarkers": ("biomarkers DATA -o out", "biomarkers", "biomarkers(DATA).save('out')"),
    "trial": ("trial DATA -o out", "trial", "trial(DATA).save('out')"),
    "effect": (
        "effect trial.csv -o out --model starter --visits 6,12,18,24",
        "effect",
        "effect('trial.csv', model='starter', visits=[6, 12, 18, 24]).save('out')",
    ),
    "reproduce": ("reproduce DATA -o out", "reproduce", "reproduce(DATA).save('out')"),
    "simulate": ("simulate -o simulated", "simulate_cohort", "simulate_cohort().save('simulated')"),
    "demo": ("demo", "demo", "demo()"),
}
WITHOUT_DATA = ("simulate", "demo")
AT_ANY_SIZE = ("fit", "forecast")
TOO_FEW_TO_FIT = {"1": ("starter",), "25": ("starter", "adapt", "evaluate-fitted")}
SIMULATE = """
import pdforecast
simulation = pdforecast.simulate_cohort(seed={seed}, **{options})
simulation.save('data')
visits = simulation.cohort.visit_table()
visits['arm'] = [('placebo', 'drug')[int(id_[-1]) % 2] for id_ in visits['patient_id']]
visits.to_csv('trial.csv', index=False)
"""
TIMED_CALL = """
import time
from pdforecast import {names}
DATA = {data!r}
start = time.perf_counter()
{call}
print(time.perf_counter() - start)
"""


def measure(arguments: list[str], folder: Path) -> tuple[float, float, str]:
    """Seconds, peak megabytes and standard output of a Python process."""
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        output.seek(0)
        errors.seek(0)
        if status:
            raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), arguments, stderr=errors.read())
        megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        return time.perf_counter() - start, megabytes, output.read()


def time_job(job: str, data: Path, folder: Path, with_call: bool) -> str:
    command, names, call = JOBS[job]
    words = [str(data) if word == "DATA" else word for word in command.split()]
    try:
        seconds, peak, _ = measure(["-m", "pdforecast", *words], folder)
    except subprocess.CalledProcessError as error:  # `trial` rightly refuses a small cohort that barely progresses
        return f"{error.stderr.splitlines()[-1]} | | |"
    cells = f"{seconds:.1f} | {peak:.0f}"
    if not with_call:
        return f"{cells} | |"
    _, peak, output = measure(["-c", TIMED_CALL.format(names=names, data=str(data), call=call)], folder)
    return f"{cells} | {float(output):.1f} | {peak:.0f}"


def simulate(name: str, folder: Path, seed: int) -> Path:
    """In a process of its own, since a child's peak memory starts from its parent's."""
    measure(["-c", SIMULATE.format(seed=seed, options=COHORTS[name])], folder)
    return folder / "data"


def suits(job: str, cohort: str) -> bool:
    if job == "effect" and cohort not in COHORTS:
        return False  # only simulated cohorts are given arms
    if cohort in TOO_FEW_TO_FIT:
        return job in TOO_FEW_TO_FIT[cohort]
    return job in AT_ANY_SIZE or (cohort != "100000" and (job not in WITHOUT_DATA or cohort == "100"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cohorts", default=",".join(COHORTS))
    parser.add_argument("--jobs", default=",".join(JOBS), help="those that read a model need fit before them")
    parser.add_argument("--data", type=Path, help="time this cohort in place of simulated ones")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    parser.add_argument("--commands-only", action="store_true")
    options = parser.parse_args()
    measure(["-c", "import pdforecast as p; p.fit(p.simulate_cohort(40).cohort)"], Path.cwd())  # fills the cache
    print(f"Seed {options.seed}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}\n")
    print("| Cohort | Job | Command, s | MB | Call, s | MB |\n|---|---|---|---|---|---|")
    for cohort in [options.data.name] if options.data else options.cohorts.split(","):
        with tempfile.TemporaryDirectory() as scratch:
            data = options.data.resolve() if options.data else simulate(cohort, Path(scratch), options.seed)
            for job in options.jobs.split(","):
                if suits(job, cohort):
                    cells = time_job(job, data, Path(scratch), not options.commands_only)
                    print(f"| {cohort} | {job} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
