"""The MMRM beside R's mmrm, in one run on the same trials: agreement, and CPU time on one thread.

    python benchmarks/mmrm.py [--rscript PATH]

It needs R with the mmrm package. Both fit change ~ (arm + baseline) * visit, and test the arms at each visit.
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from pdforecast.parallel import one_blas_thread
from pdforecast.studies.trial.analyses import RepeatedMeasures

FITS_IN_R, BATCH = 5, 50
CASES = {  # patients, visits, and whether a gap is for good
    "one fit, any gaps": (600, 6, False),
    "one fit, any gaps, small": (100, 4, False),
    "one fit, any gaps, large": (2_000, 10, False),
    "simulated trials": (600, 6, True),
    "simulated trials, small": (100, 4, True),
}
IN_R = """
suppressMessages(library(mmrm))
paths <- commandArgs(TRUE)
trials <- transform(read.csv(paths[1]), visit = factor(visit), patient = factor(patient))
analyse <- function(rows) {
  started <- sum(proc.time()[1:2])
  fit <- mmrm(change ~ 0 + visit + arm:visit + baseline:visit + us(visit | patient), rows)
  tests <- lapply(grep("arm", names(coef(fit))), function(term) df_1d(fit, 1 * (seq_along(coef(fit)) == term)))
  cbind(do.call(rbind.data.frame, tests)[c("est", "se", "df")], seconds = sum(proc.time()[1:2]) - started)
}
trials <- split(trials, trials$trial)
invisible(analyse(trials[[1]]))
write.csv(do.call(rbind, lapply(trials, analyse)), paths[2])
"""


def draw(trials: int, patients: int, visits: int, monotone: bool, seed: int) -> RepeatedMeasures:
    rng, shape = np.random.default_rng(seed), (trials, patients, visits)
    baseline, arm = rng.normal(24, 8, shape[:2]), np.tile(np.arange(patients) % 2, (trials, 1))
    drift = (1.3 - 0.4 * arm[..., None] + rng.normal(0, 2.5, shape)).cumsum(axis=2)
    change = drift - 0.2 * (baseline[..., None] - 24) + rng.normal(0, 4, shape)
    gaps = (rng.random(shape) < 0.04).cumsum(axis=2) > 0
    return RepeatedMeasures(
        arm, baseline, np.where(gaps if monotone else gaps | (rng.random(shape) < 0.1), np.nan, change)
    )


def in_r(trials: RepeatedMeasures, rscript: str) -> pd.DataFrame:
    trial, patient, visit = np.nonzero(np.isfinite(trials.change))
    columns = {"arm": trials.arm[trial, patient], "baseline": trials.baseline[trial, patient]}
    rows = pd.DataFrame({"trial": trial, "patient": patient, "visit": visit} | columns)
    with tempfile.TemporaryDirectory() as folder:
        script, data, result = (Path(folder, name) for name in ("fit.R", "trials.csv", "result.csv"))
        script.write_text(IN_R)
        rows.assign(change=trials.change[trial, patient, visit]).to_csv(data)
        threads = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        subprocess.run([rscript, script, data, result], check=True, env=os.environ | threads)
        return pd.read_csv(result)


def seconds_each(case: tuple[int, int, bool]) -> float:
    """A simulated trial is also drawn in that time, and R's is not."""
    timings, simulated = [], case[2]
    for seed in range(FITS_IN_R):
        started, trials = time.process_time(), draw(BATCH if simulated else 1, *case, seed)
        started = started if simulated else time.process_time()
        trials.effects()
        timings.append((time.process_time() - started) / len(trials.arm))
    return float(np.median(timings))


def compare(case: tuple[int, int, bool], rscript: str) -> dict[str, float]:
    trials = draw(FITS_IN_R, *case, seed=99)
    theirs, ours = in_r(trials, rscript), np.reshape(trials.effects(), (3, -1))
    gaps = np.abs(ours - theirs[["est", "se", "df"]].to_numpy().T).max(axis=1)
    own, other = 1e3 * seconds_each(case), 1e3 * theirs["seconds"].median()
    figures = {"patients": case[0], "visits": case[1], "ms": own, "R's ms": other, "times as fast": other / own}
    return figures | dict(zip(("estimate off by", "se off by", "df off by"), gaps, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rscript", default="Rscript")
    rscript = parser.parse_args().rscript
    with one_blas_thread():
        table = pd.DataFrame({name: compare(case, rscript) for name, case in CASES.items()})
    print(table.T.to_string(float_format="{:.4g}".format))


if __name__ == "__main__":
    main()
